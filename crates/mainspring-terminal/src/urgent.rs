//! A callback that goes ahead of any backlog, and also works in private modes.
//!
//! The loop has no such item. An urgent message overtakes everything, but only in the common modes.
//! A source can be in any mode, but takes turns with the results of offloads. So this is both.

use mainspring::{Handler, Mode, RunLoop, Sender, Signal, Source, When};

pub(crate) struct UrgentSource {
    waker: Waker,
    source: Source,
    _handler: Handler<()>,
}

/// Has an [`UrgentSource`] called, from any thread.
#[derive(Clone)]
pub(crate) struct Waker(Sender<()>, Signal);

impl UrgentSource {
    /// `callback` may be called more often than it was asked for.
    #[track_caller]
    pub(crate) fn new<S: 'static>(
        main: &RunLoop<S>,
        callback: impl Fn(&mut S, &RunLoop<S>) + Clone + 'static,
    ) -> Self {
        let (signal, on_signal) = (Signal::new(), callback.clone());
        // It is in the default mode only to be lowered, or a dump would list it as overdue.
        let source = main.source(&signal, move |state, main, _| {
            if main.current_mode() != Some(Mode::DEFAULT) {
                on_signal(state, main);
            }
        });
        let handler = main.handler(move |state, main, ()| callback(state, main));
        let waker = Waker(handler.sender(), signal);
        Self { waker, source, _handler: handler }
    }

    pub(crate) fn waker(&self) -> &Waker {
        &self.waker
    }

    pub(crate) fn add_mode(&self, mode: Mode) {
        self.source.add_mode(mode);
    }
}

impl Waker {
    pub(crate) fn wake(&self) {
        // It is refused only when the loop is quitting.
        _ = self.0.send_latest(When::NOW.urgent(), ());
        self.1.raise();
    }
}
