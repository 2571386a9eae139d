//! A line as the user sees it, which is what is searched and drawn.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const ESCAPE: u8 = 0x1b;

/// The most bytes in a colour code. One that sets three 24-bit colours has 53.
pub const LONGEST_CODE: usize = 64;

const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// A line without its colour codes, invisible characters and final CR, with accents composed, and
/// with no-break spaces as spaces.
pub struct Visible<'a> {
    pub text: Cow<'a, [u8]>,
    /// Pairs of an offset in the text and the same place in the line, after each change.
    marks: Vec<(usize, usize)>,
}

impl<'a> Visible<'a> {
    #[inline]
    pub fn of(line: &'a [u8]) -> Self {
        let line = without_cr(line);
        let mut visible = Self { text: line.into(), marks: Vec::new() };
        if !is_plain(line) {
            visible.replace(colour_codes(line).map(|code| (code, String::new())).collect());
            visible.replace(unseen_characters(&visible.text));
        }
        visible
    }

    /// Where this byte of the text is in the line.
    pub fn line_offset(&self, offset: usize) -> usize {
        self.translate(offset, |mark| mark)
    }

    /// Where this byte of the line is in the text. If it is not, the place of the next that is.
    pub fn text_offset(&self, offset: usize) -> usize {
        self.translate(offset, |(text, line)| (line, text)).min(self.text.len())
    }

    fn translate(&self, offset: usize, sides: fn((usize, usize)) -> (usize, usize)) -> usize {
        let next = self.marks.partition_point(|&mark| sides(mark).0 <= offset);
        let (from, to) = next.checked_sub(1).map_or((0, 0), |last| sides(self.marks[last]));
        (to + offset - from).min(self.marks.get(next).map_or(usize::MAX, |&mark| sides(mark).1))
    }

    /// Replaces these parts of the text, which are in order.
    fn replace(&mut self, changes: Vec<(Range<usize>, String)>) {
        if changes.is_empty() {
            return;
        }
        let (mut text, mut marks) = (Vec::with_capacity(self.text.len()), Vec::new());
        let (mut kept, mut earlier) = (0, self.marks.iter().peekable());
        let end = self.text.len()..self.text.len();
        for (part, replacement) in changes.into_iter().chain([(end, String::new())]) {
            while let Some(&(at, line)) = earlier.next_if(|mark| mark.0 <= part.start) {
                marks.extend(at.checked_sub(kept).map(|run| (text.len() + run, line)));
            }
            text.extend_from_slice(&self.text[kept..part.start]);
            text.extend_from_slice(replacement.as_bytes());
            marks.push((text.len(), self.line_offset(part.end)));
            kept = part.end;
        }
        *self = Self { text: text.into(), marks };
    }
}

/// Whether the lines in `bytes` are seen as they are, but for their CRs.
pub fn is_plain(bytes: &[u8]) -> bool {
    bytes.is_ascii() && memchr::memchr(ESCAPE, bytes).is_none()
}

pub fn without_cr(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// The codes that set a colour or a style, and two that grep, gcc and `tput` write beside those.
pub fn colour_codes(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(ESCAPE, line).filter_map(|start| {
        let length = match &line[start + 1..line.len().min(start + LONGEST_CODE)] {
            [b'[', b'K', ..] | [b'(', b'B', ..] => 3,
            [b'[', b'0', b'K', ..] => 4,
            [b'[', rest @ ..] => {
                let end = rest.iter().position(|byte| !matches!(byte, b'0'..=b';'))?;
                (rest[end] == b'm').then_some(end + 3)?
            }
            _ => return None,
        };
        Some(start..start + length)
    })
}

/// Search text with its accents and spaces as those of the lines are.
pub fn composed(text: &[u8]) -> Vec<u8> {
    str::from_utf8(text).map_or(text.into(), |text| compose(text).into())
}

fn compose(text: &str) -> String {
    text.nfc().map(|it| if NO_BREAK_SPACES.contains(&it) { ' ' } else { it }).collect()
}

/// The characters that are not seen as they are, each with what is seen in its place.
fn unseen_characters(text: &[u8]) -> Vec<(Range<usize>, String)> {
    let is_as_seen = |text: &str| {
        let mut others = text.chars().filter(|it| !it.is_ascii());
        others.all(|it| {
            it.width() != Some(0)
                && !NO_BREAK_SPACES.contains(&it)
                && is_nfc_quick([it].into_iter()) == IsNormalized::Yes
        })
    };
    if text.is_ascii() || text.utf8_chunks().all(|chunk| is_as_seen(chunk.valid())) {
        return Vec::new();
    }
    let graphemes = text.grapheme_indices().filter(|&(_, _, it)| !is_as_seen(it));
    let change = |(start, end, grapheme): (usize, usize, &str)| {
        let seen = if grapheme.width() == 0 { String::new() } else { compose(grapheme) };
        (seen != grapheme).then_some((start..end, seen))
    };
    graphemes.filter_map(change).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_is_what_the_user_sees() {
        for (line, text) in [
            ("\x1b[1;31mERROR\x1b[0m disk\r", "ERROR disk"),
            ("\x1b[01;31m\x1b[Kgrep\x1b[m\x1b[K \x1b[38:5:9mtput\x1b(B\x1b[m", "grep tput"),
            ("cafe\u{301} e\x1b[0m\u{301} \u{1112}\u{1161}\u{11ab}", "café é 한"),
            ("9:41\u{202f}AM\u{a0}!", "9:41 AM !"),
            ("\u{feff}zero\u{200b}width 👩\u{200d}🔬", "zerowidth 👩\u{200d}🔬"),
            (
                "\x1b[2J\x1b[>4;2m\x1b]0;title\x07\r\x1b[31",
                "\x1b[2J\x1b[>4;2m\x1b]0;title\x07\r\x1b[31",
            ),
        ] {
            assert_eq!(Visible::of(line.as_bytes()).text.as_bstr(), text);
        }
    }

    #[test]
    fn offsets_lead_both_ways() {
        let line = "\u{feff}\x1b[1ma\x1b[0m\x1b[2mbe\x1b[m\u{301}c\u{200b}\x1b[3mde\u{301}f\x1b[0m";
        let visible = Visible::of(line.as_bytes());
        for letter in ["a", "b", "c", "d", "f"] {
            let (in_line, in_text) =
                (line.find(letter).unwrap(), visible.text.find(letter).unwrap());
            assert_eq!(visible.line_offset(in_text), in_line, "{letter}");
            assert_eq!(visible.text_offset(in_line), in_text, "{letter}");
        }
        assert_eq!(visible.text_offset(line.find("[2m").unwrap()), 1);
    }
}
