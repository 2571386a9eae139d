//! An incident's causes, as fields of its JSON.

use std::time::Duration;

use mainspring_sample::{Causes, Split};
use serde::{Serialize, Serializer};

use super::timeline::{Nanos, millis};
use crate::format::StackFrame;

#[derive(Serialize)]
struct Fields<'a> {
    cause: Option<String>,
    running_ms: Option<f64>,
    waiting_for_core_ms: Option<f64>,
    blocked_ms: Option<f64>,
    minor_faults: Option<u64>,
    major_faults: Option<u64>,
    blocked_on: Option<&'a str>,
    core_users: Vec<CoreUser<'a>>,
    stacks: Vec<Stack>,
}

#[derive(Serialize)]
struct CoreUser<'a> {
    name: &'a str,
    cores: f64,
}

#[derive(Serialize)]
struct Stack {
    samples: u64,
    frames: Vec<StackFrame>,
}

pub(super) fn serialize<S: Serializer>(causes: &Causes, serializer: S) -> Result<S::Ok, S::Error> {
    let time =
        |part: fn(Split) -> Duration| causes.split.map(|it| millis(part(it).as_nanos() as Nanos));
    let users = causes.core_users.iter();
    let stacks = causes.stacks.iter().map(|(stack, samples)| Stack {
        samples: *samples,
        frames: stack.frames().iter().map(|frame| (&**frame).into()).collect(),
    });
    let fields = Fields {
        cause: Some(causes.to_string()).filter(|sentence| !sentence.is_empty()),
        running_ms: time(|it| it.running),
        waiting_for_core_ms: time(|it| it.waiting_for_core),
        blocked_ms: time(|it| it.blocked),
        minor_faults: causes.split.map(|it| it.minor_faults),
        major_faults: causes.split.map(|it| it.major_faults),
        blocked_on: causes.blocked_on.as_deref(),
        core_users: users
            .map(|(name, cores)| CoreUser { name, cores: (cores * 100.0).round() / 100.0 })
            .collect(),
        stacks: stacks.collect(),
    };
    fields.serialize(serializer)
}
