//! Keeps programs from seeing the moments that the rules leave to the loop.
//!
//! Some requests are completed by the loop, at any time up to its next dispatch or query. The model
//! completes them at once, so a request whose answer would tell when is made after a query.

use std::cell::Cell;

use super::Loop;
use crate::program::{Kind, Program, Request};

#[derive(Clone, Copy, PartialEq)]
pub enum Thread {
    Own,
    Other,
}

/// What the loop may not have caught up with.
#[derive(Clone, Copy, Default)]
struct Behind {
    /// A predicate, whose messages still hold their tickets.
    predicate: bool,
    /// A removed message, which takes up room in its handler until it is dropped.
    room: bool,
    /// A quit, whose messages another thread can still cancel.
    quit: bool,
}

#[derive(Default)]
pub struct Lag(Cell<Behind>);

impl Lag {
    pub fn prepare_for(&self, main: &Loop, program: &Program, request: Request, thread: Thread) {
        let mut behind = self.0.get();
        let would_tell = match request {
            Request::Send { handler, .. } | Request::SendLatest { handler, .. } => {
                let kind = program.items[handler].kind;
                behind.room && matches!(kind, Kind::Handler { capacity: Some(_), .. })
                    || behind.predicate && matches!(request, Request::SendLatest { .. })
            }
            Request::CancelTicket { .. } => {
                behind.predicate || behind.quit && thread == Thread::Other
            }
            _ => false,
        };
        if would_tell {
            _ = main.is_idle();
            behind = Behind::default();
        }

        match (request, thread) {
            (Request::RemoveLater(..), _) => (behind.predicate, behind.room) = (true, true),
            (Request::CancelTicket { .. } | Request::SendLatest { .. }, Thread::Other) => {
                behind.room = true;
            }
            (Request::Quit | Request::QuitSafely, _) => (behind.quit, behind.room) = (true, true),
            _ => {}
        }
        self.0.set(behind);
    }

    /// Beside frames, the loop may even leave a request until a later pass.
    pub fn complete(&self, main: &Loop, program: &Program) {
        if self.0.get().room
            && program.items.iter().any(|it| matches!(it.kind, Kind::Frames { .. }))
        {
            _ = main.is_idle();
            self.0.take();
        }
    }
}
