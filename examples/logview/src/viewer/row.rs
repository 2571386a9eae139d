//! One line of the log as one row of the screen.

use std::io;
use std::ops::Range;

use ansi_to_tui::IntoText;
use memchr::memmem;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use super::viewport::Viewport;
use crate::log::Log;
use crate::search::Pattern;
use crate::text;
use crate::visible::{self, Visible};

/// Enough for a row in which each letter has a colour of its own.
pub const BYTES_A_COLUMN: u64 = 32;

/// How much is read on each side of the screen, to highlight matches that cross its edges.
const MARGIN: u64 = 1024;

pub const MATCH: Style = Style::new().fg(Color::Black).bg(Color::Yellow);
const ESCAPED: Style = Style::new().add_modifier(Modifier::DIM);
const LEVELS: [(&str, Color); 4] = [
    ("FATAL", Color::Red),
    ("ERROR", Color::Red),
    ("WARNING", Color::Yellow),
    ("WARN", Color::Yellow),
];

/// The part of a line that is on the screen.
pub struct Row {
    pub text: Line<'static>,
    /// Whether the line goes on beyond the right edge.
    pub is_cut: bool,
}

impl Row {
    /// Reads only around what is in sight, so a line's length does not add to the cost.
    pub fn read(
        log: &Log,
        line: usize,
        viewport: &Viewport,
        pattern: Option<&Pattern>,
    ) -> io::Result<Self> {
        let start = viewport.left.saturating_sub(MARGIN);
        let end = viewport.left + viewport.columns * BYTES_A_COLUMN + MARGIN;
        let bytes = log.read(line, start..end)?;
        let (visible, colours) = (Visible::of(&bytes), colours(&bytes));
        let seen = &visible.text[..];
        let edge =
            text::character_start(seen, visible.text_offset((viewport.left - start) as usize));
        let matches = pattern.map(|pattern| pattern.find_all(seen)).unwrap_or_default();
        let level = level(seen).filter(|_| colours.is_empty());

        let mut row = Self { text: Line::default(), is_cut: false };
        let mut width = 0;
        for glyph in text::glyphs(&seen[edge..]) {
            width += glyph.width as u64;
            if width > viewport.columns {
                row.is_cut = true;
                break;
            }
            let offset = edge + glyph.offset;
            let style = match &level {
                _ if covers(&matches, offset) => MATCH,
                _ if glyph.is_escaped => ESCAPED,
                Some((word, color)) if word.contains(&offset) => Style::new().fg(*color),
                _ => {
                    let codes = colours.partition_point(|it| it.0 < visible.line_offset(offset));
                    colours[..codes].last().map_or(Style::new(), |it| it.1)
                }
            };
            row.push(&glyph.text, style);
        }
        Ok(row)
    }

    fn push(&mut self, text: &str, style: Style) {
        match self.text.spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(text),
            _ => self.text.push_span(Span::styled(text.to_owned(), style)),
        }
    }
}

/// Where each colour code begins, and the style of the text after it.
fn colours(bytes: &[u8]) -> Vec<(usize, Style)> {
    let codes: Vec<_> = visible::colour_codes(bytes).collect();
    // The parser would drop other escapes, so it gets only the codes, and a letter to style for each.
    let letters = codes.iter().map(|code| String::from_utf8_lossy(&bytes[code.clone()]) + "x");
    let letters = letters.collect::<String>().replace("::", ";").replace(':', ";");
    let spans = letters.into_text().unwrap_or_default().into_iter().flatten();
    // A log may not hide its text.
    let styles = spans.map(|span| span.style.remove_modifier(Modifier::HIDDEN));
    codes.iter().map(|code| code.start).zip(styles).collect()
}

fn covers(ranges: &[Range<usize>], offset: usize) -> bool {
    let next = ranges.partition_point(|range| range.end <= offset);
    ranges.get(next).is_some_and(|range| range.contains(&offset))
}

/// The word that says how severe a line is, and its colour.
fn level(bytes: &[u8]) -> Option<(Range<usize>, Color)> {
    LEVELS.into_iter().find_map(|(word, color)| {
        memmem::find(bytes, word.as_bytes()).map(|start| (start..start + word.len(), color))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Syntax;

    /// Ten columns of `line` from `left`, with matches in brackets and a cut as `>`.
    fn row(line: &str, left: u64, regex: &str) -> String {
        let mut viewport = Viewport::new();
        (viewport.left, viewport.columns) = (left, 10);
        let pattern = Pattern::new(regex.as_bytes(), Syntax::Regex).unwrap();
        let row = Row::read(&Log::of(line.as_bytes()), 0, &viewport, Some(&pattern)).unwrap();
        let show = |span: &Span| match span.style {
            MATCH => format!("[{span}]"),
            _ => span.to_string(),
        };
        row.text.iter().map(show).chain(row.is_cut.then(|| ">".into())).collect()
    }

    #[test]
    fn highlights_stay_in_place_after_wide_and_escaped_characters() {
        assert_eq!(row("日\x1bab ab", 0, "ab"), "日^[[ab] [ab]");
    }

    #[test]
    fn colour_codes_take_no_room_and_a_match_may_span_them() {
        assert_eq!(row("\x1b[31mred\x1b[0m cafe\u{301} x", 0, "d café"), "re[d café] x");
        assert_eq!(row("a\x1b[31mred", 3, "e"), "r[e]d");
    }

    #[test]
    fn colour_codes_are_shown_as_colour() {
        let line =
            b"a\x1b[1;31m\x1b[Kb\x1b[38;5;99mc\x1b[22;48:2::1:2:3md\x1b(B\x1b[mERROR\x1b[8;4mf";
        let mut viewport = Viewport::new();
        viewport.columns = 20;
        let row = Row::read(&Log::of(line), 0, &viewport, None).unwrap().text;
        let styles: Vec<_> = row
            .iter()
            .map(|it| (&*it.content, it.style.fg, it.style.bg, it.style.add_modifier))
            .collect();
        let (plain, purple) = (Modifier::empty(), Some(Color::Indexed(99)));
        let expected = [
            ("a", None, None, plain),
            ("b", Some(Color::Red), None, Modifier::BOLD),
            ("c", purple, None, Modifier::BOLD),
            ("d", purple, Some(Color::Rgb(1, 2, 3)), plain),
            ("ERROR", None, None, plain),
            ("f", None, None, Modifier::UNDERLINED),
        ];
        assert_eq!(styles, expected);
    }

    #[test]
    fn a_match_that_crosses_an_edge_is_highlighted() {
        assert_eq!(row("needle......needle", 4, "needle"), "[le]......[ne]>");
    }

    #[test]
    fn an_edge_is_not_the_start_of_the_line() {
        assert_eq!(row("abab", 2, "^ab"), "ab");
    }

    #[test]
    fn a_wide_character_is_never_split() {
        assert_eq!(row("a日本語日本", 0, ""), "a日本語日>");
        assert_eq!(row("a日本", 2, ""), "日本");
    }

    #[test]
    fn panning_past_a_line_leaves_its_row_empty() {
        assert_eq!([row("short", 9, ""), row("short", 9000, "")], ["", ""]);
    }
}
