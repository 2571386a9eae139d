//! What a thread is blocked on.

use std::fmt;
use std::sync::{Arc, OnceLock};

/// What a thread is blocked on. It displays as the words that follow "blocked", such as
/// `opening preview.fifo` or `on a lock, probably held by thread indexer`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait(Arc<Inner>);

#[derive(Debug, PartialEq, Eq)]
struct Inner {
    action: String,
    /// A path, an address or a program, which a user may want to keep private.
    target: Option<String>,
    /// Who ended the wait is guessed afterwards, when its samples have been handed out.
    remark: OnceLock<String>,
}

impl Wait {
    /// A wait that displays as `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self::on(text, None)
    }

    pub(crate) fn on(action: impl Into<String>, target: Option<String>) -> Self {
        Self(Arc::new(Inner { action: action.into(), target, remark: OnceLock::new() }))
    }

    /// Adds words at the end, to all clones. Only the first call counts.
    pub fn add_remark(&self, remark: String) {
        _ = self.0.remark.set(remark);
    }

    pub(crate) fn redacted(&self) -> Self {
        let Inner { action, target, remark } = &*self.0;
        let target = target.as_ref().map(|_| "[redacted]".to_owned());
        Self(Arc::new(Inner { action: action.clone(), target, remark: remark.clone() }))
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Inner { action, target, remark } = &*self.0;
        f.write_str(action)?;
        target.iter().try_for_each(|target| write!(f, " {target}"))?;
        remark.get().iter().try_for_each(|remark| write!(f, ", {remark}"))
    }
}
