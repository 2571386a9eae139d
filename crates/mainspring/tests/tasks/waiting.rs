//! Futures that wait for a time, for the gate or for a frame.

use std::future::{pending, ready};
use std::rc::Rc;
use std::time::{Duration, Instant};

use mainspring::task::Task;
use mainspring::{Activity, Frames, Hz, RunLoop, Stage, task};

use crate::fixtures::*;
use crate::support::*;

#[test]
fn a_sleep_counts_from_the_call_and_not_from_the_first_poll() -> TestResult {
    let (main, mut sim) = simulated();
    let sleep = task::sleep(ms(10));
    sim.work(4);
    let _task = main.spawn(sleep);

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 Finished"]);
    Ok(())
}

#[test]
fn sleeps_end_in_the_order_of_their_times_and_then_of_their_starts() -> TestResult {
    let (main, mut sim) = simulated();
    sim.work(2);
    let _tasks = [("c", 9), ("a", 5), ("b", 5), ("past", 1)].map(|(name, time)| {
        spawn(&main, &sim, async move |sim| {
            task::sleep_until(sim.instant(time)).await;
            sim.note(name);
        })
    });

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["2 past", "5 a", "5 b", "9 c"]);
    Ok(())
}

#[test]
fn a_sleep_wakes_the_task_that_polled_it_last() {
    let (main, mut sim) = simulated();
    let mut sleep = task::sleep(ms(10));
    assert!(poll_once(&mut sleep).is_pending());
    let _task = main.spawn(sleep);

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 Finished"]);
}

#[test]
fn a_sleep_that_is_dropped_or_endless_wakes_nothing() {
    let (main, mut sim) = simulated();
    let _task = main.spawn(async {
        task::timeout(HOUR, task::yield_now()).await.unwrap();
        task::sleep(Duration::MAX).await;
    });

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 EndlessSleep"]);
}

#[test]
fn a_sleep_whose_loop_is_gone_never_resolves() {
    let (main, _) = simulated();
    let mut sleep = task::sleep(ms(0));
    drop(main);
    assert!(poll_once(&mut sleep).is_pending());
}

#[test]
#[should_panic(expected = "this thread has no Mainspring loop")]
fn sleeping_on_a_thread_with_no_loop_panics() {
    drop(task::sleep(ms(1)));
}

#[test]
fn a_sleep_that_is_dropped_on_another_thread_wakes_nothing() {
    let (main, mut sim) = simulated();
    let mut sleep = task::sleep(HOUR);
    assert!(poll_once(&mut sleep).is_pending());
    elsewhere(|| drop(sleep));

    sim.run(&main);
    assert_eq!(sim.log(), ["0 EndlessSleep"]);
}

#[test]
fn polling_a_sleep_on_another_thread_panics() {
    let (_main, _) = simulated();
    let mut sleep = task::sleep(HOUR);
    assert!(std::thread::spawn(move || poll_once(&mut sleep)).join().is_err());
}

#[test]
fn a_sleep_on_the_real_clock_is_never_early() -> TestResult {
    let main = real::<()>();
    let _task = main.spawn(async {
        for span in (0..20).map(|step| us(100 * step)) {
            let start = Instant::now();
            task::sleep(span).await;
            assert!(start.elapsed() >= span);
        }
    });
    main.run_in(&mut (), DEFAULT).map(drop)
}

#[test]
fn a_timeout_gives_the_output_of_a_future_that_is_in_time() -> TestResult {
    let (main, mut sim) = simulated();
    let _task = spawn(&main, &sim, async |sim| {
        sim.note(format!("{:?}", task::timeout(ms(0), ready(7)).await));
        sim.note(format!("{:?}", task::timeout(ms(10), task::sleep(ms(3))).await));
        // A tie goes to the future.
        sim.note(format!("{:?}", task::timeout(ms(5), task::sleep(ms(5))).await));
    });

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["0 Ok(7)", "3 Ok(())", "8 Ok(())"]);
    Ok(())
}

#[test]
fn a_timeout_has_dropped_its_future_when_it_reports() -> TestResult {
    let (main, mut sim) = simulated();
    let _task = spawn(&main, &sim, async |sim| {
        let mut limited = Box::pin(task::timeout(ms(10), async {
            let _token = sim.token("future");
            pending::<()>().await;
        }));
        sim.note(format!("{:?}", limited.as_mut().await));
    });

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["10 future dropped", "10 Err(TimedOut)"]);
    Ok(())
}

#[test]
fn a_timeout_ends_a_task_that_wakes_itself() -> TestResult {
    let (main, mut sim) = simulated();
    let limited = task::timeout(ms(10), restless(&main, &sim, ms(1)));
    let _task = spawn(&main, &sim, async |sim| sim.note(format!("{:?}", limited.await)));

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["10 Err(TimedOut)"]);
    Ok(())
}

/// Waits at the gate of `kind`, and logs why it was let through.
fn passer(main: &RunLoop<Sim>, sim: &Sim, kind: &'static str, at_most: Duration) -> Task<()> {
    let pass = task::pass(&main.stage().gate(kind), at_most);
    spawn(main, sim, async move |sim| sim.note(format!("{kind}: {:?}", pass.await)))
}

#[test]
fn a_future_passes_an_open_gate_at_once_and_uncounted() -> TestResult {
    let (main, mut sim) = simulated();
    let _task = passer(&main, &sim, "sync", HOUR);

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["0 sync: NoScene"]);
    assert_eq!(main.stage().gate("sync").held().count(), 0);
    Ok(())
}

