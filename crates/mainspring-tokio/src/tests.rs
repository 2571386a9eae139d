//! Each test runs twice: with the system's usual way to sleep, and with the wake callback.

use std::task::Poll;
use std::thread;

use super::*;

type Log = Vec<&'static str>;

fn with_each_sleep(test: impl AsyncFn(&RunLoop<Log>, &dyn Fn() -> Sleep)) {
    for sleep in [Sleep::new::<Log>, Sleep::with_callback] {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let main = RunLoop::new().unwrap();
        runtime.block_on(async {
            let sleep = || sleep(&main).unwrap();
            tokio::time::timeout(Duration::from_secs(60), test(&main, &sleep)).await.unwrap();
        });
    }
}

#[test]
fn a_deadline_and_a_post_from_another_thread_end_the_sleep() {
    with_each_sleep(async |main, sleep| {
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
        let mut log = Log::new();
        run_with(sleep(), main, &mut log).await.unwrap();
        assert_eq!(log, ["deadline", "post"]);
    });
}

#[test]
fn a_task_runs_during_a_flood_and_its_failure_is_returned() {
    fn flood(_: &mut Log, main: &RunLoop<Log>) {
        _ = main.post(flood);
    }
    with_each_sleep(async |main, sleep| {
        main.post(flood).unwrap();
        let handle = main.handle();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(5)).await;
            handle.fail("enough");
        });
        let outcome = run_with(sleep(), main, &mut Log::new()).await;
        assert!(matches!(outcome, Err(Error::Failed(error)) if error.to_string() == "enough"));
    });
}

#[test]
fn the_loop_runs_again_after_the_future_is_dropped() {
    with_each_sleep(async |main, sleep| {
        let mut log = Log::new();
        main.post(|log, _| log.push("first")).unwrap();
        {
            let mut first = pin!(run_with(sleep(), main, &mut log));
            let poll = std::future::poll_fn(|context| Poll::Ready(first.as_mut().poll(context)));
            assert!(poll.await.is_pending());
        }
        main.post_after(Duration::from_millis(5), |log, main| {
            log.push("second");
            main.quit();
        })
        .unwrap();
        run_with(sleep(), main, &mut log).await.unwrap();
        assert_eq!(log, ["first", "second"]);
    });
}

#[test]
fn a_stop_from_a_callback_or_a_task_ends_it_but_not_that_of_a_nested_run() {
    with_each_sleep(async |main, sleep| {
        let mut log = Log::new();
        main.stop();
        main.post(|log, main| {
            main.post(|_, main| main.stop()).unwrap();
            main.run(log).unwrap();
            main.post_after(Duration::from_millis(10), |log, main| {
                log.push("after the nested run");
                main.stop();
            })
            .unwrap();
        })
        .unwrap();
        run_with(sleep(), main, &mut log).await.unwrap();
        assert_eq!(log, ["after the nested run"]);

        let handle = main.handle();
        tokio::spawn(async move { handle.stop() });
        run_with(sleep(), main, &mut log).await.unwrap();
        assert!(!main.is_quitting());
    });
}
