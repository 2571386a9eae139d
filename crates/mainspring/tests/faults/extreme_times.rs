//! The longest and the shortest times overflow nothing and spin nowhere.

use std::thread;
use std::time::Duration;

use mainspring::{Error, Hz, Outcome, Run, RunLoop, When};

use crate::support::*;

/// Schedules work for the end of time, in every way that takes a duration.
fn schedule_for_never<S: 'static>(main: &RunLoop<S>, span: Duration) -> TestResult {
    let handler = main.handler(|_, _, ()| panic!("never due"));
    handler.send_after(span, ())?;
    handler.send_latest(When::after(span).asynchronous(), ())?;
    handler.detach();
    main.post_after(span, |_, _| panic!("never due"))?;
    main.handle().post_after(span, || panic!("never due"))?;
    for timer in [
        main.timer(span, |_, _, _| panic!("never due")),
        main.timer(span, |_, _, _| panic!("never due")).precise(),
        main.timer(span, |_, _, _| panic!("never due")).with_tolerance(span),
        main.repeating_timer(span, |_, _, _| panic!("never due"))?,
    ] {
        assert!(timer.date().unwrap() > main.now() + HOUR);
        timer.detach();
    }
    Ok(())
}

#[test]
fn the_longest_delay_never_ends() -> TestResult {
    let (main, mut sim) = simulated();
    schedule_for_never(&main, Duration::MAX)?;

    sim.run_in(&main, within(DEFAULT, 10));
    assert_eq!(sim.log(), ["10 TimedOut"]);
    sim.run(&main);
    assert_eq!(sim.log(), ["10 EndlessSleep"]);
    Ok(())
}

#[test]
fn huge_delays_and_limits_are_harmless_on_the_real_clock() -> TestResult {
    let century = 100 * 365 * 24 * HOUR;
    for span in [century, 3 * century, 5 * century, Duration::from_secs(1 << 63), Duration::MAX] {
        let main = real::<()>();
        schedule_for_never(&main, span)?;
        let handle = main.handle();
        let waker = thread::spawn(move || {
            wait_until(|| handle.is_waiting());
            handle.quit();
        });

        assert_eq!(main.run_in(&mut (), Run::new(DEFAULT).limit(span))?, Outcome::Quit);
        waker.join().unwrap();
    }
    Ok(())
}

#[test]
fn the_longest_tolerance_and_interval_still_let_a_timer_fire() -> TestResult {
    let (main, mut sim) = simulated();
    let _tolerant =
        main.timer(ms(10), |sim, _, _| sim.note("tolerant")).with_tolerance(Duration::MAX);
    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 tolerant", "10 Finished"]);

    let rare = main.repeating_timer(Duration::MAX, |sim, _, _| sim.note("rare"))?;
    rare.set_date(sim.instant(20));
    sim.run(&main);
    assert_eq!(sim.log(), ["20 rare", "20 EndlessSleep"]);
    Ok(())
}

#[test]
fn a_date_in_the_distant_past_is_simply_due() -> TestResult {
    let (main, mut sim) = simulated();
    let past = long_before(main.now());
    main.post_when(When::at(past), note("message"))?;
    let timer = main.repeating_timer(Duration::from_nanos(1), |sim, _, _| sim.note("timer"))?;
    timer.set_date(past);

    sim.run_in(&main, within(DEFAULT, 0));
    assert_eq!(sim.log(), ["0 message", "0 timer", "0 TimedOut"]);
    Ok(())
}

#[test]
fn advancing_the_clock_to_its_end_makes_nothing_spin() -> TestResult {
    let (main, clock) = RunLoop::<u32>::simulated()?;
    let count = |calls: &mut u32| {
        *calls += 1;
        assert!(*calls < 100, "it spins");
    };
    let _timer = main.repeating_timer(ms(1), move |calls, _, _| count(calls))?;
    let frames = main.frames(Hz(60), move |calls, _, frame| {
        count(calls);
        frame.frames().request();
    })?;
    frames.request();
    clock.advance(Duration::MAX);
    clock.advance(Duration::MAX);

    let mut calls = 0;
    assert!(matches!(main.run(&mut calls), Err(Error::EndlessSleep)));
    assert_eq!(calls, 2);
    Ok(())
}

#[test]
fn the_shortest_interval_and_the_highest_rate_leave_room_for_other_work() -> TestResult {
    fn check<S: 'static>(main: &RunLoop<S>, state: &mut S) -> TestResult {
        let _timer = main.repeating_timer(Duration::from_nanos(1), |_, _, _| {})?;
        let frames = main.frames(Hz(u32::MAX), |_, _, frame| frame.frames().request())?;
        frames.request();
        main.post_after(Duration::from_micros(1), |_, main| main.stop())?;
        assert_eq!(main.run(state)?, Outcome::Stopped);
        Ok(())
    }
    check(&real(), &mut ())?;
    let (main, mut sim) = simulated();
    check(&main, &mut sim)
}
