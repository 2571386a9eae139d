//! The simulated clock.

use std::time::Instant;

use mainspring::{Error, RunLoop};

use crate::support::*;

#[test]
fn an_hour_passes_without_being_waited_for() -> TestResult {
    let (main, clock) = RunLoop::<u32>::simulated()?;
    let (start, real_start) = (clock.now(), Instant::now());
    let _timer = main.repeating_timer(ms(1000), |ticks, _, _| *ticks += 1)?;

    let mut ticks = 0;
    main.run_in(&mut ticks, within(DEFAULT, 3_600_000))?;
    assert_eq!((ticks, clock.now() - start), (3600, HOUR));
    assert!(real_start.elapsed() < PATIENCE);
    Ok(())
}

#[test]
fn the_loop_its_handle_and_its_stage_all_tell_the_simulated_time() {
    let (main, sim) = simulated();
    sim.work(10);
    assert_eq!([main.now(), main.handle().now(), main.stage().now()], [sim.instant(10); 3]);
}

#[test]
fn real_descriptors_are_polled_before_the_clock_jumps() -> TestResult {
    let (main, mut sim) = simulated();
    let (socket, peer) = socket_pair("a");
    let _input = main.readable(socket, |sim, _, ready| sim.note(read_byte(ready.io())))?;
    let _timer = main.repeating_timer(ms(10), move |_, _, _| write_bytes(&peer, "b"))?;

    sim.run_in(&main, within(DEFAULT, 15));
    assert_eq!(sim.log(), ["0 a", "10 b", "15 TimedOut"]);
    Ok(())
}

#[test]
fn a_sleep_with_no_end_is_an_error_after_which_the_loop_runs_again() -> TestResult {
    let (main, mut sim) = simulated();
    let (socket, _peer) = socket_pair("");
    let _silent = main.readable(socket, |_, _, _| {})?;
    assert!(matches!(main.run(&mut sim), Err(Error::EndlessSleep)));

    main.post(|_, main| main.stop())?;
    sim.run(&main);
    assert_eq!(sim.log(), ["0 Stopped"]);
    Ok(())
}

#[test]
fn advance_inside_a_callback_stands_for_work() -> TestResult {
    let (main, mut sim) = simulated();
    let _timer = main.timer(ms(5), |sim, _, _| sim.note("late timer"));
    sim.at(10, |sim, _| sim.note("action"));
    main.post(|sim, _| {
        sim.work(20);
        sim.note("done");
    })?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 action", "20 done", "20 late timer", "20 Finished"]);
    Ok(())
}

#[test]
fn an_action_may_use_the_api_that_belongs_to_the_loops_thread() -> TestResult {
    let (main, mut sim) = simulated();
    let handler = main.handler(|sim, _, ()| sim.note("removed"));
    handler.send_after(ms(20), ())?;
    sim.at(10, move |_, main| {
        assert_eq!(handler.remove(|()| true), 1);
        main.post(note("posted")).unwrap();
        main.timer(ms(5), |sim, _, _| sim.note("timer")).detach();
    });

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 posted", "15 timer", "15 Finished"]);
    Ok(())
}

#[test]
fn an_action_may_not_run_the_loop() {
    let (main, mut sim) = simulated();
    for time in [5, 15] {
        sim.at(time, |sim, main| sim.clone().run(main));
    }

    sim.work(10);
    sim.run(&main);
    assert_eq!(sim.log(), ["5 RunNotAllowed", "15 RunNotAllowed", "15 EndlessSleep"]);
}

#[test]
fn actions_run_in_order_and_before_a_deadline_at_the_same_time() -> TestResult {
    let (main, mut sim) = simulated();
    let _timer = main.timer(ms(10), |sim, _, _| sim.note("timer"));
    let ticket = main.post_after(ms(10), note("cancelled"))?;
    sim.at(10, move |sim, main| sim.note(main.cancel(ticket)));
    sim.at(10, |sim, _| sim.note("second"));
    sim.at(5, |sim, _| sim.note("earlier"));

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["5 earlier", "10 true", "10 second", "10 timer", "10 Finished"]);
    Ok(())
}

#[test]
fn advance_after_a_run_still_performs_actions() {
    let (main, mut sim) = simulated();
    for time in [10, 20, 21] {
        sim.at(time, |sim, _| sim.note("action"));
    }
    main.quit();

    sim.run(&main);
    sim.work(20);
    assert_eq!(sim.log(), ["0 Quit", "10 action", "20 action"]);
}

#[test]
fn an_action_for_a_time_in_the_past_does_not_turn_the_clock_back() {
    let (main, mut sim) = simulated();
    sim.work(10);
    sim.at(5, |sim, _| sim.note("action"));

    sim.run(&main);
    assert_eq!(sim.log(), ["10 action", "10 EndlessSleep"]);
}

#[test]
fn actions_are_dropped_with_the_loop() {
    let (main, sim) = simulated();
    let token = sim.token("action");
    sim.at(10, move |_, _| panic!("the action with {token:?} ran"));

    drop(main);
    sim.work(20);
    assert_eq!(sim.log(), ["0 action dropped"]);
}

#[test]
fn simulated_memory_spends_the_stages_budget() {
    use mainspring::scene::{HoldState, Release};

    let (main, sim) = simulated();
    let _scroll = main.stage().scene("scroll", HOUR);
    let mut hold = mainspring_resources::budgeted(main.stage().gate("eviction")).hold(HOUR);
    assert!(matches!(hold.poll(std::task::Waker::noop()), HoldState::Until(_)));
    sim.clock.set_memory(64 << 20);
    assert_eq!(hold.poll(std::task::Waker::noop()), HoldState::Released(Release::MemoryBudget));
}

#[test]
fn giving_back_a_bursts_memory_takes_no_simulated_time() {
    let (main, mut sim) = simulated();
    (0..20_000).for_each(|_| _ = main.post(|_, _| {}).unwrap());
    sim.run(&main);
    assert_eq!(sim.log(), ["0 EndlessSleep"]);
}
