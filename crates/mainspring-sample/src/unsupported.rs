//! The sampler of a build that has none.

use std::convert::Infallible;
use std::io::{self, ErrorKind};

use crate::{Observations, ThreadDump};

/// Stands for the sampler, which needs the feature `stacks`, and Linux on x86-64 or aarch64.
#[derive(Debug)]
pub struct Sampler(Infallible);

#[allow(missing_docs, reason = "they cannot be called")]
impl Sampler {
    pub fn of_this_thread() -> io::Result<Self> {
        Err(io::Error::new(ErrorKind::Unsupported, "it needs Linux on x86-64 or aarch64"))
    }

    pub fn block_signals() {}

    pub fn sample(&mut self, _: &mut Observations) {
        match self.0 {}
    }

    pub fn rest(&mut self, _: &mut Observations) -> bool {
        match self.0 {}
    }

    pub fn dump_threads(&mut self) -> Vec<ThreadDump> {
        match self.0 {}
    }
}
