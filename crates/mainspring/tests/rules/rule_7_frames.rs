//! Rule 7: frames come on demand, on period boundaries.

use std::rc::Rc;
use std::time::Duration;

use mainspring::{Activity, Frame, Frames, Hz, RunLoop};

use crate::support::*;

fn note_frame(sim: &Sim, frame: Frame<'_>) {
    sim.note(format_args!("frame for {}, missed {}", sim.millis(frame.target()), frame.missed()));
}

/// Frames with a period of 10 ms.
fn noted_frames(main: &RunLoop<Sim>) -> Frames {
    main.frames(Hz(100), |sim, _, frame| note_frame(sim, frame)).unwrap()
}

#[test]
fn any_number_of_requests_make_one_frame() {
    let (main, mut sim) = simulated();
    let frames = noted_frames(&main);
    for _ in 0..3 {
        frames.request();
        sim.work(3);
    }

    sim.run(&main);
    assert_eq!(sim.log(), ["10 frame for 10, missed 0", "10 EndlessSleep"]);
}

#[test]
fn a_frame_comes_at_the_first_boundary_later_than_its_request() {
    for (request, boundary) in [(0, 10), (1, 10), (9, 10), (10, 20), (1234, 1240)] {
        let (main, mut sim) = simulated();
        let frames = noted_frames(&main);
        sim.work(request);
        frames.request();

        main.run_in(&mut sim, DEFAULT).unwrap();
        assert_eq!(sim.log(), [format!("{boundary} frame for {boundary}, missed 0")]);
    }
}

#[test]
fn a_further_request_does_not_put_off_a_frame_that_is_late() {
    let (main, mut sim) = simulated();
    let frames = noted_frames(&main);
    frames.request();
    sim.work(15);
    frames.request();

    sim.run(&main);
    assert_eq!(sim.log(), ["15 frame for 10, missed 0", "15 EndlessSleep"]);
}

#[test]
fn no_request_means_no_wake_up() {
    let (main, mut sim) = simulated();
    note_activities(&main, [Activity::AfterWaiting]);
    let _frames = noted_frames(&main);

    sim.run(&main);
    assert_eq!(sim.log(), ["0 EndlessSleep"]);
}

#[test]
fn a_request_inside_a_frame_counts_from_its_return() -> TestResult {
    let (main, mut sim) = simulated();
    let mut costs = [25, 1].into_iter();
    let frames = main.frames(Hz(100), move |sim, _, frame| {
        note_frame(sim, frame);
        if let Some(cost) = costs.next() {
            frame.frames().request();
            sim.work(cost);
        }
    })?;
    frames.request();

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(
        sim.log(),
        ["10 frame for 10, missed 0", "40 frame for 40, missed 2", "50 frame for 50, missed 0"]
    );
    Ok(())
}

#[test]
fn a_barrier_does_not_hold_a_frame() {
    let (main, mut sim) = simulated();
    let _barrier = main.barrier();
    let frames = noted_frames(&main);
    frames.request();

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 frame for 10, missed 0", "10 Finished"]);
}

#[test]
fn a_late_frame_knows_its_target_and_how_many_were_missed() -> TestResult {
    let (main, mut sim) = simulated();
    let frames = noted_frames(&main);
    frames.request();
    main.post(|sim, _| sim.work(47))?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["47 frame for 10, missed 3", "47 Finished"]);
    Ok(())
}

#[test]
fn boundaries_at_which_no_frame_was_wanted_are_not_missed() -> TestResult {
    let (main, mut sim) = simulated();
    let frames = Rc::new(noted_frames(&main));
    frames.request();
    let later = frames.clone();
    main.post_after(ms(95), move |_, _| later.request())?;

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["10 frame for 10, missed 0", "100 frame for 100, missed 0"]);
    Ok(())
}

#[test]
fn a_period_that_is_no_whole_number_of_nanoseconds_does_not_drift() -> TestResult {
    let (main, clock) = RunLoop::<u32>::simulated()?;
    let start = clock.now();
    let frames = main.frames(Hz(120), |count, _, frame| {
        *count += 1;
        if *count < 60 * 120 {
            frame.frames().request();
        }
    })?;
    frames.request();

    main.run_in(&mut 0, DEFAULT)?;
    assert_eq!(clock.now() - start, Duration::from_secs(60));
    Ok(())
}

#[test]
fn eager_frames_start_at_once_after_a_rest_and_then_keep_the_rate() -> TestResult {
    let (main, mut sim) = simulated();
    let frames = main.frames(Hz(100), |sim, _, _| sim.note("frame"))?.eager();
    for time in [3, 5, 15, 44, 45] {
        let frames = frames.requester();
        sim.at(time, move |_, _| frames.request());
    }

    sim.run(&main);
    let expected = ["3 frame", "13 frame", "23 frame", "44 frame", "54 frame", "54 EndlessSleep"];
    assert_eq!(sim.log(), expected);
    Ok(())
}

#[test]
fn a_requester_names_its_callers_line_and_does_not_own_the_frames() -> TestResult {
    let (main, mut sim) = simulated();
    let frames =
        main.frames(Hz(100), |sim, main, _| sim.note(main.current_origin().unwrap().line()))?;
    let requester = frames.requester().clone();
    let ((), line) = (requester.request(), line!());
    main.run_in(&mut sim, DEFAULT)?;
    drop(frames);
    requester.request();
    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), [format!("10 {line}")]);
    Ok(())
}
