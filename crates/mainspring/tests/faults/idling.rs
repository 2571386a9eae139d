//! An idle program must not burn the processor.

use cpu_time::ThreadTime;
use mainspring::{Activity, Hz, Interest, Mode, Outcome, RunLoop, Signal};

use crate::support::*;

/// Registers all that must not keep a loop from sleeping in the default mode.
fn furnish<S: 'static>(main: &RunLoop<S>) -> TestResult {
    main.idle_handler(|_, _, _| {}).detach();
    main.frames(Hz(1000), |_, _, _| {})?.detach();
    main.source(&Signal::new(), |_, _, _| {}).detach();
    main.timer(2 * HOUR, |_, _, _| {}).precise().detach();
    main.post_after(2 * HOUR, |_, _| {})?;

    // All this is ready, but for another mode.
    let elsewhere = [Mode::new("elsewhere")];
    let signal = Signal::new();
    main.source(&signal, |_, _, _| {}).with_modes(elsewhere).detach();
    signal.raise();
    main.timer(ms(0), |_, _, _| {}).with_modes(elsewhere).detach();
    main.perform(elsewhere[0], |_, _| {})?;
    main.readable(socket_pair("hung up").0, |_, _, _| {})?.with_modes(elsewhere).detach();

    let paused = main.readable(socket_pair("hung up").0, |_, _, _| {})?;
    paused.set_interest(Interest::None)?;
    paused.detach();
    Ok(())
}

fn assert_sleeps_through(main: &RunLoop<()>, mode: Mode) -> TestResult {
    // Unlike the time on the wall, this does not grow when the machine is busy.
    let before = ThreadTime::now();
    assert_eq!(main.run_in(&mut (), within(mode, 300))?, Outcome::TimedOut);
    let used = before.elapsed();
    assert!(used < ms(30), "{used:?} of processor time in 300 ms");
    Ok(())
}

#[test]
fn an_idle_hour_is_one_sleep() -> TestResult {
    let (main, mut sim) = simulated();
    furnish(&main)?;
    note_activities(&main, [Activity::AfterWaiting]);

    sim.run_in(&main, within(DEFAULT, 3_600_000));
    assert_eq!(sim.log(), ["3600000 AfterWaiting", "3600000 TimedOut"]);
    Ok(())
}

#[test]
fn an_idle_loop_uses_next_to_no_processor_time() -> TestResult {
    let main = real();
    furnish(&main)?;
    assert_sleeps_through(&main, DEFAULT)
}

#[test]
fn messages_that_are_due_but_held_back_use_next_to_no_processor_time() -> TestResult {
    let main = real();
    furnish(&main)?;
    let barrier = main.barrier();
    main.post(|_, _| panic!("held"))?;
    assert_sleeps_through(&main, DEFAULT)?;

    drop(barrier);
    let _keeps_private = main.timer(HOUR, |_, _, _| {}).with_modes([PRIVATE]);
    assert_sleeps_through(&main, PRIVATE)
}
