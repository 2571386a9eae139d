//! The scenes in which the user is watching.

use std::time::Duration;

use mainspring::{Scene, Stage};

/// The launch ends with the first full screen, or after this if a pipe is slow to fill one.
pub const LAUNCH_LIMIT: Duration = Duration::from_secs(1);

/// How long a scroll lasts after its latest event. It spans the gaps of a key's repeat.
pub const SCROLL_LIMIT: Duration = Duration::from_millis(150);

/// While one is open, indexing and searching keep off the main thread's core, unless they are urgent.
pub struct Scenes {
    stage: Stage,
    launch: Option<Scene>,
    scroll: Option<Scene>,
}

impl Scenes {
    /// Opens the launch.
    pub fn launch(stage: &Stage) -> Self {
        Self {
            stage: stage.clone(),
            launch: Some(stage.scene("launch", LAUNCH_LIMIT)),
            scroll: None,
        }
    }

    pub fn end_launch(&mut self) {
        self.launch = None;
    }

    pub fn on_scroll(&mut self) {
        match &self.scroll {
            Some(scroll) => scroll.renew(),
            None => self.scroll = Some(self.stage.scene("scroll", SCROLL_LIMIT)),
        }
    }
}
