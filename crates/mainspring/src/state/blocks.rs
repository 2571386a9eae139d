//! Closures queued for a mode.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::{CauseInfo, Context, Origin};
use crate::shared::Wakeup;

pub(crate) struct Block {
    pub(crate) code: Box<dyn FnOnce(&mut Context<'_>)>,
    pub(crate) wakeup: Wakeup,
    pub(crate) origin: Origin,
    pub(crate) cause: CauseInfo,
}

/// The blocks of one mode, or of the common modes. Serials merge these into the loop's one queue.
#[derive(Default)]
pub(crate) struct Blocks {
    by_serial: BTreeMap<u64, Block>,
    waking: usize,
    /// How many waking blocks have ever been taken.
    pub(crate) waking_taken: u64,
}

impl Blocks {
    pub(crate) fn push(&mut self, serial: u64, block: Block) {
        self.waking += usize::from(block.wakeup == Wakeup::Waking);
        self.by_serial.insert(serial, block);
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &Block> {
        self.by_serial.values()
    }

    pub(crate) fn first_in(&self, serials: Range<u64>) -> Option<u64> {
        self.by_serial.range(serials).next().map(|(&serial, _)| serial)
    }

    pub(crate) fn take(&mut self, serial: u64) -> Option<Block> {
        let block = self.by_serial.remove(&serial)?;
        if block.wakeup == Wakeup::Waking {
            self.waking -= 1;
            self.waking_taken += 1;
        }
        Some(block)
    }

    /// Whether a block is queued that is at least this urgent.
    pub(crate) fn any(&self, wakeup: Wakeup) -> bool {
        match wakeup {
            Wakeup::Quiet => !self.by_serial.is_empty(),
            Wakeup::Waking => self.waking > 0,
        }
    }
}
