//! Where the loop's state is kept.

use std::cell::RefCell;

pub(crate) enum State<'a, S, A> {
    InApp(fn(&mut A) -> &mut S),
    Shared(&'a RefCell<S>),
}

impl<S, A> State<'_, S, A> {
    pub(crate) fn lend<R>(&self, app: &mut A, borrower: impl FnOnce(&mut S) -> R) -> R {
        match self {
            Self::InApp(state_of) => borrower(state_of(app)),
            Self::Shared(state) => borrower(
                &mut state.try_borrow_mut().expect("the app keeps no borrow between its events"),
            ),
        }
    }
}
