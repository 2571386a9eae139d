//! The sampler, on real threads. Each stall lasts until the sampler has seen enough of it.

#![cfg(all(
    feature = "stacks",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod frames;
mod names;
mod signals;
mod waits;

use std::hint::black_box;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use mainspring_sample::{Causes, Meter, Observations, Sampler, TICK, Usage};

const ENOUGH: u32 = 12;

/// Samples `stall` on a thread of its own until `is_enough`, and then calls `release`.
fn observe(
    stall: impl FnOnce() + Send,
    is_enough: impl Fn(&Observations) -> bool,
    release: impl FnOnce(),
) -> Causes {
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        let stalled = scope.spawn(move || {
            sender.send(Sampler::of_this_thread().unwrap()).unwrap();
            let meter = Meter::of_this_thread().unwrap();
            let before = meter.read_own().unwrap();
            stall();
            Usage::between(&before, &meter.read_own().unwrap())
        });
        let (mut sampler, mut seen) = (receiver.recv().unwrap(), Observations::default());
        let deadline = Instant::now() + Duration::from_secs(600);
        while !is_enough(&seen) && Instant::now() < deadline {
            thread::sleep(TICK);
            sampler.sample(&mut seen);
        }
        release();
        seen.usage.push(stalled.join().unwrap());
        sampler.rest(&mut seen);
        assert!(is_enough(&seen), "{seen:#?}");
        seen.causes(seen.usage[0].time.clone())
    })
}

fn blocked(stall: impl FnOnce() + Send, release: impl FnOnce()) -> Causes {
    observe(stall, |seen| seen.samples.iter().any(|it| it.count >= ENOUGH), release)
}

fn running(seen: &Observations) -> usize {
    seen.samples.iter().filter(|sample| sample.wait.is_none()).count()
}

fn functions(causes: &Causes) -> Vec<&str> {
    causes.stacks[0].0.frames().iter().map(|frame| &*frame.function).collect()
}

#[inline(always)]
fn inlined_spin(is_over: &AtomicBool) {
    while !black_box(is_over).load(SeqCst) {}
}

#[inline(never)]
fn descend(depth: u32, is_over: &AtomicBool) {
    if depth == 0 {
        inlined_spin(is_over)
    } else {
        descend(black_box(depth - 1), is_over)
    }
    black_box(depth);
}

/// Whether this is the test's own process. If not, it has run the test in one.
fn is_alone() -> bool {
    if std::env::var_os("MAINSPRING_TEST_CHILD").is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]).env("MAINSPRING_TEST_CHILD", "1");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    false
}
