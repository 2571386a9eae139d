//! Runs each example in its real host, presses its keys and reads what it prints.

#![cfg(target_os = "linux")]
#![cfg(any(feature = "tokio", feature = "glib", feature = "winit", feature = "looper"))]

mod checks;
mod example;
mod threads;
#[cfg(feature = "winit")]
#[path = "../../../../crates/mainspring-winit/tests/adapter/xvfb.rs"]
mod xvfb;

use std::process::Command;
use std::time::Duration;

use crate::example::Example;

/// How long anything may take before it counts as a hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// Makes a module with a test for each check, which it hands to the function `$host`.
macro_rules! check_host {
    ($host:ident) => {
        check_host!($host:
            a_post_from_another_thread_arrives,
            a_post_from_the_host_arrives,
            a_delayed_message_arrives_and_is_not_early,
            a_descriptor_is_served_until_it_is_drained,
            frames_arrive,
            a_flood_leaves_the_host_responsive,
            an_idle_program_does_not_wake
        );
    };
    ($host:ident: $($check:ident),+) => {
        mod $host {$(
            #[test]
            fn $check() {
                crate::$host(crate::checks::$check);
            }
        )+}
    };
}

#[cfg(feature = "tokio")]
check_host!(in_tokio);
#[cfg(feature = "glib")]
check_host!(in_glib);
#[cfg(feature = "winit")]
check_host!(in_winit);
#[cfg(feature = "looper")]
check_host!(in_looper);

#[cfg(feature = "tokio")]
fn in_tokio(check: fn(&mut Example)) {
    Example::run(&mut Command::new(env!("CARGO_BIN_EXE_in-tokio")), check);
}

#[cfg(feature = "glib")]
fn in_glib(check: fn(&mut Example)) {
    Example::run(&mut Command::new(env!("CARGO_BIN_EXE_in-glib")), check);
}

#[cfg(feature = "winit")]
fn in_winit(check: fn(&mut Example)) {
    let Some(xvfb) = xvfb::Xvfb::start() else { return };
    let mut command = Command::new(env!("CARGO_BIN_EXE_in-winit"));
    Example::run(command.env("DISPLAY", xvfb.display()), check);
}

#[cfg(feature = "looper")]
fn in_looper(check: fn(&mut Example)) {
    Example::run(&mut Command::new(env!("CARGO_BIN_EXE_in-looper")), check);
}

#[cfg(feature = "winit")]
#[test]
fn the_animation_draws_as_many_frames_as_it_is_told() {
    let Some(xvfb) = xvfb::Xvfb::start() else { return };
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_animation"));
    command.env("MAINSPRING_INSPECT_DIR", folder.path().join("sockets"));
    let output = command.env("DISPLAY", xvfb.display()).arg("40").output().unwrap();

    assert!(output.status.success(), "{output:?}");
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(said.lines().last().unwrap().starts_with("40 frames, "), "{said}");
}
