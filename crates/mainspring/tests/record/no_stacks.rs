//! Asking for stacks on a system that has no sampler.

use mainspring::record::Kind;

use crate::support::*;
use crate::the;

#[test]
fn callbacks_are_recorded_and_the_recording_says_why_it_has_no_stacks() -> TestResult {
    let main = real::<()>();
    let recorder = main.record_with_stacks(16)?;
    main.post(|_, _| std::thread::sleep(ms(20)))?;
    main.run_in(&mut (), DEFAULT)?;

    assert!(the(&recorder, Kind::Message).end().is_some());
    let recording = recorder.read();
    let seen = recording.observations();
    assert!(seen.samples.is_empty() && recorder.dump_threads().is_empty());
    let says_why = |it: &String| it.starts_with("There are no stacks: it needs Linux");
    assert!(seen.missing.iter().any(says_why), "{:?}", seen.missing);
    Ok(())
}
