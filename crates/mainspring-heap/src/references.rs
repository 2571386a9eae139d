//! Reference queues: hearing that an object has died.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::base::pacing::NoPause;
use crate::base::panics;
use crate::base::space::Space;
use crate::base::sync::unpoisoned;
use crate::daemon::{Shared, current_space};
use crate::gc::Gc;
use crate::gc::observers::{self, ObserverId};

/// Receives a token for each registered object that dies.
///
/// The token is queued after the object's destructor has run, by a task of the daemon that was this
/// thread's when the queue was made. Being registered neither keeps an object alive nor revives it,
/// unless the token itself owns a `Gc` to it.
///
/// ```
/// use mainspring_heap::{Gc, ReferenceQueue, collect};
///
/// let unused_textures = ReferenceQueue::new();
/// let image = Gc::new([0_u8; 64]);
/// unused_textures.register(&image, 17).detach();
///
/// drop(image);
/// collect();
/// assert_eq!(unused_textures.try_recv(), Some(17));
/// ```
pub struct ReferenceQueue<T> {
    space: &'static Space,
    tokens: Arc<Tokens<T>>,
}

struct Tokens<T> {
    queued: Mutex<VecDeque<T>>,
    arrival: Condvar,
}

impl<T: Send + 'static> ReferenceQueue<T> {
    /// An empty queue.
    pub fn new() -> Self {
        let tokens = Tokens { queued: Mutex::default(), arrival: Condvar::new() };
        Self { space: current_space(), tokens: Arc::new(tokens) }
    }

    /// Has `token` queued when `object` has died, as long as the guard lives until then.
    pub fn register<U: ?Sized>(&self, object: &Gc<U>, token: T) -> Reference {
        let (space, tokens) = (self.space, Arc::downgrade(&self.tokens));
        let delivery = Box::new(move || {
            if let Some(tokens) = tokens.upgrade() {
                let _no_pause = NoPause::begin();
                unpoisoned(tokens.queued.lock()).push_back(token);
                tokens.arrival.notify_one();
            }
        });
        let on_death = Box::new(move || {
            if let Err(delivery) = Shared::of(space).clear_reference(delivery) {
                panics::contain(space, delivery);
            }
        });
        Reference { observer: observers::add(object, on_death) }
    }

    /// Takes the oldest token, if there is one.
    pub fn try_recv(&self) -> Option<T> {
        unpoisoned(self.tokens.queued.lock()).pop_front()
    }

    /// Takes the oldest token. If there is none, it blocks for up to `at_most` of real time.
    pub fn recv_timeout(&self, at_most: Duration) -> Option<T> {
        let queued = unpoisoned(self.tokens.queued.lock());
        let waited = self.tokens.arrival.wait_timeout_while(queued, at_most, |it| it.is_empty());
        unpoisoned(waited).0.pop_front()
    }

    pub(crate) fn space(&self) -> &'static Space {
        self.space
    }
}

impl<T: Send + 'static> Default for ReferenceQueue<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for ReferenceQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let queued = unpoisoned(self.tokens.queued.lock()).len();
        f.debug_struct("ReferenceQueue").field("queued", &queued).finish_non_exhaustive()
    }
}

/// An object's registration with a queue, from [`ReferenceQueue::register`].
///
/// Dropping this cancels it, unless the object has died already.
#[derive(Debug)]
#[must_use = "the registration is cancelled when this is dropped; `detach` keeps it"]
pub struct Reference {
    observer: Option<ObserverId>,
}

impl Reference {
    /// Drops the token here, unqueued. Says whether it was still waiting for the object to die.
    pub fn cancel(&self) -> bool {
        self.observer.is_some_and(observers::remove)
    }

    /// Gives up the guard, and keeps the registration until the object dies.
    pub fn detach(mut self) {
        self.observer = None;
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        self.cancel();
    }
}
