//! Labels, spans, expected waits, a host's callbacks, and the second lines of messages and tasks.

use std::sync::mpsc;

use mainspring::record::{self, Kind, Report};
use mainspring::task::{sleep, timeout};
use mainspring::{Hz, When};

use crate::support::*;
use crate::{all_of, the};

#[test]
fn a_label_shows_while_its_callback_runs_and_belongs_to_no_other() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    let reader = recorder.clone();
    main.post(move |_, _| {
        record::span("part", || record::label("thumbnails"));
        assert_eq!(reader.read().running()[1].label(), Some("thumbnails"));
    })?;
    main.post(|_, _| {})?;
    main.run_in(&mut sim, DEFAULT)?;

    let labels: Vec<_> = all_of(&recorder, Kind::Message).iter().map(|it| it.label()).collect();
    assert_eq!(labels, [Some("thumbnails"), None]);
    assert_eq!(the(&recorder, Kind::Span).label(), Some("part"));
    Ok(())
}

#[test]
fn a_message_names_its_handler() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    let (handler, line) = (main.handler(|_, _, (): ()| {}), line!());
    handler.send(())?;
    main.run_in(&mut sim, DEFAULT)?;

    let via = the(&recorder, Kind::Message).via().unwrap();
    assert_eq!((via.what(), via.origin().line()), ("handler", line));
    Ok(())
}

#[test]
fn a_task_keeps_its_label_and_names_the_future_that_it_waits_on() -> TestResult {
    let (main, mut sim) = simulated();
    let recorder = main.record(64)?;
    let first = line!() + 3;
    let _task = main.spawn(async {
        record::label("sync");
        sleep(ms(1)).await;
        _ = timeout(ms(1), std::future::pending::<()>()).await;
        _ = timeout(HOUR, mainspring::task::spawn(std::future::pending::<()>())).await;
    });
    main.run_in(&mut sim, within(DEFAULT, 10))?;

    let place = |via: record::Via| (via.what(), via.origin().line() - first);
    let polls = all_of(&recorder, Kind::Task).into_iter().filter(|it| it.label() == Some("sync"));
    let resumed: Vec<_> = polls.map(|it| it.via().map(place)).collect();
    assert_eq!(resumed, [None, Some(("sleep", 0)), Some(("timeout", 1))]);
    let snapshot = main.snapshot();
    let waiting = snapshot.pending().iter().find(|it| it.label() == Some("sync")).unwrap();
    assert_eq!(waiting.via().map(place), Some(("task", 2)));
    Ok(())
}

#[test]
fn spans_beyond_the_limit_still_run_and_leave_room_for_runs() -> TestResult {
    fn nest(depth: u32, inner: &mut dyn FnMut()) {
        if depth == 0 { inner() } else { record::span("deep", || nest(depth - 1, inner)) }
    }
    let (main, mut sim) = simulated();
    let recorder = main.record(1024)?;
    let _timer = main.timer(ms(1), |_, _, _| {}).with_modes([PRIVATE]);
    main.post(|sim, main| nest(400, &mut || _ = main.run_in(sim, PRIVATE).unwrap()))?;
    main.run_in(&mut sim, DEFAULT)?;

    let spans = all_of(&recorder, Kind::Span).len();
    assert!((60..70).contains(&spans), "{spans}");
    assert_eq!(the(&recorder, Kind::Timer).nesting(), spans + 3);
    Ok(())
}

fn recoveries(reports: mpsc::Receiver<Report>) -> Vec<(Kind, Option<&'static str>, u128)> {
    let brief = |report| match report {
        Report::Recovered { callback, elapsed, .. } | Report::Delayed { callback, elapsed, .. } => {
            Some((callback.kind(), callback.label(), elapsed.as_millis()))
        }
        _ => None,
    };
    reports.into_iter().filter_map(brief).collect()
}

#[test]
fn the_watchdog_times_through_spans_but_not_through_an_expected_wait() -> TestResult {
    let (main, mut sim) = simulated();
    let (sender, reports) = mpsc::channel();
    let watchdog = main.watchdog(ms(20), move |report| _ = sender.send(report))?;
    main.post(|sim, _| (0..3).for_each(|_| record::span("part", || sim.work(10))))?;
    main.post(|sim, _| record::expect_wait(|| sim.work(5000)))?;
    main.run_in(&mut sim, DEFAULT)?;
    sim.work(1000);
    main.record_host("Resized", || sim.work(40));
    drop(watchdog);
    assert_eq!(recoveries(reports), [(Kind::Message, None, 30), (Kind::Host, Some("Resized"), 40)]);
    Ok(())
}

#[test]
fn the_watchdog_reports_urgent_work_that_waits_behind_short_callbacks() -> TestResult {
    let (main, mut sim) = simulated();
    let (sender, reports) = mpsc::channel();
    let watchdog = main.watchdog(ms(100), move |report| _ = sender.send(report))?;
    (0..15)
        .try_for_each(|_| main.post_when(When::NOW.urgent(), |sim, _| sim.work(10)).map(drop))?;
    (0..15).try_for_each(|_| main.post(|sim, _| sim.work(10)).map(drop))?;
    main.run_in(&mut sim, DEFAULT)?;

    // A frame that waits for a mode to end has not waited behind anything.
    let frames = main.frames(Hz(60), |_, _, _| {})?;
    frames.request();
    let _timer = main.timer(HOUR, |_, _, _| {}).with_modes([PRIVATE]);
    main.run_in(&mut sim, PRIVATE)?;
    main.run_in(&mut sim, within(DEFAULT, 50))?;
    drop(watchdog);
    assert_eq!(recoveries(reports), [(Kind::Message, None, 100)]);
    Ok(())
}

#[test]
fn a_report_prints_its_time_to_three_digits() -> TestResult {
    let (main, mut sim) = simulated();
    let (sender, reports) = mpsc::channel();
    let watchdog = main.watchdog(ms(20), move |report| _ = sender.send(report.to_string()))?;
    main.post(|sim, _| sim.work(1140))?;
    main.run_in(&mut sim, DEFAULT)?;
    drop(watchdog);
    assert!(reports.iter().last().unwrap().ends_with("held the loop for 1.14 s"));
    Ok(())
}

#[test]
fn a_hosts_frame_has_its_times_and_its_adapters_line() -> TestResult {
    let (main, clock) = mainspring::RunLoop::<()>::simulated()?;
    let recorder = main.record(64)?;
    let (origin, due) = (std::panic::Location::caller(), main.now());
    main.record_host_at(origin, "Resized", || clock.advance(ms(10)));
    main.record_host_frame(origin, due..due + ms(25), || clock.advance(ms(20)));

    let (event, frame) = (the(&recorder, Kind::Host), the(&recorder, Kind::Frame));
    assert_eq!((event.origin(), event.label(), frame.origin()), (origin, Some("Resized"), origin));
    assert_eq!((frame.lateness(), frame.deadline()), (Some(ms(10)), Some(due + ms(25))));
    assert_eq!(main.stage().last_frame(), Some(due + ms(10)));
    Ok(())
}
