//! A dump's part about the pool. It comes from the recording, so a stuck loop has it too.

use std::collections::BTreeMap;

use mainspring::record::{OffloadState, Recording, WaitingSender};

use crate::names::Origin;
use crate::protocol::{Offloads, Sender, millis_between};

pub(super) fn unfinished(recording: &Recording) -> Vec<Offloads> {
    let mut groups = BTreeMap::new();
    for offload in recording.offloads().iter().filter(|it| it.state() != OffloadState::Ended) {
        let key = (offload.state(), !offload.is_urgent(), offload.origin());
        let group = groups.entry(key).or_insert_with(|| Offloads {
            state: offload.state().name().to_owned(),
            urgent: offload.is_urgent(),
            origin: Origin(offload.origin()).to_string(),
            count: 0,
            age_ms: 0.0,
        });
        let age_ms =
            millis_between(offload.start().unwrap_or(offload.queued_at()), recording.time());
        (group.count, group.age_ms) = (group.count + 1, group.age_ms.max(age_ms));
    }
    groups.into_values().collect()
}

pub(super) fn senders(recording: &Recording) -> Vec<Sender> {
    let sender = |sender: &WaitingSender| Sender {
        thread: sender.thread(),
        origin: Origin(sender.origin()).to_string(),
        age_ms: millis_between(sender.since(), recording.time()),
    };
    recording.waiting_senders().iter().map(sender).collect()
}
