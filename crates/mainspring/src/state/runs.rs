//! The runs in progress, and the user code that the thread is in.

use std::cell::{Cell, RefCell};

use crate::base::{ItemKey, Mode, ModeId, Origin, replace_running_record};

/// What kind of user code the loop's thread is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    /// Code outside any run, a message, a timer, a source, a descriptor, a block or a frame.
    #[default]
    Work,
    /// An idle handler or an observer. It cannot make an idle pass owed, or the loop would spin.
    Passive,
    /// A task's poll. It may not run the loop, since it was not lent the state.
    Future,
    /// Code that stands for another thread, or that interrupts a query. It may not run the loop.
    NoRuns,
}

#[derive(Clone, Copy, Debug, Default)]
struct Callout {
    origin: Option<Origin>,
    role: Role,
}

#[derive(Clone, Copy)]
pub(crate) struct InnermostRun {
    pub(crate) mode: ModeId,
    pub(crate) name: Mode,
    pub(crate) origin: Origin,
    /// How many runs are in progress.
    pub(crate) depth: usize,
}

pub(crate) struct Runs {
    pub(crate) innermost: Cell<Option<InnermostRun>>,
    pub(crate) is_idle_pass_owed: Cell<bool>,
    callout: Cell<Callout>,
    /// Lists that steps have finished with, so that a pass allocates nothing.
    spare_lists: RefCell<Vec<Vec<ItemKey>>>,
}

impl Runs {
    pub(crate) fn new() -> Self {
        Self {
            innermost: Cell::new(None),
            is_idle_pass_owed: Cell::new(true),
            callout: Cell::default(),
            spare_lists: RefCell::default(),
        }
    }

    #[inline]
    pub(crate) fn depth(&self) -> usize {
        self.innermost.get().map_or(0, |run| run.depth)
    }

    #[inline]
    pub(crate) fn current_mode(&self) -> Option<Mode> {
        self.innermost.get().map(|run| run.name)
    }

    pub(crate) fn current_origin(&self) -> Option<Origin> {
        self.callout.get().origin
    }

    pub(crate) fn role(&self) -> Role {
        self.callout.get().role
    }

    /// Runs a callback, which [`Runs::current_origin`] meanwhile attributes to `origin`.
    #[inline]
    pub(crate) fn enter<R>(
        &self,
        origin: Option<Origin>,
        role: Role,
        code: impl FnOnce() -> R,
    ) -> R {
        let outer = self.callout.replace(Callout { origin, role });
        scopeguard::defer! { self.callout.set(outer) }
        code()
    }

    /// Runs user code at a point where the loop must not be run.
    pub(crate) fn without_runs<R>(&self, code: impl FnOnce() -> R) -> R {
        self.enter(self.current_origin(), Role::NoRuns, code)
    }

    /// Runs user code that stands for another thread.
    pub(crate) fn as_other_thread(&self, origin: Origin, code: impl FnOnce()) {
        let outer = replace_running_record(0);
        scopeguard::defer! { replace_running_record(outer); }
        self.enter(Some(origin), Role::NoRuns, code);
    }

    /// An empty list, to be given back with [`Runs::recycle_list`].
    #[inline]
    pub(crate) fn take_list(&self) -> Vec<ItemKey> {
        self.spare_lists.borrow_mut().pop().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn recycle_list(&self, mut list: Vec<ItemKey>) {
        list.clear();
        self.spare_lists.borrow_mut().push(list);
    }
}
