//! What `top` shows of one loop.

use mainspring_inspect::__command::protocol::{Activity, Cost, Loop, Program};

use crate::chart::{self, Chart};
use crate::state;
use crate::styled::Line;
use crate::styled::Style::{Faint, Origin, Plain, Strong};
use crate::words::{self, time};

/// A smaller screen gives up the chart, and some columns, to have room for the lines.
const ROWS_FOR_CHART: usize = 13;
const WIDTH_FOR_ALL_COLUMNS: usize = 78;

pub struct Page<'a> {
    pub program: &'a Program,
    pub loops: &'a [Loop<Activity>],
    pub shown: usize,
    pub width: usize,
    /// None if it may be as long as it likes.
    pub height: Option<usize>,
}

impl Page<'_> {
    pub fn draw(&self) -> Vec<Line> {
        let Some(shown) = self.loops.get(self.shown) else { return Vec::new() };
        let Activity { window_ms, ref frames, lines: ref costs, .. } = shown.details;
        let mut lines =
            vec![self.title(shown), status(shown), chart::summary(frames), Line::default()];

        if !frames.is_empty() && self.height.is_none_or(|height| height >= ROWS_FOR_CHART) {
            // Its two halves get up to a third of the screen.
            let rows = self.height.map_or(4, |height| ((height - 1) / 7).min(5));
            let ends = [format!("{} ago", time(window_ms)), "now".to_owned()];
            lines.extend(
                Chart { frames, span_ms: -window_ms..0.0, ends, width: self.width, rows }.draw(),
            );
            lines.push(Line::default());
        }

        let kinds = words::widest(costs.iter().map(|cost| &cost.kind)).max("KIND".len());
        let heads = self.columns(["BUSY", "SELF", "LONGEST", "WAITED", "CALLS", "KIND"], kinds);
        lines.push(Line::of(Faint, heads + "LINE"));
        lines.extend(costs.iter().map(|cost| self.row(cost, window_ms, kinds)));
        lines.truncate(self.height.unwrap_or(usize::MAX));
        lines
    }

    fn title(&self, shown: &Loop<Activity>) -> Line {
        let Program { pid, name, .. } = self.program;
        let title =
            Line::of(Strong, name).and(Plain, format_args!(", pid {pid}, loop {}", shown.name));
        match self.loops.len() {
            1 => title,
            count => title.and(Faint, format_args!(" ({} of {count})", self.shown + 1)),
        }
    }

    fn columns(
        &self,
        [busy, total, longest, waited, calls, kind]: [&str; 6],
        kinds: usize,
    ) -> String {
        if self.width < WIDTH_FOR_ALL_COLUMNS {
            return format!("{busy:>6} {longest:>9}  ");
        }
        format!("{busy:>6} {total:>9} {longest:>9} {waited:>9} {calls:>7}  {kind:kinds$}  ")
    }

    fn row(&self, cost: &Cost, window_ms: f64, kinds: usize) -> Line {
        let Cost { kind, origin, calls, self_ms, longest_ms, waited_ms, label, via } = cost;
        let (share, total, longest) =
            (percent(*self_ms, window_ms), time(*self_ms), time(*longest_ms));
        let figures = self.columns(
            [&share, &total, &longest, &time(*waited_ms), &calls.to_string(), kind],
            kinds,
        );
        // The end of a path says the most.
        let room =
            self.height.map_or(usize::MAX, |_| self.width.saturating_sub(figures.chars().count()));
        let origin = match origin.chars().count().saturating_sub(room) {
            0 => origin.clone(),
            excess => ['…'].into_iter().chain(origin.chars().skip(excess + 1)).collect(),
        };
        Line::of(Plain, figures)
            .and(Origin, origin)
            .and(Plain, words::detail(label.as_deref(), via.as_deref()))
    }
}

fn status(shown: &Loop<Activity>) -> Line {
    let Activity { window_ms, busy_ms, ref scenes, .. } = shown.details;
    let busy =
        format!("; busy for {} of the last {}", percent(busy_ms, window_ms), time(window_ms));
    scenes.iter().fold(state::describe(shown.state()).and(Plain, busy), |line, scene| {
        line.and(Plain, format_args!("; scene {}", scene.name))
    })
}

fn percent(part: f64, whole: f64) -> String {
    format!("{:.1}%", if whole > 0.0 { 100.0 * part / whole } else { 0.0 })
}
