//! Running with no terminal: the viewer scrolls in memory, and its frames are measured.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use mainspring::{Frame, RunLoop};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;
use unicode_width::UnicodeWidthStr;

use crate::flood;
use crate::viewer::{FRAME_RATE, Host, Setup, Viewer};

const SHORTEST_RUN: Duration = Duration::from_secs(2);
const SCREEN: Size = Size::new(120, 40);
const LINES_A_FRAME: isize = 3;

/// What a run found, and how well it kept time.
pub struct Report {
    last_screen: String,
    lines: usize,
    matches: usize,
    timing: Timing,
}

#[derive(Debug, Default)]
struct Timing {
    frames: u64,
    /// The period boundaries that got no frame.
    missed: u64,
    /// The longest time from a frame's boundary to the end of its drawing.
    worst: Duration,
}

/// The state of a headless run.
pub struct Headless {
    viewer: Viewer,
    screen: Terminal<TestBackend>,
    flood_left: u64,
    first_frame: Option<Instant>,
    timing: Timing,
    failure: Option<anyhow::Error>,
}

/// Scrolls through the log until it is indexed and searched, and `flood` messages have run.
pub fn run(main: &RunLoop<Headless>, setup: Setup, flood: u64) -> Result<Report> {
    let frames = main.frames(FRAME_RATE, Headless::on_frame)?;
    let setup = Setup { input: setup.input.unwatched(), follow: false, ..setup };
    let mut state = Headless {
        viewer: Viewer::new(main, frames, setup),
        screen: Terminal::new(TestBackend::new(SCREEN.width, SCREEN.height))?,
        flood_left: flood,
        first_frame: None,
        timing: Timing::default(),
        failure: None,
    };
    state.viewer.fit(SCREEN);
    flood::start(main, flood, |state| state.flood_left -= 1)?;
    main.run(&mut state)?;

    let Headless { mut viewer, mut screen, timing, failure, .. } = state;
    let last_screen = text_of(screen.draw(|frame| viewer.draw(frame))?.buffer);
    let report = Report { last_screen, lines: viewer.lines(), matches: viewer.matches(), timing };
    failure.map_or(Ok(report), Err)
}

impl Host for Headless {
    fn viewer(&mut self) -> &mut Viewer {
        &mut self.viewer
    }
}

impl Headless {
    fn on_frame(&mut self, main: &RunLoop<Self>, frame: Frame<'_>) {
        let Ok(_) = self.screen.draw(|screen| self.viewer.draw(screen));
        // This requests the next frame, so every boundary has a frame or is counted as missed.
        self.viewer.scroll_around(LINES_A_FRAME);

        self.timing.frames += 1;
        self.timing.missed += frame.missed();
        self.timing.worst = self.timing.worst.max(main.now() - frame.target());

        let elapsed = frame.target() - *self.first_frame.get_or_insert(frame.target());
        let done = elapsed >= SHORTEST_RUN && self.viewer.is_settled() && self.flood_left == 0;
        self.failure = self.viewer.take_failure();
        if done || self.failure.is_some() {
            main.quit();
        }
    }
}

impl Report {
    pub fn to_json(&self) -> String {
        let report = serde_json::json!({
            "lines": self.lines,
            "matches": self.matches,
            "frames": self.timing.frames,
            "missed": self.timing.missed,
            "worst_ms": self.timing.worst_ms(),
        });
        report.to_string()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { last_screen, lines, matches, timing } = self;
        let Timing { frames, missed, .. } = timing;
        write!(out, "{last_screen}\n\nlines {lines}, matches {matches}, ")?;
        write!(out, "frames {frames}, missed {missed}, worst {:.1} ms", timing.worst_ms())
    }
}

impl Timing {
    fn worst_ms(&self) -> f64 {
        self.worst.as_micros() as f64 / 1000.0
    }
}

/// What a terminal would show for `buffer`, without the colours.
pub fn text_of(buffer: &Buffer) -> String {
    let row = |y| {
        let (mut text, mut x) = (String::new(), 0);
        while let Some(cell) = buffer.cell((x, y)) {
            text.push_str(cell.symbol());
            // A wide character hides the cell after it.
            x += cell.symbol().width().max(1) as u16;
        }
        text.trim_end().to_owned()
    };
    (0..buffer.area.height).map(row).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::viewer::tests::setup;

    #[test]
    fn a_stall_is_counted_in_full() {
        let (main, clock) = RunLoop::simulated().unwrap();
        // From just after one boundary to just after the twelfth beyond it, which is served.
        let stall = move |_: &mut Headless, _: &RunLoop<Headless>| {
            clock.advance(Duration::from_millis(100));
        };
        assert!(main.post_after(Duration::from_millis(501), stall).is_ok());
        let timing = run(&main, setup("one line\n"), 0).unwrap().timing;
        assert_eq!(timing.missed, 11);
        assert_eq!(timing.worst.as_millis(), 92);
        assert!(timing.frames + timing.missed > 240, "{timing:?}");
    }
}
