//! Bad input gets an error or a harmless result.

use std::rc::Rc;
use std::time::Duration;

use mainspring::{
    Error, Hz, Interest, LoopThread, MAX_NESTED_RUNS, Refusal, RunLoop, Signal, When,
};

use crate::support::*;

#[test]
fn a_zero_interval_is_an_error() {
    let (main, mut sim) = simulated();
    let refused = main.repeating_timer(Duration::ZERO, |sim, _, _| sim.note("tick"));
    assert!(matches!(refused, Err(Error::ZeroInterval)));

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 Finished"]);
}

#[test]
fn a_rate_of_zero_is_an_error() {
    let (main, _) = simulated();
    assert!(matches!(main.frames(Hz(0), |_, _, _| {}), Err(Error::ZeroRate)));
}

#[cfg(unix)]
#[test]
fn a_regular_file_or_a_folder_is_refused_and_given_back_open() -> TestResult {
    let (main, mut sim) = simulated();
    let program = std::env::current_exe()?;
    for path in [&program, program.parent().unwrap()] {
        let error = main.readable(std::fs::File::open(path)?, |_, _, _| {}).unwrap_err();
        assert!(matches!(error.reason(), Error::NotPollable), "{error}");
        let error = main.writable(error.into_inner(), |_, _, _| {}).unwrap_err();
        assert!(matches!(error.reason(), Error::NotPollable), "{error}");
        error.into_inner().metadata()?;
    }

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 Finished"]);
    Ok(())
}

#[test]
fn a_descriptor_given_twice_is_refused_and_its_first_registration_goes_on() -> TestResult {
    let (main, mut sim) = simulated();
    let (socket, _peer) = socket_pair("x");
    let socket = Rc::new(socket);
    let first = main.readable(socket.clone(), |sim, _, ready| sim.note(read_byte(ready.io())))?;

    for interest in [Interest::None, Interest::Readable] {
        first.set_interest(interest)?;
        let error = main.writable(socket.clone(), |sim, _, _| sim.note("second")).unwrap_err();
        assert!(matches!(error.reason(), Error::DescriptorInUse), "{error}");
    }
    sim.run(&main);
    assert_eq!(sim.log(), ["0 x", "0 EndlessSleep"]);
    Ok(())
}

#[test]
fn a_cancelled_duplicate_of_a_descriptor_is_not_reported_again() -> TestResult {
    let (main, mut sim) = simulated();
    let (socket, _peer) = socket_pair("x");
    let duplicate = main.writable(socket.try_clone()?, |sim, _, _| sim.note("duplicate"))?;
    let _input = main.readable(socket, |sim, _, ready| sim.note(read_byte(ready.io())))?;

    drop(duplicate);
    sim.run(&main);
    assert_eq!(sim.log(), ["0 x", "0 EndlessSleep"]);
    Ok(())
}

#[test]
fn handles_whose_loop_is_gone_refuse_and_leave_the_threads_next_loop_alone() -> TestResult {
    let (gone, _) = simulated();
    let (handle, poster) = (gone.handle(), gone.poster());
    let sender = gone.handler(|_, _, _: u32| {}).detach();
    let ticket = sender.send(1)?;
    drop(gone);
    let (main, mut sim) = simulated();
    main.post_after(ms(10), note("message"))?;

    let reasons = [
        handle.post(|| {}).unwrap_err().reason(),
        handle.post_local(When::NOW, || {}).unwrap_err().reason(),
        poster.post_after(ms(1), note("stray")).unwrap_err().reason(),
        poster.perform(DEFAULT, note("stray")).unwrap_err().reason(),
        sender.send(2).unwrap_err().reason(),
        sender.send_latest(When::NOW, 3).unwrap_err().reason(),
        sender.send_blocking(When::NOW, 4).unwrap_err().reason(),
    ];
    assert_eq!(reasons, [Refusal::LoopGone; 7]);
    sim.at(5, move |_, _| {
        assert!(!handle.cancel(ticket) && !handle.is_waiting());
        sender.remove_later(|_| true);
        handle.wake();
        handle.stop();
        handle.quit();
        handle.quit_safely();
    });

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["10 message", "10 Finished"]);
    Ok(())
}

#[test]
fn guards_whose_loop_is_gone_do_nothing() -> TestResult {
    let (main, sim) = simulated();
    let signal = Signal::new();
    let source = main.source(&signal, |_, _, _| {});
    let timer = main.timer(HOUR, |_, _, _| {});
    let frames = main.frames(Hz(60), |_, _, _| {})?;
    let descriptor = main.readable(socket_pair("").0, |_, _, _| {})?;
    let handler = main.handler(|_, _, ()| {});
    handler.send(())?;
    let barrier = main.barrier();
    drop(main);

    signal.raise();
    frames.request();
    timer.set_date(sim.instant(1));
    timer.add_mode(PRIVATE);
    descriptor.set_interest(Interest::Both)?;
    assert!(!source.is_active() && !frames.cancel() && !barrier.remove());
    assert_eq!((timer.date(), timer.is_in_mode(PRIVATE)), (None, false));
    assert_eq!((handler.has(|()| true), handler.remove(|()| true)), (false, 0));
    Ok(())
}

#[test]
fn a_run_nested_past_the_limit_is_an_error_and_the_outer_runs_go_on() -> TestResult {
    fn nest(sim: &mut Sim, main: &RunLoop<Sim>) {
        main.post(nest).unwrap();
        sim.run(main);
        main.quit();
    }
    let (main, mut sim) = simulated();
    main.post(nest)?;

    sim.run(&main);
    let log = sim.log();
    assert_eq!(log[0], "0 NestedTooDeep");
    assert_eq!(log[1..], ["0 Quit"; MAX_NESTED_RUNS]);
    Ok(())
}

#[test]
fn a_run_inside_a_predicate_is_an_error() -> TestResult {
    let (main, mut sim) = simulated();
    let handler = main.handler(|sim, _, ()| sim.note("handled"));
    handler.send(())?;

    handler.remove(|()| {
        sim.run(&main);
        false
    });
    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 RunNotAllowed", "0 handled", "0 Finished"]);
    Ok(())
}

#[test]
fn a_thread_name_with_a_nul_is_an_error() {
    assert!(matches!(LoopThread::spawn("a\0b", |_| Ok(((), ()))), Err(Error::Io(_))));
}
