//! What a thread is blocked on.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What a thread is blocked on. It displays as the words that follow "blocked", such as
/// `opening preview.fifo` or `on a lock, probably held by thread indexer`.
#[derive(Clone, Debug)]
pub struct Wait(Arc<Mutex<Words>>);

/// They may still change after the wait's first samples have been handed out.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Words {
    action: String,
    /// A path, an address or a program, which a user may want to keep private.
    target: Option<String>,
    /// Who ended the wait, which is guessed afterwards.
    remark: Option<String>,
}

impl Wait {
    /// A wait that displays as `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self::on(text, None)
    }

    pub(crate) fn on(action: impl Into<String>, target: Option<String>) -> Self {
        Self(Arc::new(Words { action: action.into(), target, remark: None }.into()))
    }

    /// Adds words at the end, to all clones. Only the first call counts.
    pub fn add_remark(&self, remark: String) {
        self.lock().remark.get_or_insert(remark);
    }

    /// Gives all clones the words of a later look at the same wait.
    pub(crate) fn revise(&self, later: &Self) {
        let words = later.words();
        *self.lock() = words;
    }

    pub(crate) fn redacted(&self) -> Self {
        let mut words = self.words();
        words.target = words.target.map(|_| "[redacted]".to_owned());
        Self(Arc::new(words.into()))
    }

    fn lock(&self) -> MutexGuard<'_, Words> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn words(&self) -> Words {
        self.lock().clone()
    }
}

impl PartialEq for Wait {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.words() == other.words()
    }
}

impl Eq for Wait {}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Words { action, target, remark } = self.words();
        f.write_str(&action)?;
        target.iter().try_for_each(|target| write!(f, " {target}"))?;
        remark.iter().try_for_each(|remark| write!(f, ", {remark}"))
    }
}
