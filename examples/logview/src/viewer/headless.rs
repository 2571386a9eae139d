//! Running with no terminal: the viewer scrolls in memory, and its frames are measured.

use std::time::{Duration, Instant};

use anyhow::Result;
use mainspring::{Frame, RunLoop, Scene};
use mainspring_terminal::{Screen, Terminal};

use super::{Setup, Viewer};

const SHORTEST_RUN: Duration = Duration::from_secs(2);
const LINES_A_FRAME: isize = 3;

/// How well a headless run has kept time.
pub struct Headless {
    screen: Screen,
    _scroll: Scene,
    first_frame: Option<Instant>,
    frames: u64,
    /// The period boundaries that got no frame.
    missed: u64,
    /// The longest time from a frame's boundary to the end of its drawing.
    worst: Duration,
}

impl Viewer {
    /// A viewer that scrolls until the log is indexed and searched, and any flood has run.
    pub fn headless(main: &RunLoop<Self>, setup: Setup) -> Result<Self> {
        let (terminal, screen) = Terminal::in_memory(main, 120, 40)?;
        let setup = Setup { input: setup.input.unwatched(), follow: false, ..setup };
        let (first_frame, frames, missed, worst) = Default::default();
        let _scroll = main.stage().scene("scroll", Duration::MAX);
        let headless = Some(Headless { screen, _scroll, first_frame, frames, missed, worst });
        Ok(Self { headless, ..Self::new(main, terminal, setup) })
    }

    pub(super) fn measure(&mut self, main: &RunLoop<Self>, frame: Frame<'_>) {
        let (is_at_end, is_done) = (self.shows_last_line(), self.is_settled() && self.flood == 0);
        let Some(run) = &mut self.headless else { return };
        run.frames += 1;
        run.missed += frame.missed();
        run.worst = run.worst.max(main.now() - frame.target());

        let elapsed = frame.target() - *run.first_frame.get_or_insert(frame.target());
        if (elapsed >= SHORTEST_RUN && is_done) || self.failure.is_some() {
            return main.quit();
        }
        if is_at_end {
            self.viewport.go_to(0);
        } else {
            self.scroll(LINES_A_FRAME);
        }
        // This requests the next frame, so every boundary has a frame or is counted as missed.
        self.on_change();
    }

    /// What a headless run found, as JSON or after its last screen.
    pub fn report(&self, as_json: bool) -> Option<String> {
        let Headless { screen, frames, missed, worst, .. } = self.headless.as_ref()?;
        let (lines, matches, worst) =
            (self.lines(), self.matches(), worst.as_micros() as f64 / 1e3);
        Some(if as_json {
            let report = serde_json::json!({
                "lines": lines, "matches": matches, "frames": frames, "missed": missed, "worst_ms": worst,
            });
            report.to_string()
        } else {
            let timing = format!("frames {frames}, missed {missed}, worst {worst:.1} ms");
            format!("{}\n\nlines {lines}, matches {matches}, {timing}", screen.text())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::viewer::tests::setup;

    #[test]
    fn a_stall_is_counted_in_full() {
        let (main, clock) = RunLoop::<Viewer>::simulated().unwrap();
        // From just after one boundary to just after the twelfth beyond it, which is served.
        let stall = move |_: &mut _, _: &_| clock.advance(Duration::from_millis(100));
        assert!(main.post_after(Duration::from_millis(501), stall).is_ok());
        let mut viewer = Viewer::headless(&main, setup("one line\n")).unwrap();
        main.run(&mut viewer).unwrap();
        let Headless { frames, missed, worst, .. } = viewer.headless.unwrap();
        assert_eq!((missed, worst.as_millis()), (11, 92));
        assert!(frames + missed > 240, "{frames}");
    }
}
