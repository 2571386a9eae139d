//! Matching lines that arrive in chunks.

use memchr::{memchr_iter, memrchr};

use super::Pattern;
use crate::visible::{self, ESCAPE, LONGEST_CODE, Visible};

/// Finds the hits in a log. A hit is the offset of the first match in a line.
pub struct Scanner {
    pattern: Pattern,
    /// The part of the open line, the one with no newline yet, that a match could still need.
    open: Vec<u8>,
    /// A hit in the part of the open line that has been let go.
    early_hit: Option<u64>,
    offset: u64,
}

impl Scanner {
    pub fn new(pattern: Pattern) -> Self {
        Self { pattern, open: Vec::new(), early_hit: None, offset: 0 }
    }

    /// How many bytes it has been fed.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Takes the next bytes of the log, and returns the hits in the lines that they end.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<u64> {
        let mut hits = Vec::new();
        let mut start = 0;
        // Asking once for the chunk is much quicker than asking for each line.
        let is_plain = visible::is_plain(chunk);
        for newline in memchr_iter(b'\n', chunk) {
            let line = &chunk[start..newline];
            if start == 0 {
                self.extend_open_line(line);
                hits.extend(self.early_hit.take().or_else(|| self.search_open_line()));
                self.open.clear();
            } else {
                let found = match is_plain {
                    true => self.pattern.find(visible::without_cr(line)),
                    false => self.find(line),
                };
                hits.extend(found.map(|at| self.offset + at as u64));
                self.offset += line.len() as u64;
            }
            self.offset += 1;
            start = newline + 1;
        }
        self.extend_open_line(&chunk[start..]);
        self.trim_open_line();
        hits
    }

    /// The hit in the open line, if the log were to end here. More bytes may undo it.
    pub fn open_hit(&self) -> Option<u64> {
        self.early_hit.or_else(|| (!self.open.is_empty()).then(|| self.search_open_line())?)
    }

    fn find(&self, line: &[u8]) -> Option<usize> {
        let visible = Visible::of(line);
        self.pattern.find(&visible.text).map(|at| visible.line_offset(at))
    }

    fn extend_open_line(&mut self, bytes: &[u8]) {
        self.open.extend(bytes);
        self.offset += bytes.len() as u64;
    }

    fn search_open_line(&self) -> Option<u64> {
        self.find(&self.open).map(|at| self.offset - (self.open.len() - at) as u64)
    }

    /// Keeps memory bounded however long the line is, if the pattern allows it.
    fn trim_open_line(&mut self) {
        // Each byte of a match may have a colour code, and the last may have an accent to come.
        let needed = self.pattern.reach().map(|reach| (reach + 2) * LONGEST_CODE);
        let Some(cut) = needed.and_then(|it| self.open.len().checked_sub(it)) else { return };
        // The rest of a code that was cut in two would be taken for text.
        let near = cut.saturating_sub(LONGEST_CODE);
        let cut = memrchr(ESCAPE, &self.open[near..cut]).map_or(cut, |at| near + at);
        let kept_from = self.offset - (self.open.len() - cut) as u64;
        self.early_hit = self.open_hit().filter(|&hit| hit < kept_from);
        self.open.drain(..cut);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Syntax;

    fn scanner(text: &str, syntax: Syntax) -> Scanner {
        Scanner::new(Pattern::new(text.as_bytes(), syntax).unwrap())
    }

    /// Checks the hits in `log` for each size of chunk up to 32.
    #[track_caller]
    fn assert_hits(log: &str, text: &str, syntax: Syntax, expected: &[u64]) {
        for size in 1..=log.len().min(32) {
            let mut scanner = scanner(text, syntax);
            let mut hits: Vec<_> =
                log.as_bytes().chunks(size).flat_map(|chunk| scanner.feed(chunk)).collect();
            hits.extend(scanner.open_hit());
            assert_eq!(hits, expected, "in chunks of {size}");
        }
    }

    #[test]
    fn a_line_has_one_hit_however_often_it_matches() {
        for syntax in [Syntax::Plain, Syntax::Regex] {
            assert_hits("abc abc\nab\nc\n..abc..\nabc", "abc", syntax, &[0, 15, 21]);
        }
    }

    #[test]
    fn empty_text_matches_every_line() {
        for syntax in [Syntax::Plain, Syntax::Regex] {
            assert_hits("ab\n\nc\n", "", syntax, &[0, 3, 4]);
            assert_hits("\nab", "", syntax, &[0, 1]);
        }
    }

    #[test]
    fn a_regex_sees_one_whole_line_at_a_time() {
        assert_hits("a\nb\na b\n", r"a\sb", Syntax::Regex, &[4]);
        assert_hits("xaz\na--z\nazx\n", "^a.*z$", Syntax::Regex, &[4]);
    }

    #[test]
    fn a_search_sees_what_the_user_sees_however_long_the_line() {
        let filler = "\x1b[31mx".repeat(110);
        let log = format!("{filler}a\x1b[0m cafe\u{301}{filler}\r\n");
        for syntax in [Syntax::Plain, Syntax::Regex] {
            assert_hits(&log, "a café", syntax, &[filler.len() as u64]);
            assert_hits(&log, "a cafe\u{301}", syntax, &[filler.len() as u64]);
            assert_hits(&log, "cafe", syntax, &[]);
            assert_hits(&log, "1", syntax, &[]);
        }
        assert_hits("a\x1b[0m\r\n\x1b[1mb\n", "a$|^b", Syntax::Regex, &[0, 11]);
    }

    #[test]
    fn the_rest_of_a_line_may_undo_its_hit() {
        let mut scanner = scanner("ok$", Syntax::Regex);
        assert_eq!((scanner.feed(b"ok"), scanner.open_hit()), (vec![], Some(0)));
        assert_eq!((scanner.feed(b"ay\n"), scanner.open_hit()), (vec![], None));
    }

    #[test]
    fn plain_text_does_not_hold_a_long_line() {
        let mut scanner = scanner("needle", Syntax::Plain);
        for _ in 0..100 {
            scanner.feed(&[b'x'; 1000]);
        }
        assert!(scanner.open.len() < 1000);
    }
}
