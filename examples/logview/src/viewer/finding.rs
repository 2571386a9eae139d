//! Starting searches, and moving to their hits.

use std::io;
use std::time::Duration;

use mainspring::pool::Streamed;
use mainspring::{RunLoop, When};

use super::controls::Prompt;
use super::row::BYTES_A_COLUMN;
use super::{Progress, Viewer};
use crate::search::{Batch, Pattern, Search, Seek};
use crate::text;
use crate::visible::Visible;

/// How long typing must pause before it is searched for.
pub const DEBOUNCE: Duration = Duration::from_millis(120);

impl Viewer {
    /// Searches for the prompt's text once the user stops typing.
    pub(super) fn search_after_pause(&self) {
        // It is refused only when the loop is quitting.
        let _ = self.typing_paused.send_latest(When::after(DEBOUNCE), ());
    }

    /// Withdraws a search that is waiting for a pause, and says whether there was one.
    pub(super) fn cancel_pause(&self) -> bool {
        self.typing_paused.remove(|()| true) > 0
    }

    /// Searches for the prompt's text, from where the screen was when the prompt opened.
    pub(super) fn search_as_typed(&mut self, main: &RunLoop<Self>) {
        let Some(Prompt::Search { text, origin }) = &self.prompt else { return };
        let pattern = (!text.is_empty()).then(|| Pattern::new(text.as_bytes(), self.syntax));
        self.viewport.return_to(*origin);
        self.end_search();
        match pattern {
            Some(Ok(pattern)) => {
                self.start_search(main, pattern);
                let top = self.viewport.visible(self.lines()).start;
                self.seek = Some(Seek::From(self.log.index.span(top).start));
            }
            Some(Err(error)) => self.notice = Some(format!("{error:#}")),
            None => {}
        }
        self.on_change();
    }

    pub(super) fn start_search(&mut self, main: &RunLoop<Self>, pattern: Pattern) {
        self.end_search();
        self.search = Some(Search::start(main, &self.log, pattern, Self::on_batches));
    }

    pub(super) fn end_search(&mut self) {
        self.search.take().map(Search::end);
        (self.seek, self.current_hit) = (None, None);
    }

    pub(super) fn is_searching(&self) -> bool {
        self.search.as_ref().is_some_and(|search| search.hits.searched() < self.log.index.bytes())
    }

    /// Moves to the hit after the current one, or to the first from the top of the screen.
    pub(super) fn next_hit(&mut self) {
        let top = self.viewport.visible(self.lines()).start;
        let offset = self.visible_hit().map_or(self.log.index.span(top).start, |hit| hit + 1);
        self.seek_hit(Seek::From(offset));
    }

    /// Moves to the hit before the current one, or to the last from the bottom of the screen.
    pub(super) fn previous_hit(&mut self) {
        let below = self.viewport.visible(self.lines()).end;
        self.seek_hit(Seek::Before(self.visible_hit().unwrap_or(self.log.index.span(below).start)));
    }

    /// Moves to the hit that the user is waiting for, if it has been found.
    pub(super) fn pursue_seek(&mut self) {
        let (Some(search), Some(seek)) = (&self.search, self.seek) else { return };
        if let Some(hit) = search.hits.find(seek) {
            self.show_hit(hit);
        } else if !self.is_searching() && !self.awaits_lines() {
            self.seek = None;
            if let Some(hit) = search.hits.find_wrapped(seek) {
                self.notice = Some("the search wrapped around".into());
                self.show_hit(hit);
            }
        }
    }

    /// An open pipe may never end, so it is waited for only while it has no hit to go to.
    fn awaits_lines(&self) -> bool {
        match self.progress {
            Progress::Indexing { .. } => true,
            Progress::Streaming => self.matches() == 0,
            Progress::CaughtUp => false,
        }
    }

    pub(super) fn on_batches(
        &mut self,
        _: &RunLoop<Self>,
        batches: Streamed<Batch, io::Result<()>>,
    ) {
        let Some(search) = &mut self.search else { return };
        match batches {
            Streamed::Items(batches) => batches.into_iter().for_each(|it| search.hits.append(it)),
            Streamed::End(end) => {
                if let Err(error) = end.map_err(anyhow::Error::from).and_then(|it| Ok(it?)) {
                    self.failure = Some(error.context(format!("cannot search {}", self.name)));
                }
            }
        }
        self.pursue_seek();
        self.on_change();
    }

    fn seek_hit(&mut self, seek: Seek) {
        if self.search.is_none() {
            self.notice = Some("press / to search".into());
            return;
        }
        self.seek = Some(seek);
        self.pursue_seek();
    }

    fn visible_hit(&self) -> Option<u64> {
        let visible = self.viewport.visible(self.lines());
        self.current_hit.filter(|&hit| visible.contains(&self.log.index.line_at(hit)))
    }

    fn show_hit(&mut self, hit: u64) {
        let line = self.log.index.line_at(hit);
        let start = hit - self.log.index.span(line).start;
        (self.seek, self.current_hit) = (None, Some(hit));
        self.viewport.reveal(line, self.lines());
        self.viewport.left = self.left_to_show(line, start);
    }

    /// How far to pan so that byte `start` of `line`, and some of what follows, is in sight.
    fn left_to_show(&self, line: usize, start: u64) -> u64 {
        let room = self.viewport.columns * 7 / 8;
        let fits = |&left: &u64| {
            let width = |bytes: Vec<u8>| {
                text::glyphs(&Visible::of(&bytes).text).map(|it| it.width as u64).sum::<u64>()
            };
            start - left <= BYTES_A_COLUMN * room
                && self.log.read(line, left..start).is_ok_and(|lead| width(lead) <= room)
        };
        // Eight columns a byte is the worst case, so the last of these always fits.
        let [near, nearer] = [3, 8].map(|part| start.saturating_sub(room / part));
        [0, near].into_iter().find(fits).unwrap_or(nearer)
    }
}
