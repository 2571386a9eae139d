//! What every item's guard is made of.

use std::cell::RefCell;
use std::fmt;
use std::rc::{Rc, Weak};

use crate::api::run_loop::RunLoop;
use crate::base::{Context, DescriptorError, Interest, ItemKey};
use crate::engine::Engine;
use crate::state::{Callback, Item, ItemKind, Registry};

/// Names an item without keeping its loop alive. Once either is gone, every method does nothing.
pub(crate) struct Registration {
    engine: Weak<Engine>,
    pub(crate) key: ItemKey,
    /// False once detached, and for the guard that a callback is lent.
    cancels_on_drop: bool,
}

impl Registration {
    #[track_caller]
    pub(crate) fn new<S>(run_loop: &RunLoop<S>, kind: ItemKind) -> Self {
        let key = run_loop.engine.add_item(kind);
        Self { engine: Rc::downgrade(&run_loop.engine), key, cancels_on_drop: true }
    }

    /// Adds an item that shares `io`, which is given back if the loop cannot watch it.
    #[track_caller]
    pub(crate) fn watching<F>(
        engine: &Rc<Engine>,
        kind: ItemKind,
        interest: Interest,
        io: Rc<F>,
    ) -> Result<(Self, Rc<F>), DescriptorError<F>> {
        match engine.add_watched_item(kind, interest) {
            Ok(key) => Ok((Self { engine: Rc::downgrade(engine), key, cancels_on_drop: true }, io)),
            Err(reason) => {
                let io = Rc::into_inner(io).expect("the item that shared it is gone");
                Err(DescriptorError { reason, io })
            }
        }
    }

    /// Names an item that something else owns.
    pub(crate) fn lent(engine: Weak<Engine>, key: ItemKey) -> Self {
        Self { engine, key, cancels_on_drop: false }
    }

    /// Names the same item, without owning it.
    pub(crate) fn lend(&self) -> Self {
        Self::lent(self.engine.clone(), self.key)
    }

    pub(crate) fn engine(&self) -> Option<Rc<Engine>> {
        self.engine.upgrade()
    }

    pub(crate) fn read<R>(&self, read: impl FnOnce(&Registry) -> R) -> Option<R> {
        Some(read(&self.engine()?.registry()))
    }

    pub(crate) fn change(&self, change: impl FnOnce(&mut Registry)) {
        if let Some(engine) = self.engine() {
            engine.change_registry(change);
        }
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Item, &Engine)) {
        if let Some(engine) = self.engine() {
            engine.change_registry(|registry| registry.update(self.key, |it| change(it, &engine)));
        }
    }

    pub(crate) fn is_active(&self) -> bool {
        self.read(|registry| registry.item(self.key).is_some()) == Some(true)
    }

    pub(crate) fn cancel(&self) -> bool {
        self.engine().is_some_and(|engine| engine.cancel_item(self.key))
    }

    pub(crate) fn detach(mut self) {
        self.cancels_on_drop = false;
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if self.cancels_on_drop {
            self.cancel();
        }
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_active() { "active" } else { "ended" })
    }
}

/// Erases the state type of a callback that a nested run may re-enter.
pub(crate) fn reentrant<S: 'static, E>(
    callback: impl Fn(&mut S, &RunLoop<S>, Registration, E) + 'static,
) -> Callback<E> {
    Rc::new(move |context: &mut Context<'_>, key, event| {
        let (state, run_loop) = context.parts::<S, RunLoop<S>>();
        let engine = Rc::downgrade(&run_loop.engine);
        callback(state, run_loop, Registration::lent(engine, key), event);
    })
}

/// Erases the state type of a callback that the engine never re-enters.
pub(crate) fn exclusive<S: 'static, E>(
    callback: impl FnMut(&mut S, &RunLoop<S>, Registration, E) + 'static,
) -> Callback<E> {
    let callback = RefCell::new(callback);
    reentrant(move |state, run_loop, item, event| {
        callback.borrow_mut()(state, run_loop, item, event);
    })
}

/// The methods of every guard, for a tuple struct that starts with a [`Registration`].
macro_rules! guard_methods {
    () => {
        /// Ends the registration for good, even from inside its own callback, and says whether it
        /// was still active. Dropping the guard does the same.
        pub fn cancel(&self) -> bool {
            self.0.cancel()
        }

        /// Whether it has neither ended nor lost its loop.
        pub fn is_active(&self) -> bool {
            self.0.is_active()
        }

        /// Gives up the guard, and keeps the registration until it ends by itself or the loop is
        /// dropped.
        pub fn detach(self) {
            self.0.detach();
        }
    };
}

/// The methods of a guard whose item can be in any mode. The argument gets at its registration.
macro_rules! mode_methods {
    () => {
        mode_methods!(|guard| &guard.0);
    };
    (|$guard:ident| $item:expr) => {
        /// Puts it in exactly these modes, and no longer in the common ones as such.
        pub fn with_modes(self, modes: impl IntoIterator<Item = $crate::base::Mode>) -> Self {
            let modes: Vec<_> = modes.into_iter().collect();
            let $guard = &self;
            let item = $item;
            item.change(|registry| registry.set_modes(item.key, &modes));
            self
        }

        /// Adds it to a mode, or to the common modes.
        pub fn add_mode(&self, modes: impl Into<$crate::base::Modes>) {
            let (modes, $guard) = (modes.into(), self);
            let item = $item;
            item.change(|registry| registry.set_membership(item.key, modes, true));
        }

        /// Takes it out of a mode, or out of the common modes if it was added to those.
        pub fn remove_mode(&self, modes: impl Into<$crate::base::Modes>) {
            let (modes, $guard) = (modes.into(), self);
            let item = $item;
            item.change(|registry| registry.set_membership(item.key, modes, false));
        }

        /// Whether it is in a mode, or was added to the common modes.
        pub fn is_in_mode(&self, modes: impl Into<$crate::base::Modes>) -> bool {
            let (modes, $guard) = (modes.into(), self);
            let item = $item;
            item.read(|registry| registry.is_member(item.key, modes)) == Some(true)
        }
    };
}

pub(crate) use {guard_methods, mode_methods};
