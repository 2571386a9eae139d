//! Offloads on the simulated and the real pool, and child processes.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod children;
#[cfg(target_os = "linux")]
mod cores;
mod either;
mod simulated;
mod threads;
