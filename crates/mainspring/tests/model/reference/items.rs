//! Items, the modes that they are in, and what a mode has to offer.

use mainspring::{Mode, Modes};

use super::queue::Message;
use super::{Block, Caller, Model};
use crate::coverage::Case;
use crate::program::{Form, ItemSpec, Kind, Micros, Slot};

/// An index into [`Model::items`], so ids are in order of creation.
pub type Id = usize;

/// Anything with a guard. Each kind uses the fields that it needs.
pub struct Item {
    pub slot: Slot,
    pub kind: Kind,
    pub created_at: Micros,
    pub active: bool,
    pub common: bool,
    pub modes: Vec<Mode>,
    /// A callout is in progress, of a kind that is never re-entered.
    pub busy: bool,
    /// When it was made or last called, by [`Model::turns`].
    pub served_at: usize,
    /// A timer's date, or the target of a requested frame.
    pub date: Option<Micros>,
    /// The date was set, or a frame requested, during the callout in progress.
    pub renewed: bool,
    /// The boundaries that passed during the frame that requested the next one.
    pub overrun: u64,
    pub unread_bytes: usize,
    /// The number of a handler's last `send_latest`.
    pub latest: Option<usize>,
}

impl Item {
    pub fn is_in(&self, modes: Modes) -> bool {
        match modes {
            Modes::Common => self.active && self.common,
            Modes::Only(mode) => self.active && self.modes.contains(&mode),
        }
    }

    pub fn is_timer(&self) -> bool {
        matches!(self.kind, Kind::Timer { .. })
    }

    pub fn is_frames(&self) -> bool {
        matches!(self.kind, Kind::Frames { .. })
    }

    pub fn is_descriptor(&self) -> bool {
        matches!(self.kind, Kind::Descriptor)
    }

    /// When the item next wants to be called.
    pub fn deadline(&self) -> Option<Micros> {
        self.date.filter(|_| !self.busy)
    }

    pub fn is_due(&self, now: Micros) -> bool {
        self.deadline().is_some_and(|date| date <= now)
    }

    pub fn order(&self) -> i64 {
        match self.kind {
            Kind::Source { order, .. } | Kind::Observer { order, .. } => order,
            _ => unreachable!("only sources and observers have an order"),
        }
    }
}

