//! Unix signals. A handler belongs to the whole process, so each test has its own.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mainspring::{Error, RunLoop, UnixSignals};
use nix::libc::{SIGBUS, SIGHUP, SIGINT, SIGKILL, SIGSEGV, SIGSTOP, SIGTERM, SIGUSR1, SIGUSR2};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::unistd::Pid;
use signal_hook::low_level::raise;

use crate::support::*;

#[test]
fn a_signal_wakes_the_loop_whichever_thread_it_lands_on() -> TestResult {
    in_child_process(|| {
        let main = real::<Vec<i32>>();
        let _signals = main.unix_signals([SIGTERM, SIGUSR1], |seen, main, signal| {
            seen.push(signal);
            main.stop();
        })?;

        let mut seen = Vec::new();
        run_and_meanwhile(&main, &mut seen, || kill(Pid::this(), Signal::SIGTERM).unwrap())?;
        run_and_meanwhile(&main, &mut seen, || raise(SIGUSR1).unwrap())?;
        assert_eq!(seen, [SIGTERM, SIGUSR1]);
        Ok(())
    })
}

#[test]
fn signals_wait_for_a_run_in_their_mode_and_survive_a_panic() -> TestResult {
    in_child_process(|| {
        let (main, mut sim) = simulated();
        let signals = main.unix_signals([SIGUSR1, SIGUSR2], |sim, _, signal| {
            sim.note(Signal::try_from(signal).unwrap());
            blow_up();
        })?;
        let _signals = signals.with_modes([PRIVATE]);
        raise(SIGUSR1)?;
        raise(SIGUSR2)?;

        sim.run(&main);
        assert_blows_up(|| sim.run_in(&main, PRIVATE));
        assert_blows_up(|| sim.run_in(&main, PRIVATE));
        sim.run_in(&main, PRIVATE);
        assert_eq!(sim.log(), ["0 EndlessSleep", "0 SIGUSR1", "0 SIGUSR2", "0 EndlessSleep"]);
        Ok(())
    })
}

#[test]
fn a_signal_that_keeps_coming_starves_no_other() -> TestResult {
    in_child_process(|| {
        let main = real::<Vec<i32>>();
        let _signals = main.unix_signals([SIGUSR1, SIGUSR2], |seen, main, signal| {
            seen.push(signal);
            raise(SIGUSR1).unwrap();
            if seen.len() == 3 {
                main.quit();
            }
        })?;
        raise(SIGUSR1)?;
        raise(SIGUSR2)?;

        let mut seen = Vec::new();
        main.run(&mut seen)?;
        assert_eq!(seen, [SIGUSR1, SIGUSR2, SIGUSR1]);
        Ok(())
    })
}

#[test]
fn a_child_starts_with_the_signal_unblocked_and_deadly() -> TestResult {
    in_child_process(|| {
        let mask = SigSet::thread_get_mask().unwrap();
        let main = real::<()>();
        let _signals = main.unix_signals([SIGTERM], |_, _, _| {})?;
        // A child inherits this mask, unless whatever spawns it takes care to reset it.
        assert!(SigSet::thread_get_mask().unwrap().iter().eq(mask.iter()));

        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn()?;
        kill(Pid::from_raw(child.id().try_into().unwrap()), Signal::SIGTERM).unwrap();
        // This closes its input, so a child that survived ends too.
        assert_eq!(child.wait()?.signal(), Some(SIGTERM));
        Ok(())
    })
}

#[test]
fn an_earlier_handler_still_runs_and_a_dropped_guard_is_not_called() -> TestResult {
    in_child_process(|| {
        let caught = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(SIGUSR1, caught.clone())?;
        let (main, mut sim) = simulated();
        let _kept = main.unix_signals([SIGUSR1], |sim, _, _| sim.note("kept"))?;
        drop(main.unix_signals([SIGUSR1], |sim, _, _| sim.note("dropped"))?);
        raise(SIGUSR1)?;

        sim.run_in(&main, DEFAULT);
        assert_eq!(sim.log(), ["0 kept", "0 EndlessSleep"]);
        assert!(caught.load(Ordering::SeqCst));
        Ok(())
    })
}

#[test]
fn a_signal_that_cannot_be_caught_is_an_error() -> TestResult {
    in_child_process(|| {
        let (main, mut sim) = simulated();
        for number in [SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, 0, -1, 100, i32::MAX] {
            let error = main.unix_signals([number], |_, _, _| {}).unwrap_err();
            assert!(matches!(error, Error::UncatchableSignal(it) if it == number), "{error}");
        }

        sim.run_in(&main, DEFAULT);
        assert_eq!(sim.log(), ["0 Finished"]);
        Ok(())
    })
}

fn counting(main: &RunLoop<u32>, signal: i32) -> UnixSignals {
    main.unix_signals([signal], |count, _, _| *count += 1).unwrap()
}

/// Raises the signal, and returns how many callbacks that caused.
fn calls_after(main: &RunLoop<u32>, signal: i32) -> u32 {
    raise(signal).unwrap();
    let mut count = 0;
    main.run_in(&mut count, within(DEFAULT, 1)).unwrap();
    count
}

