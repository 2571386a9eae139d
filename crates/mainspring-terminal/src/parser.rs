//! Splits the terminal's bytes into sequences, wherever reads end, for `terminput` to decode.

use std::collections::VecDeque;
use std::time::Duration;

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

const BELL: u8 = 0x07;
const ESCAPE: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

/// Longer than any key or mouse report.
const LONGEST_SEQUENCE: usize = 64;
const LONGEST_REPLY: usize = 4096;

/// The Esc key is also the first byte of most sequences, so it is late by this much.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(50);
const SEQUENCE_TIMEOUT: Duration = Duration::from_millis(500);
/// Long, because the rest of a paste that was given up would be taken for commands.
const PASTE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Parser {
    /// The start of a sequence whose end has not come.
    partial: Vec<u8>,
}

impl Parser {
    pub(crate) fn feed(&mut self, bytes: &[u8], events: &mut VecDeque<Event>) {
        for &byte in bytes {
            if self.is_in_paste() {
                self.partial.push(byte);
                if self.partial.ends_with(PASTE_END) {
                    self.partial.truncate(self.partial.len() - PASTE_END.len());
                    self.finish(events);
                }
                continue;
            }
            if is_reply(&self.partial) {
                self.partial.push(byte);
                let is_whole = matches!(self.partial[..], [.., BELL] | [.., ESCAPE, b'\\']);
                if is_whole || self.partial.len() > LONGEST_REPLY {
                    self.partial.clear();
                }
                continue;
            }
            if !can_follow(&self.partial, byte) {
                self.finish(events);
            }
            self.partial.push(byte);
            if may_be_whole(&self.partial) {
                self.decode(events);
            }
        }
    }

    /// How long to wait for the rest of a sequence, if one has begun.
    pub(crate) fn timeout(&self) -> Option<Duration> {
        match self.partial[..] {
            [] => None,
            [ESCAPE] | [ESCAPE, b'O' | b']' | b'P'] => Some(ESCAPE_TIMEOUT),
            _ if self.is_in_paste() => Some(PASTE_TIMEOUT),
            _ => Some(SEQUENCE_TIMEOUT),
        }
    }

    /// Takes the partial sequence to be all that there is.
    pub(crate) fn finish(&mut self, events: &mut VecDeque<Event>) {
        let alt = |code| Event::Key(KeyEvent::new(code, KeyModifiers::ALT));
        events.extend(match &std::mem::take(&mut self.partial)[..] {
            [ESCAPE] => Some(Event::Key(KeyCode::Esc.into())),
            &[ESCAPE, key @ (b'[' | b'O' | b']' | b'P')] => Some(alt(KeyCode::Char(key.into()))),
            b"\x1bOM" => Some(Event::Key(KeyCode::Enter.into())),
            other => other.strip_prefix(PASTE_START).map(paste),
        });
    }

    fn is_in_paste(&self) -> bool {
        self.partial.starts_with(PASTE_START)
    }

    fn decode(&mut self, events: &mut VecDeque<Event>) {
        let is_csi = self.partial.starts_with(b"\x1b[");
        if !(is_csi && has_zero_coordinate(&self.partial)) {
            match terminput::Event::parse_from(&self.partial) {
                Ok(Some(event)) => events.extend(terminput_crossterm::to_crossterm(event)),
                Ok(None) if !is_csi => return,
                // Of those that `terminput` does not know, all but the keypad's Enter are dropped.
                Ok(None) | Err(_) => return self.finish(events),
            }
        }
        self.partial.clear();
    }
}

/// Whether `byte` can be part of the sequence, so that a broken one does not swallow the next key.
fn can_follow(partial: &[u8], byte: u8) -> bool {
    match partial {
        _ if byte == ESCAPE => false,
        [] | [ESCAPE] | [ESCAPE, b'[', b'M', ..] => true,
        [ESCAPE, b'O'] => b"ABCDFHMPQRS".contains(&byte),
        [ESCAPE, b']' | b'P'] => byte.is_ascii_digit() || b">!".contains(&byte),
        [ESCAPE, b'[', ..] => matches!(byte, b' '..=b'~') && partial.len() < LONGEST_SEQUENCE,
        _ => matches!(byte, 0x80..0xc0),
    }
}

/// A terminal's answer to a question, which a borrower may have asked just before it ended.
fn is_reply(partial: &[u8]) -> bool {
    matches!(partial, [ESCAPE, b']' | b'P', _, ..])
}