impl Model<'_> {
    pub fn create(&mut self, slot: Slot) {
        let ItemSpec { kind, only_in, .. } = self.specs[slot];
        self.turns += 1;
        self.items.push(Item {
            slot,
            kind,
            created_at: self.now,
            active: true,
            common: only_in.is_none(),
            modes: only_in.map_or(self.common_modes.clone(), |mode| vec![mode]),
            busy: false,
            served_at: self.turns,
            date: if let Kind::Timer { delay, .. } = kind { Some(self.now + delay) } else { None },
            renewed: false,
            overrun: 0,
            unread_bytes: 0,
            latest: None,
        });
        if let Some(previous) = self.slots[slot].replace(self.items.len() - 1) {
            self.cancel(previous);
        }
        if let Kind::Idle = kind {
            self.note_new_idle_handler();
        }
    }

    fn note_new_idle_handler(&mut self) {
        use Caller::{IdleHandler, Observer, SimulatedAction};
        let waits = matches!(self.callers.last(), Some(IdleHandler | Observer | SimulatedAction));
        let case = if waits { Case::NewIdleHandlerWaits } else { Case::NewIdleHandlerIsOwedPass };
        self.reach_if(!self.idle_pass_owed, case);
        self.idle_pass_owed |= !waits;
    }

    /// Ends an item for good, and says whether it was active.
    pub fn cancel(&mut self, id: Id) -> bool {
        self.cancel_messages(|message| message.handler == Some(id));
        std::mem::replace(&mut self.items[id].active, false)
    }

    pub fn add_mode(&mut self, id: Id, modes: Modes) {
        let item = &mut self.items[id];
        match modes {
            Modes::Only(mode) => item.modes.push(mode),
            Modes::Common => {
                item.common = true;
                item.modes.extend(&self.common_modes);
            }
        }
    }

    pub fn remove_mode(&mut self, id: Id, modes: Modes) {
        let item = &mut self.items[id];
        match modes {
            Modes::Only(removed) => item.modes.retain(|&mode| mode != removed),
            Modes::Common if item.common => {
                item.common = false;
                item.modes.retain(|mode| !self.common_modes.contains(mode));
            }
            Modes::Common => {}
        }
    }

    pub fn add_common_mode(&mut self, mode: Mode) {
        if !self.is_common(mode) {
            self.common_modes.push(mode);
            self.items.iter_mut().filter(|item| item.common).for_each(|item| item.modes.push(mode));
        }
    }

    /// Whether the item is active and in the innermost run's mode.
    pub fn is_served(&self, id: Id) -> bool {
        self.items[id].is_in(Modes::Only(self.run().mode))
    }

    /// The matching items of the innermost run's mode, oldest first.
    pub fn list(&self, matches: impl Fn(&Item) -> bool) -> Vec<Id> {
        (0..self.items.len()).filter(|&id| matches(&self.items[id]) && self.is_served(id)).collect()
    }

    pub fn has(&self, matches: impl Fn(&Item) -> bool) -> bool {
        !self.list(matches).is_empty()
    }

    pub fn has_due(&self, is_kind: fn(&Item) -> bool) -> bool {
        self.has(|item| is_kind(item) && item.is_due(self.now))
    }

    /// The form in which a source is signalled, if it is.
    pub fn signalled(&self, item: &Item) -> Option<Form> {
        if let Kind::Source { signal, .. } = item.kind { self.signals[signal] } else { None }
    }

    pub fn block_matches(&self, block: &Block, mode: Mode) -> bool {
        match block.modes {
            Modes::Common => self.is_common(mode),
            Modes::Only(only) => only == mode,
        }
    }

    /// The blocks that match the innermost run's mode.
    pub fn pending_blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| self.block_matches(block, self.run().mode))
    }

    /// The message that a run in the mode dispatches next, due or not.
    pub fn candidate(&self, mode: Mode) -> Option<Message> {
        self.queue.unheld().next().filter(|_| self.is_common(mode))
    }

    pub fn due_message(&self, mode: Mode) -> Option<Message> {
        self.candidate(mode).filter(|message| message.is_due(self.now))
    }

    /// The idle handlers that an idle pass would call.
    pub fn idle_handlers(&self) -> Vec<Id> {
        let is_ready = |item: &Item| matches!(item.kind, Kind::Idle) && item.active && !item.busy;
        (0..self.items.len()).filter(|&id| is_ready(&self.items[id])).collect()
    }

    pub fn idle_pass_may_run(&self, mode: Mode) -> bool {
        (self.idle_pass_owed || self.next_idle_handler.is_some())
            && self.is_common(mode)
            && self.queue.is_idle(self.now)
            && !self.quitting
    }

    pub fn is_empty(&mut self, mode: Mode) -> bool {
        let items = || self.items.iter().filter(|item| item.is_in(Modes::Only(mode)));
        let is_input = |item: &Item| matches!(item.kind, Kind::Source { .. } | Kind::Descriptor);
        if items().any(|item| is_input(item) || item.is_timer())
            || self.blocks.iter().any(|block| self.block_matches(block, mode))
        {
            return false;
        }
        let frame = items().any(|item| item.is_frames() && item.date.is_some());
        let messages = self.is_common(mode) && self.queue.messages().next().is_some();
        let idle_handlers = self.idle_pass_may_run(mode) && !self.idle_handlers().is_empty();
        let empty = !self.any_of([
            (frame, Case::OnlyFrameFillsMode),
            (messages, Case::OnlyMessagesFillMode),
            (idle_handlers, Case::OnlyIdleHandlersFillMode),
        ]);
        let serves_barrier = self.is_common(mode) && self.queue.has_barrier();
        self.reach_if(empty && serves_barrier, Case::BarrierLeavesModeEmpty);
        empty
    }
}
