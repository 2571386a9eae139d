//! One loop a thread, and the handles that reach it from anywhere.

use std::rc::Rc;
use std::sync::mpsc;
use std::thread;

use mainspring::{
    Barrier, Descriptor, Error, Frames, Handle, Handler, IdleHandler, LoopThread, Mode, Observer,
    Poster, Refusal, RunLoop, SendError, Sender, Signal, SimClock, Source, Ticket, Timer, When,
};
use static_assertions::{assert_impl_all, assert_not_impl_any};

use crate::support::*;

assert_not_impl_any!(RunLoop<()>: Send, Sync, Clone);
assert_not_impl_any!(SimClock<()>: Send, Sync);
assert_not_impl_any!(Handler<()>: Send, Sync, Clone);
assert_not_impl_any!(Timer: Send, Sync, Clone);
assert_not_impl_any!(Source: Send, Sync, Clone);
assert_not_impl_any!(Descriptor: Send, Sync, Clone);
assert_not_impl_any!(Observer: Send, Sync, Clone);
assert_not_impl_any!(IdleHandler: Send, Sync, Clone);
assert_not_impl_any!(Frames: Send, Sync, Clone);
assert_not_impl_any!(mainspring::FrameRequester: Send, Sync);

assert_impl_all!(Handle: Send, Sync, Clone);
assert_impl_all!(Signal: Send, Sync, Clone);
assert_impl_all!(Ticket: Send, Sync, Copy);
assert_impl_all!(Mode: Send, Sync, Copy);
assert_impl_all!(Barrier: Send);
assert_impl_all!(LoopThread: Send);
assert_impl_all!(Error: Send, Sync, std::error::Error);
assert_impl_all!(SendError<String>: Send, Sync, std::error::Error);

// The state never leaves the loop's thread. A message does, but is never shared.
assert_impl_all!(Poster<Rc<()>>: Send, Sync, Clone);
assert_impl_all!(Sender<mpsc::Receiver<()>>: Send, Sync, Clone);
assert_not_impl_any!(Sender<Rc<()>>: Send, Sync);

#[test]
fn a_thread_has_one_loop_at_a_time() -> TestResult {
    let first = real::<()>();
    assert!(matches!(RunLoop::<u8>::new(), Err(Error::LoopExists)));
    assert!(matches!(RunLoop::<()>::simulated(), Err(Error::LoopExists)));
    assert_eq!(Handle::current(), Some(first.handle()));

    drop(first);
    RunLoop::<u8>::new()?;
    Ok(())
}

#[test]
fn the_current_handle_is_to_this_threads_loop_while_that_lives() {
    assert_eq!(Handle::current(), None);
    let (main, _) = simulated();
    assert_eq!(Handle::current(), Some(main.handle()));
    assert_eq!(thread::spawn(Handle::current).join().unwrap(), None);

    drop(main);
    assert_eq!(Handle::current(), None);
}

/// The only test of this binary that makes a main loop, of which a process has one.
#[test]
fn the_main_handle_reaches_the_one_main_loop_from_anywhere_while_that_lives() -> TestResult {
    let main = real::<()>();
    assert_eq!(Handle::main(), None);
    main.make_main()?;
    main.make_main()?;

    let other = thread::spawn(|| (Handle::main(), real::<()>().make_main()));
    let (seen, second) = other.join().unwrap();
    assert_eq!(seen, Some(main.handle()));
    assert!(matches!(second, Err(Error::MainLoopExists)));

    drop(main);
    assert_eq!(Handle::main(), None, "though {seen:?} is still held");
    real::<u8>().make_main()
}

#[test]
fn a_library_posts_and_sends_without_naming_the_state() -> TestResult {
    fn library(results: Sender<u32>) -> TestResult {
        let home = Handle::current().unwrap();
        home.post_after(ms(10), move || _ = results.send(42))?;
        home.post_after(ms(20), || Handle::current().unwrap().stop())?;
        Ok(())
    }
    let (main, mut sim) = simulated();
    library(main.handler(|sim, _, number| sim.note(number)).detach())?;

    sim.run(&main);
    assert_eq!(sim.log(), ["10 42", "20 Stopped"]);
    Ok(())
}

#[test]
fn state_closures_and_messages_that_stay_on_the_thread_need_not_be_send() -> TestResult {
    let main = real::<Vec<Rc<u32>>>();
    let (one, two, three) = (Rc::new(1), Rc::new(2), Rc::new(3));
    let push = main.handler(|seen, _, number| seen.push(number)).detach();
    main.post(move |seen, _| seen.push(one))?;
    push.send(two)?;
    main.handle().post_local(When::NOW, move || _ = push.send(three))?;

    let mut seen = Vec::new();
    main.run_in(&mut seen, DEFAULT)?;
    assert_eq!(seen, [1, 2, 3].map(Rc::new));
    Ok(())
}

#[test]
fn a_local_post_is_refused_on_another_thread_even_one_with_a_loop() {
    let (main, _) = simulated();
    let handle = main.handle();
    let other = thread::spawn(move || {
        let _own = real::<()>();
        handle.post_local(When::NOW, || {}).unwrap_err().reason()
    });
    assert_eq!(other.join().unwrap(), Refusal::OtherThread);
}

#[test]
fn no_handle_keeps_the_loop_alive() -> TestResult {
    let (main, sim) = simulated();
    let in_callback = sim.token("callback");
    let sender = main.handler(move |_, _, _| _ = &in_callback).detach();
    sender.send(sim.token("message"))?;
    let _handles = (main.handle(), main.poster(), main.barrier(), sim.clock.clone());

    drop(main);
    let mut dropped = sim.log();
    dropped.sort();
    assert_eq!(dropped, ["0 callback dropped", "0 message dropped"]);
    Ok(())
}
