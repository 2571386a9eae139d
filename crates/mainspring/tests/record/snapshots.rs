//! Which of the five reasons holds each piece of pending work.

use std::ops::ControlFlow;
use std::sync::mpsc;

use mainspring::record::{Kind, Reason, Snapshot};
use mainspring::{Hz, Refusal, Signal, When, task};

use crate::support::*;

/// Each group's kind, count and reason, and the line that holds it.
fn summary(snapshot: &Snapshot) -> Vec<(Kind, usize, Reason, Option<u32>)> {
    let groups = snapshot.pending().iter();
    groups
        .map(|it| (it.kind(), it.count(), it.reason(), it.held_by().map(|it| it.line())))
        .collect()
}

/// Has the loop take a snapshot at that time, as for another thread.
fn ask_at(sim: &Sim, time: u64) -> mpsc::Receiver<Snapshot> {
    let (sender, snapshot) = mpsc::channel();
    sim.at(time, |_, main| main.handle().snapshot(move |it| sender.send(it).unwrap()).unwrap());
    snapshot
}

#[test]
fn a_barrier_holds_only_what_is_due_synchronous_and_behind_it() -> TestResult {
    let (main, _sim) = simulated();
    main.post(|_, _| {})?;
    let (_barrier, line) = (main.barrier(), line!());
    (0..3).try_for_each(|_| main.post(|_, _| {}).map(drop))?;
    main.post_when(When::NOW.asynchronous(), |_, _| {})?;
    main.post_after(HOUR, |_, _| {})?;
    main.cancel(main.post(|_, _| {})?);
    let _idle = main.idle_handler(|_, _, _| {});

    let snapshot = main.snapshot();
    let expected = [
        (Kind::Message, 3, Reason::Barrier, Some(line)),
        (Kind::IdleHandler, 1, Reason::Barrier, Some(line)),
        (Kind::Message, 1, Reason::Busy, None),
        (Kind::Message, 1, Reason::Busy, None),
        (Kind::Message, 1, Reason::NotDue, None),
    ];
    assert_eq!(summary(&snapshot), expected);
    assert_eq!(snapshot.pending()[0].origin().line(), line + 1);
    assert_eq!((snapshot.mode(), snapshot.unlisted()), (None, 0));
    Ok(())
}

#[test]
fn a_private_mode_holds_all_that_is_due_outside_it() -> TestResult {
    let (main, mut sim) = simulated();
    let (signal, (reader, _writer)) = (Signal::new(), socket_pair("ready"));
    let _keeper = main.timer(HOUR, |_, _, _| {}).with_modes([PRIVATE]);
    let _timer = main.timer(ms(5), |_, _, _| {});
    let _source = main.source(&signal, |_, _, _| {});
    let _descriptor = main.readable(reader, |_, _, _| {})?;
    let _task = main.spawn(async {});
    let frames = main.frames(Hz(100), |_, _, _| {})?;
    main.post(|_, _| {})?;
    main.perform(DEFAULT, |_, _| {})?;
    frames.request();
    signal.raise();
    let snapshot = ask_at(&sim, 20);
    let (_, line) = (main.run_in(&mut sim, within(PRIVATE, 50))?, line!());

    let snapshot = snapshot.try_recv().unwrap();
    assert_eq!((snapshot.mode(), snapshot.time()), (Some(PRIVATE), sim.instant(20)));
    let mut found = summary(&snapshot);
    assert_eq!(found.pop(), Some((Kind::Timer, 1, Reason::NotDue, None)));
    found.sort();
    use Kind::*;
    let kinds = [Message, Timer, Source, Descriptor, Block, Task, Frame];
    assert_eq!(found, kinds.map(|kind| (kind, 1, Reason::Mode, Some(line))));
    let timer = snapshot.pending().iter().find(|it| it.kind() == Timer).unwrap();
    assert_eq!((timer.modes(), timer.due()), (&[DEFAULT][..], Some(sim.instant(5))));
    Ok(())
}

