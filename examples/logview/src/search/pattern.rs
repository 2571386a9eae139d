//! What is searched for.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use memchr::memmem::Finder;
use regex::bytes::Regex;

use crate::visible;

/// How search text is read. It is the user's choice, and never guessed from the text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Syntax {
    Plain,
    Regex,
}

/// Search text, ready to be matched against one line at a time.
#[derive(Debug, Clone)]
pub enum Pattern {
    Plain(Box<Finder<'static>>),
    Regex(Regex),
}

impl Pattern {
    pub fn new(text: &[u8], syntax: Syntax) -> Result<Self> {
        ensure!(!text.contains(&b'\n'), "search text cannot hold a newline");
        let text = &visible::composed(text);
        Ok(match syntax {
            Syntax::Plain => Self::Plain(Box::new(Finder::new(text).into_owned())),
            Syntax::Regex => Self::Regex(compile(text).context("bad regex")?),
        })
    }

    pub fn text(&self) -> &[u8] {
        match self {
            Self::Plain(finder) => finder.needle(),
            Self::Regex(regex) => regex.as_str().as_bytes(),
        }
    }

    /// How many bytes it takes to decide on a match, unless it may take the whole line.
    pub fn reach(&self) -> Option<usize> {
        match self {
            Self::Plain(finder) => Some(finder.needle().len()),
            Self::Regex(_) => None,
        }
    }

    /// Where the first match in `line` begins.
    pub fn find(&self, line: &[u8]) -> Option<usize> {
        match self {
            Self::Plain(finder) => finder.find(line),
            Self::Regex(regex) => regex.find(line).map(|found| found.start()),
        }
    }

    /// Every match in `line`, in order.
    pub fn find_all(&self, line: &[u8]) -> Vec<Range<usize>> {
        match self {
            Self::Plain(finder) => {
                finder.find_iter(line).map(|start| start..start + finder.needle().len()).collect()
            }
            Self::Regex(regex) => regex.find_iter(line).map(|found| found.range()).collect(),
        }
    }
}

fn compile(text: &[u8]) -> Result<Regex> {
    Regex::new(str::from_utf8(text)?).map_err(|error| {
        // A syntax error draws the pattern over several lines, and names the cause on the last.
        let drawing = error.to_string();
        anyhow!("{}", drawing.lines().last().unwrap_or_default().trim_start_matches("error: "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_regex_gives_punctuation_a_meaning() {
        let find_all = |syntax| Pattern::new(b"a.", syntax).unwrap().find_all(b"ab a. A. a.");
        assert_eq!(find_all(Syntax::Plain), [3..5, 9..11]);
        assert_eq!(find_all(Syntax::Regex), [0..2, 3..5, 9..11]);
    }

    #[test]
    fn a_bad_regex_is_explained_in_one_line() {
        let error = Pattern::new(b"(a", Syntax::Regex).unwrap_err();
        assert_eq!(format!("{error:#}"), "bad regex: unclosed group");
    }
}
