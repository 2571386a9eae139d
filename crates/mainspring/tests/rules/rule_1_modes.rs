//! Rule 1: messages and idle handlers belong to the common modes.

use mainspring::When;

use crate::support::*;

#[test]
fn a_private_mode_holds_messages_back() -> TestResult {
    let (main, mut sim) = simulated();
    main.post(note("ordinary"))?;
    main.post_when(When::NOW.asynchronous(), note("asynchronous"))?;
    main.post_when(When::FRONT, note("front"))?;
    let _timer = main.timer(ms(10), |sim, _, _| sim.note("timer")).with_modes([PRIVATE]);

    sim.run_in(&main, PRIVATE);
    assert_eq!(sim.log(), ["10 timer", "10 Finished"]);
    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 front", "10 ordinary", "10 asynchronous", "10 Finished"]);
    Ok(())
}

#[test]
fn a_private_mode_holds_idle_handlers_back() {
    let (main, mut sim) = simulated();
    let _idle = main.idle_handler(|sim, _, _| sim.note("idle"));
    let _timer = main.timer(ms(10), |_, _, _| {}).with_modes([PRIVATE]);

    sim.run_in(&main, PRIVATE);
    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 Finished", "10 idle", "10 Finished"]);
}

#[test]
fn a_mode_that_is_made_common_serves_messages_and_idle_handlers() -> TestResult {
    let (main, mut sim) = simulated();
    main.post(note("message"))?;
    let _idle = main.idle_handler(|sim, _, _| sim.note("idle"));

    main.add_common_mode(PRIVATE);
    sim.run_in(&main, PRIVATE);
    assert_eq!(sim.log(), ["0 message", "0 idle", "0 Finished"]);
    Ok(())
}

#[test]
fn a_run_nested_in_a_message_serves_the_queue_in_a_common_mode() -> TestResult {
    let (main, mut sim) = simulated();
    main.post(|sim, main| {
        sim.run_in(main, DEFAULT);
        sim.note("first returns");
    })?;
    main.post(note("second"))?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 second", "0 Finished", "0 first returns", "0 Finished"]);
    Ok(())
}

#[test]
fn a_run_nested_in_a_message_leaves_the_queue_alone_in_a_private_mode() -> TestResult {
    let (main, mut sim) = simulated();
    let _timer = main.timer(ms(10), |_, _, _| {}).with_modes([PRIVATE]);
    main.post(|sim, main| sim.run_in(main, PRIVATE))?;
    main.post(note("second"))?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 Finished", "10 second", "10 Finished"]);
    Ok(())
}

#[test]
fn the_front_is_a_position_that_no_date_overtakes() -> TestResult {
    let (main, mut sim) = simulated();
    let long_ago = When::at(long_before(sim.instant(0)));
    main.post_when(long_ago, note("old"))?;
    main.post_when(When::FRONT, note("front"))?;
    main.post_when(long_ago, note("as old"))?;
    sim.work(5);
    main.post_when(When::FRONT, note("new front"))?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["5 new front", "5 front", "5 old", "5 as old", "5 Finished"]);
    Ok(())
}
