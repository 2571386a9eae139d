//! Frame times as bars.
//!
//! The lower half spans the frames' budget, and the upper half the rest of the worst frame. So one
//! hang does not flatten all else, and what is late is what crosses the line.

use std::ops::Range;

use mainspring_inspect::__command::{Frame, FrameStats};

use crate::styled::{Line, Style};
use crate::words;

const EIGHTHS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const BUDGET_LINE: char = '¯';
/// The width of the labels on the left.
const LABEL: usize = 9;

pub struct Chart<'a> {
    pub frames: &'a [Frame],
    /// The times at the left and right edges, in milliseconds, and their labels.
    pub span_ms: Range<f64>,
    pub ends: [String; 2],
    pub width: usize,
    /// The height of each half.
    pub rows: usize,
}

impl Chart<'_> {
    /// Nothing, if there are no frames.
    pub fn draw(&self) -> Vec<Line> {
        let Some(stats) = FrameStats::of(self.frames) else { return Vec::new() };
        let budget = stats.median_budget_ms;
        let ceiling = stats.worst_ms.max(2.0 * budget);
        let half = 8.0 * self.rows as f64;
        let eighths = |frame: &Frame| {
            let over = (frame.time_ms - budget) / (ceiling - budget);
            let height = if over > 0.0 { 1.0 + over } else { frame.time_ms / budget };
            ((height * half).ceil() as usize).max(1)
        };

        let columns = self.worst_of_each_column();
        let row = |row: usize| {
            let is_budget_row = row + 1 == self.rows;
            let axis = match row + 1 {
                _ if is_budget_row => format!("{:>LABEL$} ┤", words::time(budget)),
                top if top == 2 * self.rows => format!("{:>LABEL$} ┤", words::time(ceiling)),
                _ => format!("{:LABEL$} │", ""),
            };
            columns.iter().fold(Line::of(Style::Faint, axis), |line, frame| {
                match frame.map(|frame| (frame.late, eighths(frame).saturating_sub(8 * row))) {
                    Some((late, part @ 1..)) => line
                        .and(if late { Style::Bad } else { Style::Good }, EIGHTHS[part.min(8) - 1]),
                    _ if is_budget_row => line.and(Style::Faint, BUDGET_LINE),
                    _ => line.and(Style::Plain, ' '),
                }
            })
        };
        let [left, right] = &self.ends;
        let room = columns.len().saturating_sub(left.chars().count());
        let foot = [
            format!("{:LABEL$} └{}", "", "─".repeat(columns.len())),
            format!("{:LABEL$}  {left}{right:>room$}", ""),
        ];
        (0..2 * self.rows).rev().map(row).chain(foot.map(|it| Line::of(Style::Faint, it))).collect()
    }

    fn worst_of_each_column(&self) -> Vec<Option<&Frame>> {
        let count = self.width.saturating_sub(LABEL + 3).max(1);
        let mut columns = vec![None::<&Frame>; count];
        let Range { start, end } = self.span_ms;
        for frame in self.frames {
            let position = (frame.at_ms - start) / (end - start) * count as f64;
            let column = &mut columns[(position as usize).min(count - 1)];
            if column.is_none_or(|worst| (worst.late, worst.time_ms) < (frame.late, frame.time_ms))
            {
                *column = Some(frame);
            }
        }
        columns
    }
}

/// How many frames there were, how many were late, and how long they took.
pub fn summary(frames: &[Frame]) -> Line {
    let Some(stats) = FrameStats::of(frames) else { return Line::of(Style::Plain, "No frames") };
    let (median, worst) = (words::time(stats.median_ms), words::time(stats.worst_ms));
    let line = Line::of(Style::Plain, format_args!("{}, ", words::count(frames.len(), "frame")));
    let line = match stats.late {
        0 => line.and(Style::Good, "none late"),
        late => line.and(Style::Bad, format_args!("{late} late")),
    };
    line.and(Style::Plain, format_args!("; median {median}, worst {worst}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_shows_its_worst_frame_and_only_a_late_one_crosses_the_line() {
        let frames =
            [(0.0, 0.0), (1.0, 5.0), (2.0, 100.0), (2.5, 1.0), (4.0, 10.0), (6.0, 10.1)].map(
                |(at_ms, time_ms)| Frame { at_ms, time_ms, budget_ms: 10.0, late: time_ms > 10.0 },
            );
        let ends = ["0", "6"].map(String::from);
        let chart = Chart { frames: &frames, span_ms: 0.0..6.0, ends, width: 18, rows: 1 };
        let rows: Vec<_> = chart.draw().iter().map(|line| line.render(false)).collect();
        let expected =
            [" 100.0 ms ┤  █  ▁", "  10.0 ms ┤▁▄█¯██", "          └──────", "           0    6"];
        assert_eq!(rows, expected);
    }
}
