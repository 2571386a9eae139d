//! What the suite and its example share.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Uses this much processor time, however long the thread has to wait for it.
pub fn compute(span: Duration) {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let end = now() + span;
    while now() < end {
        (0..200).for_each(|step| _ = std::hint::black_box(step));
    }
}
