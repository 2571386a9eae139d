//! A queue that is never empty, and a count of the host's own work meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mainspring::{Handler, RunLoop};

use crate::{Chore, Program};

const CHORES: u32 = 100;

/// Each message sends the next, until the flood is dropped.
#[derive(Debug)]
pub(crate) struct Flood {
    handler: Handler<()>,
    messages: u64,
    chores_given: u32,
    // A chore that reported by a post would wake the loop, and so hide a host that ignores `Busy`.
    chores_done: Arc<AtomicU32>,
}

impl Flood {
    pub(crate) fn start(main: &RunLoop<Program>) -> Self {
        let handler = main.handler(|program, _, ()| {
            if let Some(flood) = &mut program.flood {
                flood.on_message(&program.give_host);
            }
        });
        _ = handler.send(());
        Self { handler, messages: 0, chores_given: 0, chores_done: Arc::default() }
    }

    pub(crate) fn end(self) {
        println!("the flood is over, after {} messages", self.messages);
    }

    /// Gives the host one chore at a time, so that the two must take turns.
    fn on_message(&mut self, give_host: impl Fn(Chore)) {
        self.messages += 1;
        _ = self.handler.send(());

        if self.chores_given < CHORES && self.chores_done.load(Relaxed) == self.chores_given {
            self.chores_given += 1;
            let done = self.chores_done.clone();
            give_host(Box::new(move || {
                if done.fetch_add(1, Relaxed) + 1 == CHORES {
                    println!("the host did {CHORES} chores during the flood");
                }
            }));
        }
    }
}