#[expect(unsafe_code)]
fn replace_action(signal: Signal, action: &SigAction) -> SigAction {
    // SAFETY: the tests install only what is async-signal-safe, or what was installed before.
    unsafe { sigaction(signal, action) }.unwrap()
}

fn plain(handler: SigHandler) -> SigAction {
    SigAction::new(handler, SaFlags::empty(), SigSet::empty())
}

/// Runs `test` in a child, which must then die of `signal`.
fn assert_fatal_after(signal: Signal, test: impl FnOnce(&RunLoop<u32>)) {
    if is_child() {
        replace_action(signal, &plain(SigHandler::SigDfl));
        test(&RunLoop::simulated().unwrap().0);
        println!("alive so far");
        return raise(signal as i32).unwrap();
    }
    let output = child_command().arg("--nocapture").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("alive so far"), "{output:?}");
    assert_eq!(output.status.signal(), Some(signal as i32));
}

#[test]
fn ctrl_c_ends_the_program_again_once_the_last_of_two_guards_is_dropped() {
    assert_fatal_after(Signal::SIGINT, |main| {
        let (first, second) = (counting(main, SIGINT), counting(main, SIGINT));
        assert_eq!(calls_after(main, SIGINT), 2);
        drop(first);
        assert_eq!(calls_after(main, SIGINT), 1);
        drop(second);
        for _ in 0..10 {
            let _again = counting(main, SIGINT);
            assert_eq!(calls_after(main, SIGINT), 1);
        }
    });
}

#[test]
fn a_handler_of_ours_that_is_put_back_after_its_guard_is_gone_swallows_nothing() {
    assert_fatal_after(Signal::SIGTERM, |main| {
        let guard = counting(main, SIGTERM);
        let ours = replace_action(Signal::SIGTERM, &plain(SigHandler::SigIgn));
        drop(guard);
        assert_eq!(calls_after(main, SIGTERM), 0);
        replace_action(Signal::SIGTERM, &ours);
    });
}

#[test]
fn guards_are_still_called_when_a_handler_between_them_puts_back_what_it_found() -> TestResult {
    extern "C" fn nothing(_: i32) {}
    in_child_process(|| {
        let (main, _clock) = RunLoop::simulated()?;
        let _first = counting(&main, SIGINT);
        let found = replace_action(Signal::SIGINT, &plain(SigHandler::Handler(nothing)));
        let _second = counting(&main, SIGINT);
        replace_action(Signal::SIGINT, &found);
        assert_eq!(calls_after(&main, SIGINT), 2);
        Ok(())
    })
}

#[test]
fn an_earlier_handler_keeps_the_mask_that_it_asked_for() -> TestResult {
    static WAS_BLOCKED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note_mask(_: i32) {
        let is_blocked = SigSet::thread_get_mask().is_ok_and(|it| it.contains(Signal::SIGUSR2));
        WAS_BLOCKED.store(is_blocked, Ordering::SeqCst);
    }
    in_child_process(|| {
        let (main, _clock) = RunLoop::simulated()?;
        let (handler, mask) = (SigHandler::Handler(note_mask), Signal::SIGUSR2.into());
        replace_action(Signal::SIGUSR1, &SigAction::new(handler, SaFlags::empty(), mask));
        let _guard = counting(&main, SIGUSR1);
        assert_eq!(calls_after(&main, SIGUSR1), 1);
        assert!(WAS_BLOCKED.load(Ordering::SeqCst));
        Ok(())
    })
}

#[test]
fn an_ignored_signal_is_ignored_again() -> TestResult {
    in_child_process(|| {
        let (main, _clock) = RunLoop::simulated()?;
        replace_action(Signal::SIGHUP, &plain(SigHandler::SigIgn));
        let guard = counting(&main, SIGHUP);
        assert_eq!(calls_after(&main, SIGHUP), 1);
        drop(guard);
        let restored = replace_action(Signal::SIGHUP, &plain(SigHandler::SigDfl));
        assert!(matches!(restored.handler(), SigHandler::SigIgn));
        Ok(())
    })
}

#[test]
fn tokio_keeps_its_signal_whether_it_registered_before_or_after() -> TestResult {
    use tokio::signal::unix::{SignalKind, signal};

    in_child_process(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (_entered, (main, _clock)) = (runtime.enter(), RunLoop::simulated()?);
        for (number, is_first) in [(SIGUSR1, true), (SIGUSR2, false)] {
            let register = || signal(SignalKind::from_raw(number)).unwrap();
            let (earlier, ours) = (is_first.then(register), counting(&main, number));
            let mut theirs = earlier.unwrap_or_else(register);
            let mut raise_for_both = || {
                let calls = calls_after(&main, number);
                runtime.block_on(tokio::time::timeout(PATIENCE, theirs.recv())).unwrap();
                calls
            };

            assert_eq!(raise_for_both(), 1);
            drop(ours);
            assert_eq!(raise_for_both(), 0);
            let again = counting(&main, number);
            assert_eq!(raise_for_both(), 1);
            drop(again);
            assert_eq!(raise_for_both(), 0);
        }
        Ok(())
    })
}
