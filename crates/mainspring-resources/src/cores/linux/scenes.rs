//! The keeper's view of the real stage.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use mainspring_scene::{Event, Listener, OpenScene, Stage};

use super::{AtomicBool, thread};

/// It takes the stage's lock only when a scene opens, ends or is due to expire. To take it in each
/// period would now and then keep the loop waiting, or leave it locked in a forked child.
pub(super) struct Scenes {
    has_changed: Arc<AtomicBool>,
    /// The latest expiry. A renewal can only put that off.
    open_until: Option<Instant>,
    _listener: Listener,
}

impl Scenes {
    /// Each change unparks the calling thread.
    pub(super) fn watch() -> Self {
        let has_changed = Arc::new(AtomicBool::new(true));
        let (flag, watcher) = (has_changed.clone(), thread::current());
        let listener = Stage::real().listen(move |event| {
            if matches!(event, Event::SceneOpened { .. } | Event::SceneEnded { .. }) {
                // A store would do, but loom lets one fall between the halves of a swap.
                flag.swap(true, Ordering::Release);
                watcher.unpark();
            }
        });
        Self { has_changed, open_until: None, _listener: listener }
    }

    pub(super) fn is_any_open(&mut self) -> bool {
        let is_due = self.open_until.is_some_and(|expiry| expiry <= Instant::now());
        if self.has_changed.swap(false, Ordering::Acquire) || is_due {
            self.open_until = Stage::real().open_scenes().iter().map(OpenScene::expires_at).max();
        }
        self.open_until.is_some()
    }
}
