//! What is recorded of each kind of work.

use std::ops::ControlFlow;
use std::panic::Location;

use mainspring::record::{Kind, Record};
use mainspring::scene::Event;
use mainspring::{Activity, Hz, Release, Signal, When, task};

use crate::support::*;
use crate::{all_of, the};

/// When it was due, began and ended.
fn times(sim: &Sim, record: Record) -> (Option<f64>, f64, f64) {
    let due = record.due().map(|due| sim.millis(due));
    (due, sim.millis(record.start()), sim.millis(record.end().unwrap()))
}

#[test]
fn a_message_has_its_line_and_its_times() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    main.post(|sim, _| sim.work(30))?;
    let (_, line) = (main.post_after(ms(10), |sim, _| sim.work(5))?, line!());
    sim.run_in(&main, DEFAULT);

    let late = all_of(&recorder, Kind::Message)[1];
    assert_eq!((late.origin().file(), late.origin().line()), (file!(), line));
    assert_eq!(times(&sim, late), (Some(10.0), 30.0, 35.0));
    assert_eq!((late.lateness(), late.duration()), (Some(ms(20)), Some(ms(5))));
    assert_eq!((late.mode(), late.depth()), (DEFAULT, 1));
    Ok(())
}

#[test]
fn a_message_is_never_due_before_its_send() -> TestResult {
    let (main, mut sim) = simulated();
    let (recorder, handle) = (main.record(64)?, main.handle());
    sim.work(50);
    for when in [When::FRONT, When::NOW, When::at(sim.instant(3))] {
        main.post_when(when, |_, _| {})?;
        handle.post_when(when, || {})?;
    }
    sim.work(7);
    sim.run_in(&main, DEFAULT);

    let lateness: Vec<_> = all_of(&recorder, Kind::Message).iter().map(Record::lateness).collect();
    assert_eq!(lateness, [Some(ms(7)); 6]);
    Ok(())
}

#[test]
fn each_kind_of_callback_is_recorded_with_the_line_that_scheduled_it() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    let (signal, (reader, _writer)) = (Signal::new(), socket_pair("ready"));
    let frames = main.frames(Hz(100), |_, _, _| {})?;
    let first = line!() + 1;
    main.timer(ms(1), |_, _, _| {}).detach();
    main.source(&signal, |_, _, _| {}).detach();
    main.readable(reader, |_, _, ready| _ = ready.descriptor().cancel())?.detach();
    main.observer([Activity::Entry], |_, _, _| {}).detach();
    main.idle_handler(|_, _, idle| _ = idle.cancel()).detach();
    main.perform(DEFAULT, |_, _| {})?;
    main.spawn(async {}).detach();
    main.defer(HOUR, |_, _, _| ControlFlow::Break(())).detach();
    frames.request();
    signal.raise();
    sim.run_in(&main, within(DEFAULT, 50));

    use Kind::*;
    let kinds = [Timer, Source, Descriptor, Observer, IdleHandler, Block, Task, Job, Frame];
    for (kind, line) in kinds.into_iter().zip(first..) {
        assert_eq!(the(&recorder, kind).origin().line(), line, "{kind}");
    }
    Ok(())
}

#[test]
fn timers_frames_and_slices_have_their_dates_and_deadlines() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    let frames = main.frames(Hz(100), |sim, _, _| sim.work(2))?;
    frames.request();
    let _timer = main.timer(ms(4), |_, _, _| {});
    let _job = main.defer(HOUR, |_, _, _| ControlFlow::Break(()));
    main.post(|sim, _| sim.work(25))?;
    sim.run_in(&main, DEFAULT);

    // The frame has waited for one callback, and so goes first.
    assert_eq!(times(&sim, the(&recorder, Kind::Timer)), (Some(4.0), 27.0, 27.0));
    let (frame, slice) = (the(&recorder, Kind::Frame), the(&recorder, Kind::Job));
    assert_eq!(times(&sim, frame), (Some(10.0), 25.0, 27.0));
    assert_eq!(frame.deadline(), Some(sim.instant(20)));
    assert_eq!((slice.due(), slice.deadline()), (None, Some(sim.instant(31))));
    Ok(())
}

