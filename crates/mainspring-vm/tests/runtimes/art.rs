//! Debian's libart of Android 11, which cannot boot.
//!
//! `cargo xtask art` tests a booted runtime. Here is only what that cannot show: the order of the
//! daemon's queue, transitions and the JIT, the slots themselves, a fork and a zygote.

use std::os::unix::process::CommandExt;
use std::ptr::fn_addr_eq;
use std::thread;
use std::time::{Duration, Instant};

use mainspring_vm::{Error, Options, Task, examine, install};

use crate::libart::{self, Daemon, ran, run_here, run_slot};
use crate::support::{endless_scene, is_own_process, patient, wait_until};

/// In the test's own process, the daemon of a libart whose tasks only record that they ran.
fn recording_daemon() -> Option<Daemon> {
    is_own_process(|_| libart::path().map(drop)).then(|| {
        libart::load_libart();
        libart::record_instead_of_running();
        Daemon::start()
    })
}

#[track_caller]
fn await_hold(task: Task) {
    wait_until(|| task.gate().held().waiting() == 1);
}

#[test]
fn by_default_only_collection_and_trim_wait() {
    let Some(daemon) = recording_daemon() else { return };
    let installation = install(&patient()).unwrap();
    assert_eq!(installation.tasks(), [Task::Collection, Task::Trim]);
    let scene = endless_scene();
    run_here(Task::Compilation);
    daemon.add(Task::Transition);
    daemon.add(Task::Trim);
    await_hold(Task::Trim);
    assert_eq!(ran(), [Task::Compilation, Task::Transition]);
    drop(scene);
    wait_until(|| ran().contains(&Task::Trim));
}

#[test]
fn transitions_and_the_jit_wait_on_request() {
    let Some(daemon) = recording_daemon() else { return };
    install(&patient().also_hold(Task::Transition).also_hold(Task::Compilation)).unwrap().detach();
    let scene = endless_scene();
    daemon.add(Task::Transition);
    thread::spawn(|| run_here(Task::Compilation));
    await_hold(Task::Transition);
    await_hold(Task::Compilation);
    assert_eq!(ran(), []);
    drop(scene);
    wait_until(|| ran().len() == 2);
}

#[test]
fn tasks_in_one_queue_share_the_limit() {
    let Some(daemon) = recording_daemon() else { return };
    let limit = Duration::from_millis(300);
    let _installation = install(&Options::new().hold_limit(limit)).unwrap();
    let (_scene, start) = (endless_scene(), Instant::now());
    daemon.add(Task::Trim);
    daemon.add(Task::Collection);
    wait_until(|| ran().len() == 2);
    assert!(start.elapsed() >= limit);
    assert_eq!(Task::Collection.gate().held().count(), 0);
}

#[test]
fn one_installation_at_a_time_has_the_slot_and_gives_it_back() {
    let Some(_daemon) = recording_daemon() else { return };
    let before = run_slot(Task::Collection);
    let installation = install(&patient()).unwrap();
    assert!(matches!(install(&patient()), Err(Error::AlreadyInstalled)));
    assert!(!fn_addr_eq(run_slot(Task::Collection), before));
    drop(installation);
    assert!(fn_addr_eq(run_slot(Task::Collection), before));
}

#[test]
fn a_forked_child_is_not_held() {
    let Some(_daemon) = recording_daemon() else { return };
    let (_installation, _scene) = (install(&patient()).unwrap(), endless_scene());
    let mut status = -1;
    // SAFETY: the child takes only a lock that no other thread has, and glibc's malloc survives a fork.
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(60);
                run_here(Task::Collection);
                libc::_exit(i32::from(ran() != [Task::Collection]));
            }
            child => libc::waitpid(child, &raw mut status, 0),
        };
    }
    assert_eq!(status, 0);
}

#[test]
fn a_zygote_is_declined() {
    if is_own_process(|child| libart::path().map(|_| _ = child.arg0("com.example.app_zygote"))) {
        libart::load_libart();
        assert!(matches!(install(&patient()), Err(Error::Zygote)));
    }
}

#[test]
fn examining_finds_every_task() {
    let Some(path) = libart::path() else { return };
    let text = examine(path).unwrap().to_string();
    let lines: Vec<_> = text.lines().collect();
    assert!(lines[0].starts_with("ART, "), "{text}");
    let rest = [
        "  collection   can be held",
        "  trim         can be held",
        "  transition   can be held on request",
        "  compilation  can be held on request",
        "The collector can be held.",
    ];
    assert_eq!(lines[1..], rest);
}
