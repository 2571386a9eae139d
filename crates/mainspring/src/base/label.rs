//! A message's routing, packed into the word that its slot has for it.

use std::num::NonZeroU32;

use super::keys::HandlerId;

/// Which part of the queue a slot goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// Due now, and sent without a look at the clock.
    Back = 1,
    /// Due now, with the time of its send.
    DatedBack,
    Timed,
    Front,
    Barrier,
    Command,
    /// The ticket of a message that the sender has withdrawn.
    Withdrawal,
}

/// A [`Place`], a flag and a handler. It is never zero, so zero can mark an unpublished slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Label(pub(crate) NonZeroU32);

impl Label {
    const PLACE: u32 = 0b111;
    const ASYNCHRONOUS: u32 = 1 << 3;
    /// The bits above hold the handler's id plus one, or zero for a closure.
    const HANDLER_SHIFT: u32 = 4;
    pub(crate) const MAX_HANDLERS: usize = (u32::MAX >> Self::HANDLER_SHIFT) as usize;

    #[inline]
    pub(crate) fn new(place: Place, asynchronous: bool) -> Self {
        let place = NonZeroU32::new(place as u32).expect("places count from one");
        Self(place | if asynchronous { Self::ASYNCHRONOUS } else { 0 })
    }

    #[inline]
    pub(crate) fn with_handler(self, handler: HandlerId) -> Self {
        Self(self.0 | ((handler.0 as u32 + 1) << Self::HANDLER_SHIFT))
    }

    #[inline]
    pub(crate) fn place(self) -> Place {
        match self.0.get() & Self::PLACE {
            1 => Place::Back,
            2 => Place::DatedBack,
            3 => Place::Timed,
            4 => Place::Front,
            5 => Place::Barrier,
            6 => Place::Command,
            _ => Place::Withdrawal,
        }
    }

    #[inline]
    pub(crate) fn is_asynchronous(self) -> bool {
        self.0.get() & Self::ASYNCHRONOUS != 0
    }

    #[inline]
    pub(crate) fn handler(self) -> Option<HandlerId> {
        let handler = (self.0.get() >> Self::HANDLER_SHIFT).checked_sub(1)?;
        Some(HandlerId(handler as usize))
    }
}
