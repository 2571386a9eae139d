//! Tasks and calls from other threads.

use std::future::{pending, ready};
use std::sync::mpsc;
use std::task::Poll;
use std::thread::{self, ThreadId};

use mainspring::{Error, LoopThread, Poster, Refusal, task};

use crate::fixtures::*;
use crate::support::*;

fn counter() -> (LoopThread, Poster<u32>) {
    let (thread, poster) = LoopThread::spawn("counter", |main| Ok((0, main.poster()))).unwrap();
    wait_until(|| poster.handle().is_waiting());
    (thread, poster)
}

/// A value that reports the thread on which it is dropped.
fn tracer() -> (impl Send + 'static, mpsc::Receiver<ThreadId>) {
    let (report, dropped_on) = mpsc::channel();
    (on_drop(move || _ = report.send(thread::current().id())), dropped_on)
}

#[test]
fn a_spawn_wakes_the_loop_and_runs_on_its_thread() -> TestResult {
    let (_thread, counter) = counter();
    let task = counter.handle().spawn(async { thread::current().name().map(String::from) })?;
    assert_eq!(task.wait()?.as_deref(), Some("counter"));
    Ok(())
}

#[test]
fn a_spawned_future_is_in_the_common_modes_and_on_the_loops_clock() -> TestResult {
    let (main, mut sim) = simulated();
    let handle = main.handle();
    let mut task = elsewhere(|| {
        let future = async {
            task::sleep(ms(5)).await;
            task::timeout(HOUR, task::yield_now()).await.unwrap();
            7
        };
        handle.spawn(future).unwrap()
    });
    let _timer = main.timer(ms(1), |_, _, _| {}).with_modes([PRIVATE]);

    sim.run_in(&main, PRIVATE);
    assert!(poll_once(&mut task).is_pending());
    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["1 Finished", "6 Finished"]);
    assert!(matches!(poll_once(&mut task), Poll::Ready(Ok(7))));
    Ok(())
}

#[test]
fn a_spawn_takes_its_turn_among_the_messages_of_its_thread() -> TestResult {
    let (main, mut sim) = simulated();
    let (handle, (log, lines)) = (main.handle(), mpsc::channel());
    let note = |text| {
        let log = log.clone();
        move || log.send(text).unwrap()
    };
    let (before, task, after) = (note("before"), note("task"), note("after"));
    elsewhere(|| {
        handle.post(before).unwrap();
        handle.spawn(async move { task() }).unwrap().detach();
        handle.post(after).unwrap();
    });

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(lines.try_iter().collect::<Vec<_>>(), ["before", "task", "after"]);
    Ok(())
}

#[test]
fn dropping_a_remote_task_wakes_the_loop_which_drops_the_future_on_its_own_thread() -> TestResult {
    let (_thread, counter) = counter();
    let ((tracer, dropped_on), (start, started)) = (tracer(), mpsc::channel());
    let task = counter.handle().spawn(async move {
        let _tracer = tracer;
        start.send(thread::current().id()).unwrap();
        pending::<()>().await;
    })?;
    let loops_thread = started.recv_timeout(PATIENCE);
    wait_until(|| counter.handle().is_waiting());

    drop(task);
    assert_eq!(dropped_on.recv_timeout(PATIENCE).unwrap(), loops_thread.unwrap());
    Ok(())
}

#[test]
fn work_whose_guard_is_dropped_before_its_turn_never_starts() -> TestResult {
    let (main, mut sim) = simulated();
    let (poster, (tracer, dropped_on)) = (main.poster(), tracer());
    elsewhere(|| {
        drop(poster.call(note("call")));
        drop(poster.handle().spawn(async move {
            let _tracer = tracer;
            unreachable!("the future was polled");
        }));
    });

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 Finished"]);
    assert_eq!(dropped_on.try_recv(), Ok(thread::current().id()));
    Ok(())
}

#[test]
fn detached_work_goes_on() -> TestResult {
    let (main, mut sim) = simulated();
    let poster = main.poster();
    poster.call(note("call")).detach();
    main.handle()
        .spawn(async move {
            task::yield_now().await;
            poster.post(note("task")).unwrap();
        })?
        .detach();

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["0 call", "0 task"]);
    Ok(())
}

#[test]
fn blocking_calls_from_several_threads_each_get_their_own_result() {
    let (_thread, counter) = counter();
    let take_numbers = || {
        let next = |_| counter.call(|count, _| std::mem::replace(count, *count + 1));
        (0..500).map(next).map(|call| call.wait().unwrap()).collect::<Vec<_>>()
    };
    let mut numbers = thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(take_numbers)).map(|it| it.join().unwrap()).concat()
    });
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..1500));
}