#[test]
fn a_sleeping_task_is_due_at_the_end_of_its_sleep() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    let _task = main.spawn(async { task::sleep(ms(10)).await });
    main.post_after(ms(5), |sim, _| sim.work(20))?;
    sim.run_in(&main, DEFAULT);

    assert_eq!(times(&sim, all_of(&recorder, Kind::Task)[1]), (Some(10.0), 25.0, 25.0));
    Ok(())
}

#[test]
fn a_nested_run_is_recorded_with_its_mode_inside_its_opener() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    let reader = recorder.clone();
    let _timer = main
        .timer(ms(5), move |sim, _, _| {
            let running = reader.read().running().to_vec();
            for record in running {
                sim.note(format_args!("{} {} {}", record.kind(), record.mode(), record.depth()));
                assert_eq!(record.end(), None);
            }
        })
        .with_modes([PRIVATE]);
    let (_, line) = (main.post(|sim, main| _ = main.run_in(sim, PRIVATE))?, line!());
    main.run_in(&mut sim, DEFAULT)?;

    let stack = ["5 run default 0", "5 message default 1", "5 run private 1", "5 timer private 2"];
    assert_eq!(sim.log(), stack);
    let nested = all_of(&recorder, Kind::Run)[0];
    assert_eq!((nested.origin().line(), nested.duration()), (line, Some(ms(5))));
    assert!(recorder.read().running().is_empty());
    Ok(())
}

#[test]
fn a_barrier_is_recorded_however_it_ends_and_even_if_it_is_older_than_the_recorder() -> TestResult {
    let (main, mut sim) = simulated();
    let (older, line) = (main.barrier(), line!());
    sim.work(10);
    let recorder = main.record(64)?;
    let (remote, _until_quit) = (main.barrier(), main.barrier());
    assert_eq!(recorder.read().barrier().unwrap().origin().line(), line);

    sim.work(10);
    drop(older);
    assert_eq!(recorder.read().barrier().unwrap().start(), sim.instant(10));
    std::thread::spawn(|| drop(remote)).join().unwrap();
    sim.at(30, |_, main| main.quit());
    sim.run(&main);

    let all: Vec<_> = all_of(&recorder, Kind::Barrier).iter().map(|&it| times(&sim, it)).collect();
    assert_eq!(all, [(None, 0.0, 20.0), (None, 10.0, 20.0), (None, 10.0, 30.0)]);
    assert!(recorder.read().barrier().is_none());
    Ok(())
}

#[test]
fn scenes_holds_and_background_work_are_on_the_same_timeline() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    main.stage().scene("launch", ms(40)).detach();
    let _job = main.defer(HOUR, |_, _, _| ControlFlow::Break(()));
    sim.run_in(&main, within(DEFAULT, 10));
    let recording = recorder.read();
    assert_eq!(recording.open_scenes()[0].name(), "launch");
    assert_eq!(recording.open_holds()[0].kind(), "deferred");

    sim.run_in(&main, DEFAULT);
    main.stage()
        .gate("heap")
        .record_work("trim", Location::caller(), sim.instant(0), || sim.work(3));
    let recording = recorder.read();
    let [
        Event::SceneEnded { end: scene_end, .. },
        Event::HoldEnded { release: Some(Release::NoScene), end: hold_end, .. },
        Event::WorkEnded { name: "trim", end, .. },
    ] = recording.events()
    else {
        panic!("{:#?}", recording.events())
    };
    assert_eq!([scene_end, hold_end, end].map(|&end| sim.millis(end)), [40.0, 40.0, 43.0]);
    Ok(())
}

#[test]
fn a_callback_that_panics_is_recorded_and_leaves_nothing_running() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    main.post(|sim, _| {
        sim.work(4);
        blow_up();
    })?;
    assert_blows_up(|| main.run(&mut sim));

    assert_eq!(the(&recorder, Kind::Message).duration(), Some(ms(4)));
    assert!(recorder.read().running().is_empty());
    Ok(())
}

#[test]
fn time_between_messages_is_not_charged_to_the_next() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    let clock = sim.clone();
    let _slow = main.hook(|_| {}, move |_| clock.work(9));
    main.post(|_, _| {})?;
    main.post(|_, _| {})?;
    main.post_after(HOUR, |_, _| {})?;
    sim.run_in(&main, DEFAULT);

    let all: Vec<_> = all_of(&recorder, Kind::Message).iter().map(Record::duration).collect();
    assert_eq!(all, [Some(ms(0)); 3]);
    Ok(())
}
