//! A bound on the time, at a fifth of the price of reading it.

/// The kernel's tick-driven clock, which is too rough to time anything with, but good enough to
/// tell that a deadline is still far away.
#[derive(Debug)]
pub(crate) struct CoarseClock {
    start: u64,
}

impl CoarseClock {
    /// The clock trails by one tick, at most 10 ms. If the processor that keeps time stalls,
    /// another takes over after five.
    const MAX_LAG_NANOS: u64 = 100_000_000;

    pub(crate) fn start() -> Self {
        Self { start: read().unwrap_or(0) }
    }

    /// No fewer nanoseconds than have passed since the start.
    pub(crate) fn nanos_at_most(&self) -> u64 {
        read().map_or(u64::MAX, |now| now.saturating_sub(self.start) + Self::MAX_LAG_NANOS)
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn read() -> Option<u64> {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::MonotonicCoarse);
    Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn read() -> Option<u64> {
    None
}
