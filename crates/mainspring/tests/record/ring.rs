//! The ring, and reading it.

use std::sync::mpsc;
use std::thread;

use mainspring::record::{Kind, Recorder};
use mainspring::{Error, RunLoop};

use crate::support::*;

#[test]
fn the_ring_keeps_the_last_records_and_counts_the_lost() -> TestResult {
    let (main, mut sim) = simulated();
    let (small, large) = (main.record(10)?, main.record(1000)?);
    (0..100).try_for_each(|_| main.post(|sim, _| sim.work(1)).map(drop))?;
    sim.run_in(&main, DEFAULT);

    let recording = small.read();
    let ends: Vec<_> = recording.records().iter().map(|it| sim.millis(it.end().unwrap())).collect();
    assert_eq!(ends, [92.0, 93.0, 94.0, 95.0, 96.0, 97.0, 98.0, 99.0, 100.0, 100.0]);
    assert_eq!(recording.lost(), 91);
    assert_eq!((large.read().records().len(), large.read().lost()), (101, 0));

    let recent = small.read_since(sim.instant(99));
    assert_eq!((recent.records().len(), recent.lost()), (3, 0));
    Ok(())
}

#[test]
fn the_stages_events_are_bounded_too() -> TestResult {
    let (main, _sim) = simulated();
    let recorder = main.record(10)?;
    (0..1000).for_each(|_| drop(main.stage().scene("scroll", HOUR)));
    assert_eq!(recorder.read().events().len(), 64);
    Ok(())
}

#[test]
fn a_capacity_out_of_range_is_refused() {
    let (main, _sim) = simulated();
    for capacity in [0, Recorder::MAX_CAPACITY + 1, usize::MAX] {
        let error = main.record(capacity).unwrap_err();
        assert!(matches!(error, Error::RecorderCapacity(refused) if refused == capacity));
    }
}

#[test]
fn a_recorder_outlives_its_loop() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(10)?;
    main.post(|_, _| {})?;
    sim.run_in(&main, DEFAULT);
    assert!(recorder.is_active());
    drop(main);
    assert!(!recorder.is_active());
    assert_eq!(recorder.read().records().len(), 2);
    Ok(())
}

#[test]
fn dropping_the_last_recorder_on_another_thread_ends_the_stamping() -> TestResult {
    let (main, mut sim) = simulated();
    let first = main.record(10)?;
    thread::spawn(|| drop(first)).join().unwrap();
    sim.run_in(&main, DEFAULT);
    main.post(|_, _| {})?;

    let second = main.record(10)?;
    sim.run_in(&main, DEFAULT);
    assert_eq!(second.read().records()[0].cause(), None);
    Ok(())
}

#[test]
fn a_stuck_loop_can_be_read() -> TestResult {
    let main = real::<()>();
    let (recorder, (release, released)) = (main.record(10)?, mpsc::channel());
    let (_, line) = (main.post(move |_, _| released.recv().unwrap())?, line!());
    let reader = thread::spawn(move || {
        wait_until(|| recorder.read().running().len() == 2);
        let stuck = recorder.read().running()[1];
        release.send(()).unwrap();
        stuck
    });
    main.run_in(&mut (), DEFAULT)?;
    assert_eq!(reader.join().unwrap().origin().line(), line);
    Ok(())
}

#[test]
fn a_reader_that_races_with_the_loop_sees_only_whole_records_in_order() -> TestResult {
    fn post(main: &RunLoop<()>, is_even: bool) {
        match is_even {
            true => _ = main.post(|_, main| post(main, false)),
            false => _ = main.post(|_, main| post(main, true)),
        }
    }

    let main = real::<()>();
    let recorder = main.record(4)?;
    post(&main, false);
    let reader = thread::spawn(move || {
        let _quit = on_drop(|| recorder.handle().quit());
        let mut checked = 0;
        while checked < 20_000 {
            let recording = recorder.read();
            let all = recording.records().iter().chain(recording.running());
            // A preempted loop records its housekeeping too, so the messages' ids may have gaps.
            let messages: Vec<_> = all.filter(|record| record.kind() == Kind::Message).collect();
            for (before, record) in messages.iter().zip(messages.iter().skip(1)) {
                let cause = record.cause().unwrap();
                assert!(cause.time() <= record.start());
                assert!(record.end().is_none_or(|end| record.start() <= end));
                // The one in progress was read first, and the ring may have moved on since.
                if record.end().is_some() {
                    assert_ne!(record.origin(), before.origin());
                    assert_eq!(cause.record(), Some(before.id()));
                }
                checked += 1;
            }
            assert!(recording.records().windows(2).all(|pair| pair[0].id() + 1 == pair[1].id()));
        }
    });
    main.run(&mut ())?;
    reader.join().unwrap();
    Ok(())
}
