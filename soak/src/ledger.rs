//! The state of each piece of work in a round, in a table that the next round uses again.
//!
//! Whatever is handed to Mainspring carries a [`Token`]. That is a plain number, so one that is
//! duplicated is reported here rather than corrupting memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::SeqCst};

use crate::counts::Count;
use crate::wait::eventually;

const CAPACITY: usize = 1 << 16;

const RAN: u8 = 1;
const DROPPED: u8 = 1 << 1;
const MUST_RUN: u8 = 1 << 2;
const MUST_NOT_RUN: u8 = 1 << 3;
const ACCEPTED: u8 = 1 << 4;

static STATES: [AtomicU8; CAPACITY] = [const { AtomicU8::new(0) }; CAPACITY];
static ISSUED: AtomicUsize = AtomicUsize::new(0);
static ALIVE: AtomicUsize = AtomicUsize::new(0);

/// A token's row in the table, which stays with the sender.
#[derive(Clone, Copy)]
pub struct Receipt(usize);

impl Receipt {
    /// It is a message, and the loop took it.
    pub fn accept(self) {
        Count::Accepted.note();
        self.mark(ACCEPTED);
    }

    /// It must run.
    pub fn owe(self) {
        self.mark(MUST_RUN);
    }

    /// It was refused or cancelled in time, so it must not run.
    pub fn forbid(self) {
        self.mark(MUST_NOT_RUN);
    }

    fn mark(self, flag: u8) -> u8 {
        STATES[self.0].fetch_or(flag, SeqCst)
    }
}

pub struct Token(Receipt);

impl Token {
    pub fn issue() -> Self {
        ALIVE.fetch_add(1, SeqCst);
        Self(Receipt(ISSUED.fetch_add(1, SeqCst)))
    }

    pub fn receipt(&self) -> Receipt {
        self.0
    }

    pub fn run(&self) {
        assert!(self.0.mark(RAN) & RAN == 0, "a piece of work ran twice");
        self.check_alive();
    }

    pub fn check_alive(&self) {
        assert!(self.0.mark(0) & DROPPED == 0, "a value was used after its drop");
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        assert!(self.0.mark(DROPPED) & DROPPED == 0, "a value was dropped twice");
        ALIVE.fetch_sub(1, SeqCst);
    }
}

/// Messages from one thread to one loop that must run in the order of their tokens.
#[derive(Clone, Default)]
pub struct OrderCheck(Arc<AtomicUsize>);

impl OrderCheck {
    pub fn pass(&self, token: &Token) {
        let Receipt(number) = token.receipt();
        assert!(self.0.swap(number, SeqCst) <= number, "a sender's messages ran out of order");
    }

    /// For a message that may overtake these, but that none of them may overtake.
    pub fn precede(&self, token: &Token) {
        let Receipt(number) = token.receipt();
        assert!(self.0.load(SeqCst) <= number, "a replacement ran after a later message");
    }
}

/// Waits until every token is dropped, calling `make_progress` meanwhile. Then checks and clears
/// the table.
pub fn audit(make_progress: impl Fn()) {
    eventually(|| {
        make_progress();
        match ALIVE.load(SeqCst) {
            0 => Ok(()),
            alive => Err(format!("{alive} pieces of work have not been dropped")),
        }
    });
    for state in &STATES[..ISSUED.swap(0, SeqCst)] {
        let state = state.swap(0, SeqCst);
        let is = |flag| state & flag != 0;
        assert!(is(RAN) || !is(MUST_RUN), "work that nothing cancelled was dropped and never ran");
        assert!(!is(RAN) || !is(MUST_NOT_RUN), "work that was refused or cancelled ran");
        if is(ACCEPTED) {
            if is(RAN) { Count::Ran } else { Count::Dropped }.note();
        }
    }
}
