//! Replays traces recorded from Apple's `CFRunLoop`.
//!
//! `conformance/runloop/FORMAT.md` describes them. Set `MAINSPRING_CASES=FILE` to replay others.

#[path = "../conformance/mod.rs"]
mod conformance;
mod item;
mod replay;
mod scenario;
#[path = "../support/stream.rs"]
mod stream;

use conformance::Recording;
use scenario::Scenario;

impl Recording for Scenario {
    fn name(&self) -> &str {
        &self.name
    }

    fn trace(&self) -> &[String] {
        &self.trace
    }

    fn replay(&self) -> Vec<String> {
        replay::replay(self)
    }
}

#[test]
fn the_loop_writes_the_traces_that_core_foundation_wrote() {
    conformance::replay_all::<Scenario>("runloop");
}
