//! The state of each loop.

use std::time::Duration;

use mainspring_inspect::Inspector;

use crate::client::Tally;

/// The watchdogs' threshold.
pub const STALL: Duration = Duration::from_millis(2);

pub struct App {
    /// Whether the loop will last, and so owes a run to all that it accepts.
    pub is_long_lived: bool,
    pub tally: Tally,
    pub inspector: Option<Inspector<Self>>,
}