#[test]
fn input_that_came_during_a_callback_waits_behind_it() -> TestResult {
    let (main, mut sim) = simulated();
    let [(reader, writer), (stream, peer), (quiet, _peer)] = ["", "", ""].map(socket_pair);
    let _ready = main.readable(reader, |_, _, _| {})?;
    let _quiet = main.readable(quiet, |_, _, _| {})?;
    let stream = task::Watched::new(stream)?;
    let _task = main.spawn(async move { _ = stream.readable().await });
    let (sender, snapshot) = mpsc::channel();
    main.post_after(ms(5), move |_, main| {
        [&writer, &peer].iter().for_each(|it| write_bytes(it, "key"));
        sender.send(main.snapshot()).unwrap();
        main.stop();
    })?;
    main.run(&mut sim)?;

    let found = summary(&snapshot.try_recv().unwrap());
    let mut found: Vec<_> = found.into_iter().map(|it| (it.0, it.2)).collect();
    assert_eq!(found.pop(), Some((Kind::Descriptor, Reason::NotDue)));
    assert_eq!(found, [(Kind::Descriptor, Reason::Busy), (Kind::Task, Reason::Busy)]);
    Ok(())
}

#[test]
fn a_scene_holds_jobs_and_the_tasks_that_wait_at_its_gate() -> TestResult {
    let (main, mut sim) = simulated();
    let (_scene, line) = (main.stage().scene("launch", HOUR), line!());
    let gate = main.stage().gate("sync");
    let _job = main.defer(HOUR, |_, _, _| ControlFlow::Break(()));
    let _held = main.spawn(async move { task::pass(&gate, HOUR).await });
    let _asleep = main.spawn(async { task::sleep(HOUR).await });
    let snapshot = ask_at(&sim, 20);
    main.run_in(&mut sim, within(DEFAULT, 50))?;

    let expected = [
        (Kind::Job, 1, Reason::Scene, Some(line)),
        (Kind::Task, 1, Reason::Scene, Some(line)),
        (Kind::Task, 1, Reason::NotDue, None),
    ];
    assert_eq!(summary(&snapshot.try_recv().unwrap()), expected);
    Ok(())
}

#[test]
fn inside_a_callback_that_callback_holds_what_is_due() -> TestResult {
    let (main, mut sim) = simulated();
    let (sender, snapshot) = mpsc::channel();
    let (_, line) = (main.post(move |_, main| sender.send(main.snapshot()).unwrap())?, line!());
    main.post(|_, _| {})?;
    main.run_in(&mut sim, DEFAULT)?;
    let expected = [(Kind::Message, 1, Reason::Busy, Some(line))];
    assert_eq!(summary(&snapshot.try_recv().unwrap()), expected);
    Ok(())
}

#[test]
fn a_flood_is_counted_and_hides_nothing_else() -> TestResult {
    let (main, _sim) = simulated();
    (0..100_000).try_for_each(|_| main.post(|_, _| {}).map(drop))?;
    main.post_after(HOUR, |_, _| {})?;
    let snapshot = main.snapshot();
    let expected =
        [(Kind::Message, 4096, Reason::Busy, None), (Kind::Message, 1, Reason::NotDue, None)];
    assert_eq!(summary(&snapshot), expected);
    assert_eq!(snapshot.unlisted(), 100_000 - 4096);
    Ok(())
}

#[test]
fn a_snapshot_causes_no_pass() {
    let (main, mut sim) = simulated();
    note_passes(&main);
    let _keeper = main.timer(HOUR, |_, _, _| {});
    let snapshot = ask_at(&sim, 20);
    sim.run_in(&main, within(DEFAULT, 50));
    assert!(snapshot.try_recv().is_ok());
    assert_eq!(sim.log(), ["0 pass", "50 TimedOut"]);
}

#[test]
fn a_sleeping_loop_answers_another_thread_and_a_dead_one_refuses() -> TestResult {
    let main = real::<()>();
    let handle = main.handle();
    run_and_meanwhile(&main, &mut (), || {
        let (sender, snapshot) = mpsc::channel();
        handle.snapshot(move |it| sender.send(it).unwrap()).unwrap();
        assert_eq!(snapshot.recv().unwrap().mode(), Some(DEFAULT));
        handle.quit();
    })?;
    drop(main);
    assert_eq!(handle.snapshot(|_| {}).unwrap_err().reason(), Refusal::LoopGone);
    Ok(())
}
