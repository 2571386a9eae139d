//! The messages of the inspector's socket. `docs/formats.md` describes each field.
//!
//! An origin is `file:line`, and a kind is the name of a [`mainspring::record::Kind`].
//!
//! The command talks to programs of every release, so a new field needs `#[serde(default)]`.

#![allow(missing_docs, reason = "not public API; the manual defines the protocol")]

use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::analysis::frames::Frame;
use crate::format::StackFrame;

/// The environment variable that names the folder of sockets.
pub const FOLDER_VARIABLE: &str = "MAINSPRING_INSPECT_DIR";
/// Adding a question or a field does not change it.
pub(crate) const VERSION: u64 = 1;
/// The most bytes in a request, with its line feed.
pub(crate) const REQUEST_LIMIT: usize = 64 << 10;
/// The most bytes in one line of a reply.
pub(crate) const REPLY_LIMIT: usize = 16 << 20;
/// The longest that a request may have the server wait for a loop.
pub const MAX_TIMEOUT_MS: u64 = 600_000;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    pub version: u64,
    #[serde(flatten)]
    pub question: Question,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
pub(crate) enum Question {
    Program,
    Dump {
        timeout_ms: u64,
    },
    Activity {
        window_ms: u64,
    },
    Trace {
        #[serde(default)]
        redact: bool,
    },
    Objects,
    Call {
        object: String,
        method: String,
        args: Value,
        timeout_ms: u64,
    },
}

/// A line of a reply. A trace's events come before its `Ok`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reply<T, E = ()> {
    Event(E),
    Ok(T),
    Error(Failure),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    BadRequest,
    Version,
    Forbidden,
    Busy,
    Refused,
    Cancelled,
    Failed,
    Panicked,
    Running,
    TooLarge,
    /// No server sends it. The client says it of a program that gave no reply.
    NoAnswer,
    /// One of a later release.
    #[serde(untagged)]
    Other(String),
}

impl Failure {
    pub(crate) fn new(kind: FailureKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    pub pid: u32,
    pub name: String,
    pub loops: Vec<Loop<()>>,
}

/// What is said of each loop.
#[derive(Debug, Serialize, Deserialize)]
pub struct Loop<T> {
    pub thread: u32,
    pub name: String,
    /// When the question came.
    pub asleep: bool,
    /// Whether it is known to be waiting for a host's next turn.
    pub between_turns: bool,
    /// The runs and callbacks in progress, outermost first.
    pub running: Vec<Running>,
    /// What the question adds.
    #[serde(flatten)]
    pub details: T,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Running {
    pub kind: String,
    pub origin: String,
    pub mode: String,
    pub age_ms: f64,
    #[serde(default)]
    pub label: Option<String>,
    #[serde(default)]
    pub via: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Dump {
    pub mode: Option<String>,
    pub barrier: Option<Barrier>,
    pub scenes: Vec<Scene>,
    pub holds: Vec<Hold>,
    /// None if the loop did not answer in time.
    pub pending: Option<Vec<Pending>>,
    pub unlisted: usize,
    /// Of a loop that did not answer: why its callback takes so long, as a sentence.
    #[serde(default)]
    pub cause: Option<String>,
    /// Of such a loop: the threads of the process, its own first.
    #[serde(default)]
    pub threads: Vec<Thread>,
    #[serde(default)]
    pub offloads: Vec<Offloads>,
    #[serde(default)]
    pub unlisted_offloads: usize,
    /// The threads that wait for room in a stream or a handler.
    #[serde(default)]
    pub senders: Vec<Sender>,
}

/// The offloads of one line that are in one state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Offloads {
    pub state: String,
    pub urgent: bool,
    pub origin: String,
    pub count: usize,
    /// Since the oldest began, or was queued if it has not.
    pub age_ms: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Sender {
    pub thread: u32,
    pub origin: String,
    pub age_ms: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Thread {
    pub thread: u32,
    pub name: String,
    /// None if it is running.
    pub blocked_on: Option<String>,
    /// Innermost first.
    pub frames: Vec<StackFrame>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Barrier {
    pub origin: String,
    pub age_ms: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Scene {
    pub name: String,
    pub origin: String,
    pub age_ms: f64,
    pub left_ms: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hold {
    pub kind: String,
    pub origin: String,
    pub age_ms: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pending {
    pub kind: String,
    pub origin: String,
    pub count: usize,
    /// Negative if it is overdue.
    pub due_in_ms: Option<f64>,
    pub modes: Vec<String>,
    pub reason: Reason,
    pub held_by: Option<String>,
    #[serde(default)]
    pub label: Option<String>,
    #[serde(default)]
    pub via: Option<String>,
}

/// Why pending work waits.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Barrier,
    Mode,
    Scene,
    Busy,
    NotDue,
    /// One of a later release.
    #[serde(untagged)]
    Other(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Activity {
    /// Less than was asked for, if the ring does not reach back that far.
    pub window_ms: f64,
    pub busy_ms: f64,
    pub scenes: Vec<Scene>,
    pub frames: Vec<Frame>,
    /// Costliest first.
    pub lines: Vec<Cost>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Cost {
    pub kind: String,
    pub origin: String,
    pub calls: u64,
    pub self_ms: f64,
    pub longest_ms: f64,
    /// The longest that a call waited in the queue.
    #[serde(default)]
    pub waited_ms: f64,
    #[serde(default)]
    pub label: Option<String>,
    #[serde(default)]
    pub via: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TraceSummary {
    pub events: u64,
    pub records: usize,
    pub lost: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Object {
    pub name: String,
    pub class: String,
    pub doc: String,
    pub thread: u32,
    pub methods: Vec<Method>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Method {
    pub name: String,
    pub doc: String,
    pub params: Vec<Param>,
    pub returns: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    /// Whether it takes a JSON string, whatever that looks like.
    pub text: bool,
}

/// The protocol's unit of time: to the microsecond, and negative if `to` is the earlier.
pub(crate) fn millis_between(from: Instant, to: Instant) -> f64 {
    ((to - from).as_micros() as f64 - (from - to).as_micros() as f64) / 1e3
}
