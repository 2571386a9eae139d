//! tokio's sockets and timers in futures on the loop.

use std::net::Ipv4Addr;
use std::time::Instant;

use mainspring::{Error, Hz, Outcome, RunLoop, Turn};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::fixtures::*;
use crate::support::*;

fn with_tokio<S: 'static>() -> (Runtime, RunLoop<S>) {
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let main = real();
    main.use_tokio(runtime.handle().clone()).unwrap();
    (runtime, main)
}

#[test]
fn tasks_talk_over_tokios_sockets() -> TestResult {
    let (_runtime, main) = with_tokio::<String>();
    let app = main.local_poster();
    let _client = main.spawn(async move {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let _server = mainspring::task::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            let (mut input, mut output) = stream.split();
            tokio::io::copy(&mut input, &mut output).await.unwrap();
        });
        let (mut stream, mut echo) = (TcpStream::connect(address).await.unwrap(), String::new());
        stream.write_all(b"hello").await.unwrap();
        stream.shutdown().await.unwrap();
        stream.read_to_string(&mut echo).await.unwrap();
        app.call(|text, _| *text = echo).await
    });

    let mut text = String::new();
    main.run_in(&mut text, DEFAULT)?;
    assert_eq!(text, "hello");
    Ok(())
}

#[test]
fn tokios_timers_wake_local_and_remote_tasks() -> TestResult {
    let (_runtime, main) = with_tokio::<()>();
    let nap = async || {
        let start = Instant::now();
        tokio::time::sleep(ms(2)).await;
        assert!(start.elapsed() >= ms(2));
    };
    let _local = main.spawn(nap());
    let _remote = main.handle().spawn(nap())?;

    assert_eq!(main.run_in(&mut (), DEFAULT)?, Outcome::Finished);
    Ok(())
}

#[test]
fn a_callback_can_spawn_on_the_runtime() -> TestResult {
    let (_runtime, main) = with_tokio::<()>();
    main.post(|_, main| {
        let handle = main.handle();
        tokio::spawn(async move { handle.quit() });
    })?;

    assert_eq!(main.run(&mut ())?, Outcome::Quit);
    assert!(tokio::runtime::Handle::try_current().is_err());
    Ok(())
}

#[test]
fn a_task_can_spawn_on_the_runtime_which_can_call_back() -> TestResult {
    let (_runtime, main) = with_tokio::<u32>();
    let poster = main.poster();
    let _task = main.spawn(async move {
        let call = tokio::spawn(async move { poster.call(|count, _| *count + 1).await });
        assert_eq!(call.await.unwrap().unwrap(), 42);
    });

    assert_eq!(main.run_in(&mut 41, DEFAULT)?, Outcome::Finished);
    Ok(())
}

#[test]
fn the_thread_leaves_the_runtimes_context_even_after_a_panic() {
    let (_runtime, main) = with_tokio::<()>();
    let _task = main.spawn(async {
        assert!(Handle::try_current().is_ok());
        blow_up();
    });

    assert_blows_up(|| main.run(&mut ()));
    assert!(Handle::try_current().is_err());
}

#[test]
fn a_run_inside_block_on_does_not_use_up_tokios_budget() -> TestResult {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let (main, _clock) = RunLoop::<u32>::simulated()?;
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    (0..1000).for_each(|_| sender.send(()).unwrap());
    let app = main.local_poster();
    // One poll, since a task with no budget left would wake itself for ever.
    let _task = main.spawn(std::future::poll_fn(move |context| {
        while receiver.poll_recv(context).is_ready() {
            app.post(|count, _| *count += 1).unwrap();
        }
        std::task::Poll::Ready(())
    }));

    let mut count = 0;
    runtime.block_on(async { main.run_in(&mut count, DEFAULT) })?;
    assert_eq!(count, 1000);
    Ok(())
}

#[test]
fn a_task_that_waits_for_tokio_can_be_cancelled_after_the_runtime_is_gone() -> TestResult {
    let (runtime, main) = with_tokio::<()>();
    let task = main.spawn(async { tokio::time::sleep(HOUR).await });
    main.run_in(&mut (), within(DEFAULT, 0))?;

    drop(runtime);
    assert!(task.cancel());
    assert_eq!(main.run_in(&mut (), DEFAULT)?, Outcome::Finished);
    Ok(())
}

#[test]
fn a_current_thread_runtime_is_refused() -> TestResult {
    let (main, runtime) = (real::<()>(), Builder::new_current_thread().build()?);
    assert!(matches!(main.use_tokio(runtime.handle().clone()), Err(Error::CurrentThreadRuntime)));

    let _task = main.spawn(async { assert!(Handle::try_current().is_err()) });
    main.run_in(&mut (), DEFAULT).map(drop)
}

/// Calls `test` outside any runtime, and inside the `block_on` of each kind.
fn in_each_context(test: impl Fn()) {
    test();
    for mut builder in [Builder::new_multi_thread(), Builder::new_current_thread()] {
        builder.worker_threads(1).build().unwrap().block_on(async { test() });
    }
}

/// A task that takes 1 ms for each of a thousand values that are there already.
fn consume_full_channel(main: &RunLoop<Sim>, sim: &Sim) {
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    (0..1000).for_each(|_| sender.send(()).unwrap());
    let task = spawn(main, sim, async move |sim| {
        while receiver.recv().await.is_some() {
            sim.work(1);
        }
    });
    task.detach();
}

#[test]
fn a_task_whose_channel_is_always_ready_yields_to_frames_and_gets_every_value() {
    in_each_context(|| {
        let (main, mut sim) = simulated();
        let frames = main.frames(Hz(100), |sim, _, _| sim.note("frame")).unwrap();
        frames.request();
        // Two, so that tokio's list of deferred wakers does not end with the same one.
        consume_full_channel(&main, &sim);
        consume_full_channel(&main, &sim);

        sim.run_in(&main, DEFAULT);
        assert_eq!(sim.log(), ["63 frame", "2000 Finished"]);
    });
}

#[test]
fn a_task_gets_every_value_in_a_run_without_frames_and_in_turns() {
    in_each_context(|| {
        let (main, mut sim) = simulated();
        consume_full_channel(&main, &sim);
        sim.run_in(&main, DEFAULT);
        consume_full_channel(&main, &sim);
        while main.turn(&mut sim, ms(2)).unwrap() == Turn::Busy {}
        sim.note("idle");
        assert_eq!(sim.log(), ["1000 Finished", "2000 idle"]);
    });
}

#[test]
fn tokios_own_yield_returns() {
    in_each_context(|| {
        let (main, mut sim) = simulated();
        for _ in 0..2 {
            let task = main.spawn(async {
                for _ in 0..5 {
                    tokio::task::yield_now().await;
                }
            });
            task.detach();
        }
        assert_eq!(main.run_in(&mut sim, DEFAULT).unwrap(), Outcome::Finished);
    });
}

#[test]
fn a_run_leaves_its_callers_budget_as_it_was_and_lets_a_waiting_task_sleep() {
    in_each_context(|| {
        let (main, mut sim) = simulated();
        let _frames = main.frames(Hz(100), |_, _, _| {}).unwrap();
        consume_full_channel(&main, &sim);
        main.run_in(&mut sim, within(DEFAULT, 1)).unwrap();
        assert!(tokio::task::coop::has_budget_remaining());

        let _waits = main.spawn(std::future::pending::<()>());
        assert!(matches!(main.run(&mut sim), Err(Error::EndlessSleep)));
    });
}
