//! `watch-overhead`: a saturated loop in a child process, with and without the watcher.

use std::env;
use std::hint::black_box;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mainspring_watch::Event;
use rustix::event::{Timespec, epoll};

const TURNS: u32 = 100_000;
/// About a microsecond of work in each turn.
const STEPS: u64 = 2_000;
/// What the watcher prints if it has found the loop.
const FOUND: &str = "found";

pub fn watched() -> Result<f64> {
    time_child("--watch-turns", FOUND)
}

pub fn unwatched() -> Result<f64> {
    time_child("--turns", "")
}

fn time_child(role: &str, expected: &str) -> Result<f64> {
    let output = Command::new(env::current_exe()?).arg(role).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && said == expected, "the child said {said:?}");
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

pub fn run_if_child() -> Option<ExitCode> {
    let outcome = match &*env::args().nth(1)? {
        "--turns" => turn(),
        "--watch-turns" => watch(),
        _ => return None,
    };
    Some(
        outcome
            .inspect_err(|error| eprintln!("{error}"))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS),
    )
}

/// As `mainspring watch` does.
fn watch() -> Result<()> {
    mainspring_watch::start_watcher(|mut watcher| {
        watcher.run(Duration::from_millis(50), &mut |event| match event {
            Event::Launch(launch) if !launch.is_open => _ = write!(io::stderr(), "{FOUND}"),
            Event::Missing(sentence) => _ = write!(io::stderr(), "{sentence}"),
            _ => {}
        });
    })?;
    Err(mainspring_watch::exec(Command::new(env::current_exe()?).arg("--turns")).into())
}

fn turn() -> Result<()> {
    let (set, start) = (epoll::create(epoll::CreateFlags::CLOEXEC)?, Instant::now());
    for _ in 0..TURNS {
        epoll::wait(&set, &mut [MaybeUninit::uninit()], Some(&Timespec::default()))?;
        (0..STEPS).for_each(|step| _ = black_box(step));
    }
    println!("{}", start.elapsed().as_secs_f64() * 1e3);
    Ok(())
}
