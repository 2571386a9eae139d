//! The parts of a loop's state, each with one owner. None of them knows the engine.

mod blocks;
mod host;
mod item;
mod jobs;
mod mode_index;
mod monitor;
mod poller;
mod registry;
mod runs;
mod sinks;
mod tasks;
mod waiters;

pub(crate) use blocks::Block;
pub(crate) use host::{Host, WakeThread};
pub(crate) use item::{
    Cadence, Callback, DescriptorState, FrameState, FrameTiming, Item, ItemKind, JobState,
    ModeHooks, ObserverState, Slack, SliceTiming, SourceState, TimerState, WatchState,
};
pub(crate) use jobs::Jobs;
pub(crate) use mode_index::ModeIndex;
pub(crate) use monitor::{Monitor, Schedule};
pub(crate) use poller::Poller;
pub(crate) use registry::Registry;
pub(crate) use runs::{InnermostRun, Role, Runs};
pub(crate) use sinks::RecordSink;
pub(crate) use tasks::{LocalFuture, Spawned, TaskWaker, Tasks, WakerState};
pub(crate) use waiters::Waiters;