#[test]
fn a_call_can_be_awaited_on_another_loop() -> TestResult {
    let (_thread, counter) = counter();
    let (main, (open, gate)) = (real::<()>(), mpsc::channel());
    let call = counter.call(move |count, _| *count + gate.recv().unwrap_or(0));
    let handle = main.handle();
    let _task = main.spawn(async move {
        assert_eq!(call.await.unwrap(), 42);
        handle.stop();
    });
    run_and_meanwhile(&main, &mut (), || open.send(42).unwrap())
}

#[test]
fn a_call_can_be_awaited_on_its_own_loop() -> TestResult {
    let (main, mut sim) = simulated();
    let poster = main.poster();
    let _task = spawn(&main, &sim, async move |sim| {
        sim.note(poster.call(|_, _| "result").await.unwrap());
    });

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["0 result"]);
    Ok(())
}

#[test]
fn blocking_on_the_loops_own_thread_is_an_error_and_cancels_the_work() -> TestResult {
    let (main, mut sim) = simulated();
    assert!(matches!(main.poster().call(note("outside")).wait(), Err(Error::WouldDeadlock)));
    main.post(|sim, main| {
        sim.note(format!("{:?}", main.poster().call(note("inside")).wait()));
        sim.note(format!("{:?}", main.handle().spawn(pending::<()>()).unwrap().wait()));
    })?;

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 Err(WouldDeadlock)", "0 Err(WouldDeadlock)", "0 Finished"]);
    Ok(())
}

#[test]
fn a_panic_releases_whoever_waits() -> TestResult {
    let (main, mut sim) = simulated();
    let tasks = [main.poster().call(|_, _| blow_up()), main.handle().spawn(async { blow_up() })?];
    for task in tasks {
        let waiter = thread::spawn(|| task.wait());
        assert_blows_up(|| main.run(&mut sim));
        assert!(matches!(waiter.join().unwrap(), Err(Error::Cancelled)));
    }
    Ok(())
}

#[test]
fn a_quit_or_the_end_of_the_loop_releases_whoever_waits() -> TestResult {
    for quits in [true, false] {
        let (main, mut sim) = simulated();
        let started = main.handle().spawn(pending())?;
        main.run_in(&mut sim, within(DEFAULT, 1))?;
        let tasks = [started, main.handle().spawn(ready(()))?, main.poster().call(|_, _| {})];
        let waiters = tasks.map(|task| thread::spawn(|| task.wait()));

        if quits {
            main.quit();
            main.run(&mut sim)?;
        } else {
            drop(main);
        }
        for waiter in waiters {
            assert!(matches!(waiter.join().unwrap(), Err(Error::Cancelled)));
        }
    }
    Ok(())
}

#[test]
fn a_result_outlives_the_loop() -> TestResult {
    let (main, mut sim) = simulated();
    let call = main.poster().call(|_, _| 7);
    main.quit_safely();
    main.run(&mut sim)?;
    drop(main);
    assert_eq!(call.wait()?, 7);
    Ok(())
}

#[test]
fn a_refused_future_is_given_back_and_a_refused_call_says_why() {
    let (main, _) = simulated();
    let poster = main.poster();
    let check = |refusal| {
        let spawn = poster.handle().spawn(ready(7)).unwrap_err();
        assert_eq!(spawn.reason(), refusal);
        assert_eq!(spawn.into_inner().into_inner(), 7);
        let call = poster.call(note("call"));
        let result = thread::spawn(move || call.wait()).join().unwrap();
        assert!(matches!(result, Err(Error::Refused(reason)) if reason == refusal));
    };
    main.quit();
    check(Refusal::Quitting);
    drop(main);
    check(Refusal::LoopGone);
}

mod threads_that_each_type_may_visit {
    use std::cell::Cell;
    use std::net::TcpStream;
    use std::rc::Rc;

    use mainspring::task::{LocalPoster, RemoteTask, Sleep, Task, Watched};
    use mainspring::{Deferred, HostWaker, Slice, Turn};
    use static_assertions::{assert_impl_all, assert_not_impl_any};

    assert_impl_all!(RemoteTask<Cell<u8>>: Send, Sync, Unpin);
    assert_impl_all!(Sleep: Send, Unpin);
    assert_impl_all!(Turn: Send, Sync, Copy);
    assert_impl_all!(LocalPoster<Rc<u8>>: Clone);
    assert_impl_all!(Task<std::marker::PhantomPinned>: Unpin);
    assert_not_impl_any!(RemoteTask<Rc<u8>>: Send, Sync);
    assert_not_impl_any!(Task<u8>: Send, Sync, Clone);
    assert_not_impl_any!(LocalPoster<u8>: Send, Sync);
    assert_impl_all!(Sleep: Send, Sync);
    assert_not_impl_any!(Watched<TcpStream>: Send, Sync);
    assert_not_impl_any!(Deferred: Send, Sync, Clone);
    assert_not_impl_any!(Slice<'static>: Clone);
    assert_not_impl_any!(HostWaker: Send, Sync, Clone);
}
