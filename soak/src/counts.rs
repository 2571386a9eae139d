//! What the last line reports.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

macro_rules! counts {
    ($($name:ident $words:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Count { $($name,)* }

        const ALL: &[(Count, &str)] = &[$((Count::$name, $words),)*];
    };
}

counts! {
    Rounds "rounds",
    Accepted "messages accepted",
    Ran "run",
    Dropped "dropped",
    Refused "refused",
    Tasks "tasks",
    Offloads "offloads",
    Children "child processes",
    Callbacks "other callbacks",
    Scenes "scenes",
    Values "values freed",
    Calls "reflective calls",
    Redefinitions "redefinitions",
    Answers "inspector answers",
    Reports "watchdog reports",
    Panics "panics",
    Signals "signals",
    Shortages "descriptors refused",
    Exits "loops ended",
}

static COUNTS: [AtomicU64; ALL.len()] = [const { AtomicU64::new(0) }; ALL.len()];

impl Count {
    /// Adds one.
    pub fn note(self) {
        COUNTS[self as usize].fetch_add(1, Relaxed);
    }

    pub fn get(self) -> u64 {
        COUNTS[self as usize].load(Relaxed)
    }
}

/// A part that did nothing has proved nothing.
pub fn check_all_happened() {
    for (count, words) in ALL {
        assert!(count.get() > 0, "the count of `{words}` is zero");
    }
    assert_eq!(Count::Accepted.get(), Count::Ran.get() + Count::Dropped.get());
}

pub fn summary() -> String {
    let parts = ALL.iter().map(|(count, words)| format!("{} {words}", count.get()));
    parts.collect::<Vec<_>>().join(", ")
}
