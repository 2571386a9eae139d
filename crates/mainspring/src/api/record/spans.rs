//! A span of the `tracing` crate around each callback.

use std::cell::RefCell;
use std::rc::Rc;

use super::hook::Hook;
use crate::api::run_loop::RunLoop;
use crate::ring::Record;

impl<S: 'static> RunLoop<S> {
    /// Runs each callback inside a `tracing` span, at the debug level, with the target `mainspring`
    /// and the name `callback`. Its fields are `kind`, `origin`, `mode` and, if the callback had a
    /// time at which it was due, `lateness_us`.
    pub fn tracing_spans(&self) -> Hook {
        let entered = Rc::new(RefCell::new(Vec::new()));
        let still_entered = entered.clone();
        self.hook(
            move |record| {
                let span = span_of(record).entered();
                entered.borrow_mut().push((record.id(), span));
            },
            move |record| {
                let span = still_entered.borrow_mut().pop_if(|(id, _)| *id == record.id());
                drop(span);
            },
        )
    }
}

fn span_of(record: &Record) -> tracing::Span {
    tracing::debug_span!(
        target: "mainspring",
        "callback",
        kind = record.kind().name(),
        origin = %record.origin(),
        mode = record.mode().name(),
        lateness_us = record.lateness().map(|lateness| lateness.as_micros() as u64),
    )
}
