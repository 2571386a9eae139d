//! The wake callback and its thread.

use std::sync::mpsc::{self, TryRecvError};
use std::thread;

use mainspring::{Error, Turn};

use super::{Host, Log, push};
use crate::support::*;

#[test]
fn a_simulated_loop_has_neither_descriptor_nor_callback() {
    let (main, _) = simulated();
    #[cfg(unix)]
    assert!(matches!(main.host_descriptor(), Err(Error::Unsupported)));
    assert!(matches!(main.on_wake(|| {}), Err(Error::Unsupported)));
}

#[cfg(all(unix, mainspring_portable))]
#[test]
fn the_portable_backend_has_no_descriptor() {
    assert!(matches!(real::<()>().host_descriptor(), Err(Error::Unsupported)));
}

#[test]
fn a_loop_has_one_callback_at_a_time() -> TestResult {
    let (main, (call, calls)) = (real::<Log>(), mpsc::channel());
    let first = main.on_wake(|| {})?;
    assert!(matches!(main.on_wake(|| {}), Err(Error::WakerExists)));
    drop(first);

    let _second = main.on_wake(move || _ = call.send(()))?;
    while main.turn(&mut Log::new(), HOUR)? == Turn::Busy {}
    main.post(push("work"))?;
    assert_eq!(calls.recv_timeout(PATIENCE), Ok(()));
    Ok(())
}

#[test]
fn a_callback_that_comes_after_the_last_turn_is_called_on_its_own_thread() -> TestResult {
    let (main, (call, calls)) = (real::<Log>(), mpsc::channel());
    while main.turn(&mut Log::new(), HOUR)? == Turn::Busy {}
    main.post(push("work"))?;

    let _waker = main.on_wake(move || _ = call.send(thread::current().id()))?;
    assert_ne!(calls.recv_timeout(PATIENCE).unwrap(), thread::current().id());
    Ok(())
}

#[test]
fn many_posts_between_two_turns_do_not_make_many_calls() -> TestResult {
    let (main, (call, calls)) = (real::<Log>(), mpsc::channel());
    while main.turn(&mut Log::new(), HOUR)? == Turn::Busy {}
    let waker = main.on_wake(move || _ = call.send(()))?;
    main.post(push("work"))?;
    calls.recv_timeout(PATIENCE).unwrap();

    for _ in 0..1000 {
        main.post(push("work"))?;
        thread::yield_now();
    }
    drop(waker);
    assert_eq!(calls.try_recv(), Err(TryRecvError::Disconnected));
    Ok(())
}

#[test]
fn an_idle_loop_makes_no_call_and_dropping_the_guard_ends_the_thread() -> TestResult {
    let (main, (call, calls)) = (real::<Log>(), mpsc::channel());
    while main.turn(&mut Log::new(), HOUR)? == Turn::Busy {}
    let waker = main.on_wake(move || _ = call.send(()))?;
    assert!(calls.recv_timeout(ms(10)).is_err());

    drop(waker);
    assert_eq!(calls.try_recv(), Err(TryRecvError::Disconnected));
    Ok(())
}

#[test]
fn the_guard_may_outlive_the_loop() -> TestResult {
    let (main, (call, calls)) = (real::<Log>(), mpsc::channel::<()>());
    let waker = main.on_wake(move || _ = &call)?;
    while main.turn(&mut Log::new(), HOUR)? == Turn::Busy {}

    drop(main);
    drop(waker);
    assert_eq!(calls.try_recv(), Err(TryRecvError::Disconnected));
    Ok(())
}

#[test]
fn a_callback_that_panics_does_not_harm_the_loop() -> TestResult {
    let (main, (call, calls), mut log) = (real::<Log>(), mpsc::channel(), Log::new());
    while main.turn(&mut log, HOUR)? == Turn::Busy {}
    let waker = main.on_wake(move || call.send(()).map_or((), |()| blow_up()))?;
    main.post(push("work"))?;
    calls.recv_timeout(PATIENCE).unwrap();

    while main.turn(&mut log, HOUR)? == Turn::Busy {}
    drop(waker);
    assert_eq!(log, ["work"]);
    Ok(())
}

#[test]
fn a_run_can_sleep_and_wake_while_the_callback_is_on_watch() -> TestResult {
    let mut host = Host::with_callback();
    host.settle();
    let handle = host.main.handle();
    // The turn left the loop waiting, so that alone would not say that the run has begun.
    let (begin, begun) = mpsc::channel();
    host.main.post(move |_, _| begin.send(()).unwrap())?;
    let waker = thread::spawn(move || {
        begun.recv().unwrap();
        wait_until(|| handle.is_waiting());
        handle.stop();
    });

    host.main.run(&mut host.log)?;
    waker.join().unwrap();
    Ok(())
}
