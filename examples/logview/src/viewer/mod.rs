//! The viewer: what is shown, and how the offloads' news and the user's keys change it.

mod controls;
mod draw;
mod finding;
mod remote;
mod row;
mod status;
#[cfg(test)]
pub mod tests;
mod viewport;

use std::mem;
use std::sync::Arc;

use mainspring::pool::{Offload, Streamed};
use mainspring::{Frames, Handler, Hz, RunLoop};
use mainspring_heap::drop_later;

use self::controls::Prompt;
pub use self::controls::Request;
pub use self::draw::draw_help;
use self::viewport::Viewport;
use crate::log::reader::{Reader, Restart, Update};
use crate::log::{BACKLOG, Input, Log};
use crate::scenes::Scenes;
use crate::search::{Pattern, Search, Seek, Syntax};

pub const FRAME_RATE: Hz = Hz(120);

/// A loop's state that has a viewer in it.
pub trait Host: 'static {
    fn viewer(&mut self) -> &mut Viewer;
}

/// What the viewer starts with.
pub struct Setup {
    pub input: Input,
    pub pattern: Option<Pattern>,
    pub syntax: Syntax,
    pub follow: bool,
}

/// Everything on the screen. Whatever changes it requests a frame, and nothing else does.
pub struct Viewer {
    name: String,
    log: Log,
    progress: Progress,
    viewport: Viewport,
    prompt: Option<Prompt>,
    syntax: Syntax,
    search: Option<Search>,
    /// A move to a hit that the search has yet to find.
    seek: Option<Seek>,
    /// The hit that was last moved to.
    current_hit: Option<u64>,
    /// Shown until the next key.
    notice: Option<String>,
    /// Why an offload gave up.
    failure: Option<anyhow::Error>,
    frames: Frames,
    scenes: Scenes,
    /// Told when the user has stopped typing a search.
    typing_paused: Handler<()>,
    asked_to_search: Handler<Pattern>,
    reading: Offload,
}

/// How far the reader has got.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Progress {
    Indexing { size: u64 },
    Streaming,
    CaughtUp,
}

impl Viewer {
    /// Starts reading the log, and requests the first of `frames`.
    pub fn new<S: Host>(main: &RunLoop<S>, frames: Frames, setup: Setup) -> Self {
        let Input { name, file, feed } = setup.input;
        let scenes = Scenes::launch(main.stage());
        let reader = Reader::new(Arc::clone(&file), feed);
        let reading = main.offload_stream(
            BACKLOG,
            |outlet| reader.run(outlet),
            |host, main, updates| match updates {
                Streamed::Items(all) => {
                    all.into_iter().for_each(|it| host.viewer().on_update(main, it))
                }
                Streamed::End(Ok(())) => {}
                Streamed::End(Err(error)) => {
                    host.viewer().on_update(main, Update::Failed(error.into()))
                }
            },
        );

        let mut viewer = Self {
            name,
            log: Log::new(file),
            progress: Progress::Streaming,
            viewport: Viewport::new(),
            prompt: None,
            syntax: setup.syntax,
            search: None,
            seek: None,
            current_hit: None,
            notice: None,
            failure: None,
            frames,
            scenes,
            typing_paused: main.handler(|host, main, ()| host.viewer().search_as_typed(main)),
            asked_to_search: main
                .handler(|host, main, it| host.viewer().search_from_start(main, it)),
            reading,
        };
        if let Some(pattern) = setup.pattern {
            viewer.search_from_start(main, pattern);
        }
        if setup.follow {
            viewer.seek = None;
            viewer.viewport.follow();
        }
        viewer.on_change();
        viewer
    }

    pub fn request_frame(&self) {
        self.frames.request();
    }

    /// How many lines have been indexed.
    pub fn lines(&self) -> usize {
        self.log.index.lines()
    }

    /// How many lines the search has matched.
    pub fn matches(&self) -> usize {
        self.search.as_ref().map_or(0, |search| search.hits.count())
    }

    /// Whether all there is has been indexed and searched.
    pub fn is_settled(&self) -> bool {
        self.progress == Progress::CaughtUp && !self.is_searching()
    }

    pub fn take_failure(&mut self) -> Option<anyhow::Error> {
        self.failure.take()
    }

    /// Scrolls down, and starts again from the top after the last line.
    pub fn scroll_around(&mut self, by: isize) {
        if self.shows_last_line() {
            self.scenes.on_scroll();
            self.viewport.go_to(0);
        } else {
            self.scroll(by);
        }
        self.on_change();
    }

    /// Requests a frame, and hurries the offloads whose results the user is now waiting for.
    fn on_change(&mut self) {
        let awaits_hit = self.seek.is_some();
        self.reading.set_urgent(awaits_hit || self.shows_last_line());
        self.search.iter().for_each(|search| search.offload.set_urgent(awaits_hit));
        self.request_frame();
    }

    /// Whether the screen reaches the end of the index, so that more lines could change it.
    fn shows_last_line(&self) -> bool {
        self.viewport.visible(self.lines()).end == self.lines()
    }

    fn on_update<S: Host>(&mut self, main: &RunLoop<S>, update: Update) {
        match update {
            Update::Grew { chunk, size } => {
                self.log.index.append(chunk);
                self.progress = match size {
                    Some(size) => Progress::Indexing { size },
                    None => Progress::Streaming,
                };
                if let Some(search) = &self.search {
                    search.extend_to(self.log.index.bytes());
                }
            }
            Update::CaughtUp => self.progress = Progress::CaughtUp,
            Update::Restarted { file, cause } => self.restart(main, Log::new(file), cause),
            Update::Failed(error) => {
                self.progress = Progress::CaughtUp;
                self.failure = Some(error.context(self.name.clone()));
            }
        }
        self.settle_viewport();
        self.pursue_seek();
        self.on_change();
    }

    /// A jump beyond the last line ends there, once it is known to be the last.
    fn settle_viewport(&mut self) {
        if self.progress == Progress::CaughtUp && !self.viewport.is_following() {
            self.viewport.hold(self.lines());
        }
    }

    fn restart<S: Host>(&mut self, main: &RunLoop<S>, log: Log, cause: Restart) {
        // The file goes with its index: closing the last handle to a deleted one frees its blocks.
        drop_later(mem::replace(&mut self.log, log));
        self.progress = Progress::Indexing { size: 0 };
        self.failure = None;
        self.notice = Some(match cause {
            Restart::Truncated => "the file was truncated".into(),
            Restart::Rotated => "the file was replaced".into(),
        });
        if !self.viewport.is_following() {
            self.viewport.go_to(0);
        }
        if let Some(search) = self.search.take() {
            self.start_search(main, search.end());
        }
    }
}
