//! Each test runs twice: with the system's usual way to sleep, and with the wake callback.

use std::thread;

use glib::MainContext;

use super::*;

type Log = Vec<&'static str>;

/// Runs the loop after `start`, and gives what it logged.
fn run_with_each_sleep(start: impl Fn(&RunLoop<Log>, &MainContext)) -> [Result<Log, Error>; 2] {
    [Sleep::new::<Log>, Sleep::with_callback].map(|sleep| {
        let (main, context, mut log) = (RunLoop::new().unwrap(), MainContext::new(), Log::new());
        start(&main, &context);
        let run = run_with(sleep(&main)?, &main, &mut log);
        context.block_on(glib::future_with_timeout(Duration::from_secs(60), run)).unwrap()?;
        Ok(log)
    })
}

#[test]
fn a_deadline_and_a_post_from_another_thread_end_the_sleep() {
    let logs = run_with_each_sleep(|main, _| {
        main.post_after(Duration::from_millis(20), |log, main| {
            log.push("deadline");
            let poster = main.poster();
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(20));
                _ = poster.post(|log, main| {
                    log.push("post");
                    main.quit();
                });
            });
        })
        .unwrap();
    });
    assert_eq!(logs.map(Result::unwrap), [["deadline", "post"]; 2]);
}

#[test]
fn a_redraw_runs_during_a_flood_and_its_failure_is_returned() {
    fn flood(_: &mut Log, main: &RunLoop<Log>) {
        _ = main.post(flood);
    }
    let outcomes = run_with_each_sleep(|main, context| {
        main.post(flood).unwrap();
        // This is `GDK_PRIORITY_REDRAW`.
        let (redraw, handle) = (Priority::from(120), main.handle());
        context.spawn_with_priority(redraw, async move {
            glib::timeout_future_with_priority(redraw, Duration::from_millis(5)).await;
            handle.fail("enough");
        });
    });
    for outcome in outcomes {
        assert!(matches!(outcome, Err(Error::Failed(error)) if error.to_string() == "enough"));
    }
}

#[test]
fn a_busy_loop_goes_on_beside_endless_redraws() {
    let logs = run_with_each_sleep(|main, context| {
        let redraw =
            glib::idle_source_new(None, Priority::from(120), || glib::ControlFlow::Continue);
        redraw.attach(Some(context));
        for _ in 0..10 {
            main.post(|_, _| thread::sleep(BUDGET * 2)).unwrap();
        }
        main.post(move |log, main| {
            log.push("last");
            // `block_on` returns only once no source is ready.
            redraw.destroy();
            main.quit();
        })
        .unwrap();
    });
    assert_eq!(logs.map(Result::unwrap), [["last"]; 2]);
}

#[test]
fn a_stop_ends_it() {
    let logs = run_with_each_sleep(|main, _| {
        main.post(|_, main| main.stop()).unwrap();
        main.post_after(Duration::from_secs(3600), |log, _| log.push("not due")).unwrap();
    });
    assert!(logs.into_iter().all(|log| log.unwrap().is_empty()));
}

#[test]
fn a_panic_is_returned_with_its_message() {
    for outcome in run_with_each_sleep(|main, _| _ = main.post(|_, _| panic!("no disk"))) {
        let expected = "a callback panicked: no disk";
        assert!(matches!(outcome, Err(Error::Failed(error)) if error.to_string() == expected));
    }
}
