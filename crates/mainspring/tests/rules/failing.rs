//! Ending a run with an error.

use mainspring::{Error, Outcome};

use crate::support::*;

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, text: &str) {
    assert!(
        matches!(&result, Err(error @ Error::Failed(_)) if error.to_string() == text),
        "{result:?}"
    );
}

#[test]
fn the_first_error_ends_every_run_and_the_outermost_returns_it() -> TestResult {
    let (main, mut sim) = simulated();
    let _keeps_private = main.timer(HOUR, |_, _, _| {}).with_modes([PRIVATE]);
    main.post(|sim, main| sim.run_in(main, PRIVATE))?;
    main.post(note("kept"))?;
    main.perform(PRIVATE, |_, main| {
        main.fail("first");
        main.fail("second");
    })?;

    assert_fails(main.run(&mut sim), "first");
    assert_eq!(main.run_in(&mut sim, DEFAULT)?, Outcome::Finished);
    assert_eq!(sim.log(), ["0 Stopped", "0 kept"]);
    Ok(())
}

#[test]
fn an_error_is_not_lost_before_a_run_in_a_turn_or_to_a_quit() -> TestResult {
    let (main, mut sim) = simulated();
    main.fail("early");
    assert_fails(main.run_in(&mut sim, DEFAULT), "early");
    main.post(|_, main| main.fail("in a turn"))?;
    assert_fails(main.turn(&mut sim, ms(1)), "in a turn");
    main.post(|_, main| {
        main.quit();
        main.fail("after a quit");
    })?;
    assert_fails(main.run(&mut sim), "after a quit");
    Ok(())
}

#[test]
fn another_thread_can_fail_a_sleeping_loop() {
    let main = real::<()>();
    let handle = main.handle();
    assert_fails(run_and_meanwhile(&main, &mut (), move || handle.fail("disk full")), "disk full");
}

#[test]
fn a_detached_tasks_error_ends_the_run_and_its_success_does_not() -> TestResult {
    let (main, mut sim) = simulated();
    main.spawn(async { Ok::<_, Error>(()) }).detach_or_fail();
    assert_eq!(main.run_in(&mut sim, DEFAULT)?, Outcome::Finished);

    main.spawn(async { Err::<(), _>("local") }).detach_or_fail();
    assert_fails(main.run(&mut sim), "local");
    main.handle().spawn(async { Err::<(), _>("remote") })?.detach_or_fail();
    assert_fails(main.run(&mut sim), "remote");

    let finished = main.spawn(async { Err::<(), _>("already") });
    main.run_in(&mut sim, DEFAULT)?;
    finished.detach_or_fail();
    assert_fails(main.run(&mut sim), "already");
    Ok(())
}