#[test]
fn a_future_at_the_gate_learns_why_it_was_let_through() -> TestResult {
    let (main, mut sim) = simulated();
    let scene = main.stage().scene("scroll", HOUR);
    let _tasks = [("hasty", ms(5)), ("pressed", HOUR), ("patient", Duration::MAX)]
        .map(|(kind, at_most)| passer(&main, &sim, kind, at_most));
    sim.at(10, |_, main| std::mem::forget(main.stage().gate("pressed").pressure()));
    sim.at(20, |_, _| elsewhere(|| drop(scene)));
    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["5 hasty: Deadline", "10 pressed: Pressure", "20 patient: NoScene"]);

    let _scene = main.stage().scene("scroll", HOUR);
    let _task = passer(&main, &sim, "last", HOUR);
    sim.at(30, |_, main| main.stage().shut_down());
    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["30 last: Shutdown"]);
    Ok(())
}

#[test]
fn a_future_waits_out_a_renewed_scene_without_spinning_and_is_counted_once() -> TestResult {
    let (main, mut sim) = simulated();
    note_activities(&main, [Activity::AfterWaiting]);
    let scene = main.stage().scene("scroll", ms(20));
    sim.at(15, |_, _| {
        scene.renew();
        scene.detach();
    });
    let _task = passer(&main, &sim, "sync", HOUR);

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["20 AfterWaiting", "35 AfterWaiting", "35 sync: NoScene"]);
    let held = main.stage().gate("sync").held();
    assert_eq!((held.count(), held.total(), held.waiting()), (1, ms(35), 0));
    Ok(())
}

#[test]
#[should_panic(expected = "the gate is not of")]
fn waiting_at_a_gate_of_another_stage_panics() {
    let (_main, _) = simulated();
    drop(task::pass(&Stage::simulated().0.gate("sync"), HOUR));
}

#[test]
fn a_cancelled_future_leaves_the_gate() -> TestResult {
    let (main, mut sim) = simulated();
    let _scene = main.stage().scene("scroll", HOUR);
    let (task, gate) = (passer(&main, &sim, "sync", HOUR), main.stage().gate("sync"));
    main.run_in(&mut sim, within(DEFAULT, 7))?;
    assert_eq!(gate.held().waiting(), 1);

    drop(task);
    assert_eq!((gate.held().waiting(), gate.held().total()), (0, ms(7)));
    Ok(())
}

/// Awaits this many frames, and logs the target and the missed count of each.
fn watcher(main: &RunLoop<Sim>, sim: &Sim, frames: &Rc<Frames>, count: u32) -> Task<()> {
    let frames = frames.clone();
    spawn(main, sim, async move |sim| {
        for _ in 0..count {
            let frame = frames.next_frame().await;
            sim.note(format!("{:?}", frame.map(|it| (sim.millis(it.target()), it.missed()))));
        }
    })
}

#[test]
fn awaiting_a_frame_requests_one_and_resolves_after_its_callback() {
    let (main, mut sim) = simulated();
    let frames = Rc::new(noted_frames(&main));
    let _task = watcher(&main, &sim, &frames, 2);
    main.post_after(ms(15), |sim, _| sim.work(17)).unwrap();

    sim.run(&main);
    assert_eq!(
        sim.log(),
        [
            "10 frame for 10",
            "10 Some((10.0, 0))",
            "32 frame for 20",
            "32 Some((20.0, 1))",
            "32 EndlessSleep"
        ]
    );
}

#[test]
fn one_frame_serves_every_future_that_waits_for_it() -> TestResult {
    let (main, mut sim) = simulated();
    let frames = Rc::new(noted_frames(&main));
    let _tasks = [(); 2].map(|()| watcher(&main, &sim, &frames, 1));

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["10 frame for 10", "10 Some((10.0, 0))", "10 Some((10.0, 0))"]);
    Ok(())
}

#[test]
fn a_frame_drawn_before_the_first_poll_is_not_missed() -> TestResult {
    let (main, mut sim) = simulated();
    let frames = noted_frames(&main);
    let mut next = Box::pin(frames.next_frame());

    main.run_in(&mut sim, DEFAULT)?;
    let target = poll_once(&mut next).map(|frame| frame.unwrap().target());
    assert_eq!(target, sim.instant(10).into());
    Ok(())
}

#[test]
fn awaiting_a_frame_gives_none_once_the_frames_have_ended() -> TestResult {
    let (main, mut sim) = simulated();
    let frames = Rc::new(noted_frames(&main));
    let _task = watcher(&main, &sim, &frames, 2);
    sim.at(4, move |_, _| _ = frames.cancel());

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["4 None", "4 None"]);
    Ok(())
}

#[test]
fn a_future_that_asks_during_a_frame_gets_the_next_one() -> TestResult {
    let (main, mut sim) = simulated();
    let frames = Rc::new(main.frames(Hz(100), |sim, main, _| {
        main.run_in(sim, within(PRIVATE, 0)).unwrap();
    })?);
    frames.request();
    let task = watcher(&main, &sim, &frames, 1).with_modes([PRIVATE]);
    main.run_in(&mut sim, within(DEFAULT, 10))?;
    task.add_mode(DEFAULT);

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["20 Some((20.0, 0))"]);
    Ok(())
}