fn may_be_whole(partial: &[u8]) -> bool {
    match partial {
        [ESCAPE] | [ESCAPE, b'['] | [ESCAPE, b']' | b'P', ..] | PASTE_START => false,
        // The old mouse report, and the function keys of Linux's console, go on past a final byte.
        [ESCAPE, b'[', b'M', report @ ..] => report.len() == 3,
        [ESCAPE, b'[', b'['] => false,
        [ESCAPE, b'[', .., last] => matches!(last, b'@'..=b'~'),
        _ => true,
    }
}

/// Cells count from 1, but a drag that leaves the window can report 0. `terminput` overflows on it.
fn has_zero_coordinate(sequence: &[u8]) -> bool {
    let [parameters @ .., b'M' | b'm'] = sequence else { return false };
    let mut coordinates = parameters.split(|&byte| byte == b';').skip(1);
    coordinates.any(|digits| str::from_utf8(digits).is_ok_and(|it| it.parse() == Ok(0_u16)))
}

/// Terminals send the end of a pasted line as they send Enter.
fn paste(text: &[u8]) -> Event {
    Event::Paste(String::from_utf8_lossy(text).replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use ratatui::crossterm::event::KeyCode::{BackTab, Char, Down, Enter, Esc, F, PageDown, Up};
    use ratatui::crossterm::event::{MouseButton, MouseEvent, MouseEventKind};

    use super::*;

    fn parse<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<Event> {
        let (mut parser, mut events) = (Parser::default(), VecDeque::new());
        reads.into_iter().for_each(|read| parser.feed(read, &mut events));
        parser.finish(&mut events);
        events.into()
    }

    fn key(code: KeyCode) -> Event {
        Event::Key(code.into())
    }

    fn with(modifiers: KeyModifiers, code: KeyCode) -> Event {
        Event::Key(KeyEvent::new(code, modifiers))
    }

    fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
        Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
    }

    #[test]
    fn the_events_are_the_same_wherever_reads_end() {
        let cases: [(&[u8], Event); 19] = [
            (b"j", key(Char('j'))),
            (b"\x1b", key(Esc)),
            (b"\x1b[B", key(Down)),
            (b"\x1bOA", key(Up)),
            (b"\x1bOM", key(Enter)),
            (b"\x1bO", with(KeyModifiers::ALT, Char('O'))),
            (b".", key(Char('.'))),
            (b"\x1b[6~", key(PageDown)),
            (b"\x1b[[A", key(F(1))),
            (b"\x1b[Z", with(KeyModifiers::SHIFT, BackTab)),
            (b"\x1b[1;5A", with(KeyModifiers::CONTROL, Up)),
            (b"\x1b]", with(KeyModifiers::ALT, Char(']'))),
            ("\x1bé".as_bytes(), with(KeyModifiers::ALT, Char('é'))),
            ("🦀".as_bytes(), key(Char('🦀'))),
            (b"\x1b[<65;10;20M", mouse(MouseEventKind::ScrollDown, 9, 19)),
            (b"\x1b[M \xa1!", mouse(MouseEventKind::Down(MouseButton::Left), 128, 0)),
            (b"\x1b[O", Event::FocusLost),
            (b"\x1b[200~q\r\x1b[A\x03\r\n\x1b[201~", Event::Paste("q\n\x1b[A\x03\n".into())),
            (b"\x1b[", with(KeyModifiers::ALT, Char('['))),
        ];
        let (bytes, events): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        let bytes = bytes.concat();
        for length in 1..=bytes.len() {
            assert_eq!(parse(bytes.chunks(length)), events, "in reads of {length}");
        }
    }

    #[test]
    fn a_broken_or_unknown_sequence_is_dropped_and_spares_the_next_key() {
        let broken: [&[u8]; 11] = [
            b"\x1b]11;rgb:0000/0000/0000\x1b\\",
            b"\x1b]10;rgb:00/00/00\x07",
            b"\x1bP>|tmux 3.3\x1b\\",
            b"\xff",
            b"\xe2\x82",
            b"\x1b[1;",
            b"\x1b[>0;276;0c",
            b"\x1b[?1;2$y",
            b"\x1b[<32;0;5M",
            b"\x1b[<32;-3;5M",
            b"\x1b[201~",
        ];
        for bytes in broken {
            assert_eq!(parse([bytes, b"\r"]), [key(Enter)], "{}", bytes.escape_ascii());
            assert_eq!(parse([bytes, b"\x1b[B"]), [key(Down)], "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn no_noise_outlasts_the_next_key() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = b"\x1b\x1b[[[O<;;:+0019~Mmu?A\xc3\xa9\xff\r";
        for _ in 0..20_000 {
            let noise: Vec<_> = (0..12).map(|_| *random.choice(alphabet).unwrap()).collect();
            assert_eq!(parse([&noise[..], b"\x1b[B"]).last(), Some(&key(Down)), "{noise:?}");
        }
    }
}
