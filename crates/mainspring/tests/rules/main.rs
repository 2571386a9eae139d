//! A test for each sentence of the loop's rules and of its API's promises, on the simulated clock
//! wherever that can do the job.

#[path = "../support/mod.rs"]
mod support;

mod rule_1_modes;
mod rule_2_batch;
mod rule_3_idle;
mod rule_4_sleep;
mod rule_5_ready;
mod rule_6_ending;
mod rule_7_frames;
mod rule_8_panics;
mod rule_9_on_time;

mod barriers;
mod capacity;
mod descriptors;
mod failing;
mod floods;
mod handles;
mod large_quits;
mod latest;
mod loop_thread;
mod messages;
mod nesting;
mod observers;
mod origins;
mod ownership;
mod runs;
mod simulated_time;
mod sources;
mod timers;
mod urgent;
