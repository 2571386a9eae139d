//! Modes: named subsets of a loop's items.

use std::fmt;

/// A named set of items. A run serves one mode, and whatever is not in it waits.
///
/// Items start in the common modes, which at first are just [`Mode::DEFAULT`]. Any other mode is
/// private until [`RunLoop::add_common_mode`](crate::RunLoop::add_common_mode) makes it common.
/// Messages and idle handlers run in the common modes only. Modes with equal names are equal.
///
/// ```
/// # use mainspring::{Mode, RunLoop};
/// # use std::time::Duration;
/// const DIALOG: Mode = Mode::new("dialog");
///
/// let (main, _clock) = RunLoop::<Vec<&str>>::simulated()?;
/// main.post(|log, _| log.push("message"))?;
/// let _close = main.timer(Duration::from_secs(1), |log, _, _| log.push("timer")).with_modes([DIALOG]);
///
/// let mut log = Vec::new();
/// main.run_in(&mut log, DIALOG)?;
/// assert_eq!(log, ["timer"]);
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mode(&'static str);

impl Mode {
    /// The mode of [`RunLoop::run`](crate::RunLoop::run), named `default`. It is always common.
    pub const DEFAULT: Self = Self("default");

    /// The mode with this name.
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    /// The mode's name.
    pub const fn name(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

/// Where an item or a block goes: one mode, or all the common ones. A [`Mode`] converts into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Modes {
    /// Every common mode, those that become common later included.
    Common,
    /// This mode.
    Only(Mode),
}

impl From<Mode> for Modes {
    fn from(mode: Mode) -> Self {
        Self::Only(mode)
    }
}
