//! What scenes and the gate promise, through the public API.

#![cfg(not(mainspring_loom))]

mod budget;
mod clock;
mod counters;
mod events;
mod holds;
mod scenes;
mod support;
mod threads;
mod wakers;
