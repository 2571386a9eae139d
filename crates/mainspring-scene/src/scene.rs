//! A scene's guard, and what a stage tells about it.

use std::borrow::Cow;
use std::panic::Location;
use std::time::{Duration, Instant};

use crate::clock::after;
use crate::state::{SceneId, State};
use crate::{Event, Stage};

/// A stretch of time in which the user is watching, from [`Stage::scene`].
///
/// It ends when this guard is dropped, on any thread, or when its limit passes. So a leaked guard
/// holds work back no longer than that. Scenes may overlap, and may share a name.
///
/// ```
/// use mainspring_scene::Stage;
/// use std::time::Duration;
///
/// let (stage, clock) = Stage::simulated();
/// let scroll = stage.scene("scroll", Duration::from_millis(100));
/// for _event in 0..10 {
///     clock.advance(Duration::from_millis(60));
///     assert!(scroll.is_open());
///     scroll.renew();
/// }
/// clock.advance(Duration::from_millis(100));
/// assert!(!scroll.is_open());
/// ```
#[derive(Debug)]
#[must_use = "the scene ends when this is dropped; `detach` leaves it open until its limit"]
pub struct Scene {
    stage: Stage,
    id: SceneId,
    name: Cow<'static, str>,
    origin: &'static Location<'static>,
    limit: Duration,
    is_detached: bool,
}

impl Scene {
    #[track_caller]
    pub(crate) fn open(stage: &Stage, name: Cow<'static, str>, limit: Duration) -> Self {
        let origin = Location::caller();
        stage.with_state(|state, now| {
            let id = state.scenes.new_id();
            let scene = Self { stage: stage.clone(), id, name, origin, limit, is_detached: false };
            scene.keep_open(state, now);
            scene
        })
    }

    /// Counts the limit again from now, and reopens the scene if it has expired.
    ///
    /// This wakes no waiter, so it is cheap enough for every input event.
    pub fn renew(&self) {
        self.stage.with_state(|state, now| self.keep_open(state, now));
    }

    /// Whether the limit has yet to pass.
    pub fn is_open(&self) -> bool {
        self.stage.with_state(|state, _| state.scenes.contains(self.id))
    }

    /// The name that the scene was opened with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Gives up the guard, and leaves the scene open until its limit passes.
    pub fn detach(mut self) {
        self.is_detached = true;
    }

    fn keep_open(&self, state: &mut State, now: Instant) {
        let expiry = after(now, self.limit);
        let describe =
            || OpenScene { name: self.name.clone(), origin: self.origin, start: now, expiry };
        if !state.scenes.contains(self.id) {
            state.listeners.emit(|| Event::SceneOpened { scene: describe() });
        }
        state.scenes.keep_open(self.id, expiry, describe);
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        if !self.is_detached {
            self.stage.with_state(|state, now| state.end_scene(self.id, now)).wake();
        }
    }
}

/// A scene as [`Stage::open_scenes`] found it.
///
/// ```
/// use mainspring_scene::Stage;
/// use std::time::Duration;
///
/// let (stage, _clock) = Stage::simulated();
/// let _launch = stage.scene("launch", Duration::from_secs(2));
///
/// let open = &stage.open_scenes()[0];
/// println!("{} was opened at {}", open.name(), open.origin());
/// assert_eq!(open.expires_at() - stage.now(), Duration::from_secs(2));
/// ```
#[derive(Clone, Debug)]
pub struct OpenScene {
    name: Cow<'static, str>,
    origin: &'static Location<'static>,
    start: Instant,
    pub(crate) expiry: Instant,
}

impl OpenScene {
    /// The name that the scene was opened with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The line that opened it.
    pub fn origin(&self) -> &'static Location<'static> {
        self.origin
    }

    /// When it was opened on the stage's clock, or last reopened by a renewal.
    pub fn opened_at(&self) -> Instant {
        self.start
    }

    /// When it expires on the stage's clock, unless it is renewed or ended first.
    pub fn expires_at(&self) -> Instant {
        self.expiry
    }
}
