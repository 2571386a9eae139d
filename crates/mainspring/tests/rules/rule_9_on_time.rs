//! Rule 9: beside frames and in a turn, every step gives way. `floods` checks the bound itself.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use mainspring::{Hz, RunLoop, Signal, Turn};

use crate::support::*;

/// Timers of 1 ms each, which are due at once and log their numbers.
fn slow_timers(main: &RunLoop<Sim>, count: u32) {
    for number in 0..count {
        let timer = main.timer(ms(0), move |sim, _, _| {
            sim.note(number);
            sim.work(1);
        });
        timer.detach();
    }
}

fn with_frames(main: &RunLoop<Sim>) -> mainspring::Frames {
    main.frames(Hz(500), |sim, _, _| sim.note("frame")).unwrap()
}

#[test]
fn without_frames_a_step_serves_all_that_it_found() {
    let (main, mut sim) = simulated();
    slow_timers(&main, 4);
    sim.run_in(&main, within(DEFAULT, 1));
    assert_eq!(sim.log(), ["0 0", "1 1", "2 2", "3 3", "4 TimedOut"]);
}

#[test]
fn a_frame_comes_between_the_timers_of_a_flood() {
    let (main, mut sim) = simulated();
    let frames = with_frames(&main);
    frames.request();
    slow_timers(&main, 4);
    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 0", "1 1", "2 2", "3 frame", "3 3", "4 Finished"]);
}

#[test]
fn later_turns_go_on_where_a_turn_ended() -> TestResult {
    let (main, mut sim) = simulated();
    slow_timers(&main, 5);
    assert_eq!(main.turn(&mut sim, ms(2))?, Turn::Busy);
    assert_eq!(sim.log(), ["0 0", "1 1"]);
    while main.turn(&mut sim, ms(2))? == Turn::Busy {}
    assert_eq!(sim.log(), ["2 2", "3 3", "4 4"]);
    Ok(())
}

#[test]
fn a_nested_run_sees_what_a_step_has_left() -> TestResult {
    let (main, mut sim) = simulated();
    let frames = main.frames(Hz(1000), |sim, main, _| sim.run_in(main, DEFAULT))?;
    frames.request();
    slow_timers(&main, 4);
    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 0", "1 1", "2 2", "3 3", "4 Finished", "4 Finished"]);
    Ok(())
}

#[test]
fn sources_that_are_always_raised_do_not_starve_those_after_them() {
    let (main, mut sim) = simulated();
    let _frames = with_frames(&main);
    for name in ["a", "b", "c"] {
        let signal = Signal::new();
        signal.raise();
        let source = main.source(&signal.clone(), move |sim, _, _| {
            sim.note(name);
            sim.work(2);
            signal.raise();
        });
        source.detach();
    }
    sim.run_in(&main, within(DEFAULT, 7));
    assert_eq!(sim.log(), ["0 a", "2 b", "4 c", "6 a", "8 TimedOut"]);
}

#[test]
fn no_step_is_starved_by_turns_that_frames_and_input_fill() -> TestResult {
    let (main, mut sim) = simulated();
    let frames = main.frames(Hz(100), |sim, _, _| sim.work(5))?.driven_by_host(|| {});
    let (socket, _peer) = socket_pair("x");
    let _input = main.readable(socket, |sim, _, _| sim.work(5))?.urgent();
    main.perform(DEFAULT, note("block"))?;
    main.post(note("message"))?;
    let _timer = main.timer(ms(0), |sim, _, _| sim.note("timer"));

    for _ in 0..12 {
        frames.request();
        frames.vsync(main.now());
        sim.work(1);
        _ = main.turn(&mut sim, Duration::ZERO)?;
    }
    assert_eq!(sim.log().len(), 3);
    Ok(())
}

#[test]
fn messages_keep_their_order_while_the_inbox_is_received_in_pieces() -> TestResult {
    let (main, _clock) = RunLoop::<Vec<u32>>::simulated()?;
    let _frames = main.frames(Hz(60), |_, _, _| {})?;
    let numbers = main.handler(|seen, _, number| seen.push(number));
    let (sender, app) = (numbers.sender(), main.local_poster());
    main.post(move |_, main| {
        (0..20_000).for_each(|number| _ = sender.send(number).unwrap());
        let cancelled = sender.send(0).unwrap();
        main.post(|seen, _| seen.push(20_000)).unwrap();
        main.spawn(async move { _ = app.post(|seen, _| seen.push(20_001)) }).detach();
        assert!(main.cancel(cancelled));
    })?;

    let mut seen = Vec::new();
    main.run_in(&mut seen, DEFAULT)?;
    assert!(seen.into_iter().eq(0..20_002));
    Ok(())
}

#[test]
fn timed_messages_keep_their_order_while_a_bucket_is_spread_and_swept_in_pieces() -> TestResult {
    let (main, _clock) = RunLoop::<Vec<u64>>::simulated()?;
    let _frames = main.frames(Hz(60), |_, _, _| {})?;
    let mut delays: Vec<u64> = (0..30_000).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut delays);
    let post = |&delay: &u64| {
        let ticket =
            main.post_after(HOUR + Duration::from_micros(delay), move |seen, _| seen.push(delay));
        (!delay.is_multiple_of(5)).then_some(ticket.unwrap())
    };
    let doomed: Vec<_> = delays.iter().filter_map(post).collect();
    main.post(move |_, main| doomed.into_iter().for_each(|ticket| assert!(main.cancel(ticket))))?;

    let mut seen = Vec::new();
    main.run_in(&mut seen, DEFAULT)?;
    assert!(seen.into_iter().eq((0..30_000).step_by(5)));
    Ok(())
}

#[test]
fn a_query_does_not_find_what_an_unfinished_removal_covers() -> TestResult {
    thread_local!(static SIM: Cell<Option<Sim>> = const { Cell::new(None) });
    let (main, mut sim) = simulated();
    SIM.set(Some(sim.clone()));
    let handler = main.handler(|_, _, _: u32| {});
    (0..1000).for_each(|number| _ = handler.send_after(HOUR, number).unwrap());
    handler.remove_later(|&number| {
        SIM.set(SIM.take().inspect(|sim| sim.work(1)));
        number == 999
    });

    assert_eq!(main.turn(&mut sim, ms(5))?, Turn::Busy);
    assert!(sim.clock.now() <= sim.instant(7));
    assert!(!handler.has(|&number| number == 999) && handler.has(|&number| number == 998));
    Ok(())
}

#[test]
fn steady_removals_starve_no_message() -> TestResult {
    let (main, mut sim) = simulated();
    let _frames = with_frames(&main);
    let delivered = Rc::new(Cell::new(0));
    let count = delivered.clone();
    let handler = main.handler(move |_, _, _: u32| count.update(|count| count + 1));
    (0..1000).for_each(|number| _ = handler.send_after(HOUR, number).unwrap());
    let sender = handler.sender();
    let _worker = main.repeating_timer(ms(1), move |_, _, _| {
        sender.remove_later(|&number| number == u32::MAX);
        sender.send(0).unwrap();
    })?;

    main.run_in(&mut sim, within(DEFAULT, 50))?;
    assert_eq!(delivered.get(), 49);
    Ok(())
}
