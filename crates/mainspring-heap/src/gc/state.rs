//! The one word that holds an object's counts and flags.

use crate::base::sync::{AtomicU64, Ordering};

/// On its space's list of suspects. Excludes `PINNED`.
pub(super) const LISTED: u64 = 1;
/// In a round's table. Its value is not destroyed meanwhile, even by its last drop.
pub(super) const PINNED: u64 = 1 << 1;
/// Pinned, and no handle to it has been made since.
pub(super) const WATCH: u64 = 1 << 2;
/// Pinned, and on trial or found unreachable. A weak pointer is upgraded only as `verdict` allows.
pub(super) const DOOM: u64 = 1 << 3;
/// It died in a cycle that could not be cut, so it still has handles. Never cleared.
pub(super) const DEAD: u64 = 1 << 4;
/// The value cannot own a handle, so it is never listed or pinned.
pub(super) const LEAF: u64 = 1 << 5;
/// It has been given a finalizer, or a reference queue has asked to hear of its death.
pub(super) const OBSERVED: u64 = 1 << 6;
/// It is not of the global daemon's space. Never changes.
pub(super) const PRIVATE: u64 = 1 << 7;

const WEAK_SHIFT: u32 = 8;
const STRONG_SHIFT: u32 = 34;
const ONE_WEAK: u64 = 1 << WEAK_SHIFT;
const ONE_STRONG: u64 = 1 << STRONG_SHIFT;
/// Half of what the bits hold. The rest is for the clones that are about to be taken back.
const MAX_STRONG: u32 = 1 << 29;
const MAX_WEAK: u32 = (1 << (STRONG_SHIFT - WEAK_SHIFT)) - 1;

/// From the top: 30 bits of strong count, 26 of weak count, and the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct State(u64);

impl State {
    /// An object that has no handle: the value's own weak count is all that keeps it.
    pub(super) const UNOWNED: Self = Self(ONE_WEAK);
    /// An object with one handle and no weak pointer.
    pub(super) const UNIQUE: Self = Self(ONE_STRONG | ONE_WEAK);

    /// Whether any of `flags` is set.
    #[inline]
    pub(super) fn has(self, flags: u64) -> bool {
        self.0 & flags != 0
    }

    #[inline]
    pub(super) fn with(self, flags: u64) -> Self {
        Self(self.0 | flags)
    }

    #[inline]
    pub(super) fn without(self, flags: u64) -> Self {
        Self(self.0 & !flags)
    }

    #[inline]
    pub(super) fn strong(self) -> u32 {
        (self.0 >> STRONG_SHIFT) as u32
    }

    #[inline]
    pub(super) fn weak(self) -> u32 {
        (self.0 >> WEAK_SHIFT) as u32 & MAX_WEAK
    }

    /// Whether nothing keeps the memory (rule 1).
    #[inline]
    pub(super) fn is_unreferenced(self) -> bool {
        self.without(DEAD | LEAF | OBSERVED | PRIVATE).0 == 0
    }

    /// Whether a handle may be made or a pin taken (rule 2).
    #[inline]
    pub(super) fn is_alive(self) -> bool {
        self.strong() > 0 && !self.has(DEAD)
    }

    #[inline]
    pub(super) fn plus_strong(self) -> Self {
        assert!(self.strong() < MAX_STRONG, "too many `Gc`s to one object");
        Self(self.0 + ONE_STRONG)
    }

    /// With the flags that a new handle calls for (rule 5).
    #[inline]
    pub(super) fn shared(self) -> Self {
        if self.has(PINNED | DEAD | LEAF) { self.without(WATCH) } else { self.with(LISTED) }
    }

    #[inline]
    pub(super) fn plus_weak(self) -> Self {
        assert!(self.weak() < MAX_WEAK, "too many `Weak`s to one object");
        Self(self.0 + ONE_WEAK)
    }

    #[inline]
    pub(super) fn minus_weak(self) -> Self {
        Self(self.0 - ONE_WEAK)
    }
}

/// One atomic step.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub(super) old: State,
    pub(super) new: State,
}

impl Change {
    #[inline]
    pub(super) fn has_set(self, flag: u64) -> bool {
        self.new.has(flag) && !self.old.has(flag)
    }
}

/// Every access acquires and every change releases, unless its name says otherwise.
pub(super) struct AtomicState(AtomicU64);

impl AtomicState {
    #[inline]
    pub(super) fn new(state: State) -> Self {
        Self(AtomicU64::new(state.0))
    }

    #[inline]
    pub(super) fn load(&self) -> State {
        State(self.0.load(Ordering::Acquire))
    }

    #[inline]
    pub(super) fn load_relaxed(&self) -> State {
        State(self.0.load(Ordering::Relaxed))
    }

    /// Counts one handle more, and returns the new state. The caller has a handle already.
    ///
    /// On some processors, loading the word first would make this nearly twice as slow.
    #[inline]
    pub(super) fn increment_relaxed(&self) -> State {
        let old = State(self.0.fetch_add(ONE_STRONG, Ordering::Relaxed));
        if old.strong() >= MAX_STRONG {
            self.decrement();
        }
        old.plus_strong()
    }

    /// Counts one handle less, and returns the new state.
    #[inline]
    pub(super) fn decrement(&self) -> State {
        State(self.0.fetch_sub(ONE_STRONG, Ordering::AcqRel) - ONE_STRONG)
    }

    /// Gives up the caller's handle with no atomic step, if nothing else refers to the object.
    ///
    /// No thread can change such a word: a round could come by it only by tracing that very handle,
    /// which it cannot while the handle is being dropped (rule 4).
    #[inline]
    pub(super) fn decrement_if_unique(&self) -> Option<State> {
        let old = self.load();
        (old.without(LEAF | PRIVATE) == State::UNIQUE).then(|| {
            self.0.store(old.0 - ONE_STRONG, Ordering::Relaxed);
            State(old.0 - ONE_STRONG)
        })
    }

    #[inline]
    pub(super) fn update(&self, mut step: impl FnMut(State) -> State) -> Change {
        let Ok(change) = self.try_update(|state| Some(step(state))) else { unreachable!() };
        change
    }

    /// Takes the step unless it declines, and then returns the state that it declined.
    #[inline]
    pub(super) fn try_update(
        &self,
        mut step: impl FnMut(State) -> Option<State>,
    ) -> Result<Change, State> {
        let mut old = self.load();
        loop {
            let new = step(old).ok_or(old)?;
            match self.0.compare_exchange_weak(old.0, new.0, Ordering::AcqRel, Ordering::Acquire) {
                Ok(_) => return Ok(Change { old, new }),
                Err(found) => old = State(found),
            }
        }
    }
}

#[cfg(all(test, not(any(mainspring_loom, mainspring_shuttle))))]
mod tests {
    use super::*;

    #[test]
    fn a_clone_too_many_panics_and_is_taken_back() {
        let state = AtomicState::new(State(((1 << 29) - 1) * ONE_STRONG));
        assert_eq!(state.increment_relaxed().strong(), 1 << 29);
        assert!(std::panic::catch_unwind(|| state.increment_relaxed()).is_err());
        assert_eq!(state.load().strong(), 1 << 29);
    }

    #[test]
    #[should_panic = "too many `Weak`s"]
    fn the_weak_count_panics_rather_than_spill_into_the_strong() {
        let full = State(ONE_STRONG - 2 * ONE_WEAK).plus_weak();
        assert_eq!((full.strong(), full.weak()), (0, (1 << 26) - 1));
        full.plus_weak();
    }
}
