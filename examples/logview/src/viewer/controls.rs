//! What the keys and the wheel do.

use mainspring::{Mode, RunLoop};
use mainspring_terminal::{Event, KeyCode, KeyEvent, KeyModifiers, MouseEventKind};

use super::Viewer;
use super::viewport::Viewport;
use crate::search::Syntax;

/// The help's private mode. Messages and batches are not in it, so the log stands still behind the
/// help, and the offloads wait once their batches are full.
pub const HELP: Mode = Mode::new("logview.help");

const WHEEL_LINES: isize = 3;
const WHEEL_BYTES: i64 = 8;

/// The keys, as the help lists them.
pub const KEYS: [(&str, &str); 16] = [
    ("j k  Down Up  wheel", "a line down, up"),
    ("Space b  PgDn PgUp", "a page down, up"),
    ("d u", "half a page down, up"),
    ("Right Left", "sideways"),
    ("^ $", "start, end of the lines"),
    ("g  Home", "first line"),
    ("G  End", "last line, and follow"),
    ("F", "follow, or stop following"),
    (":123  123g  50%", "go to a line, or part of the way"),
    ("/", "search as you type"),
    ("Ctrl-R", "in a search: plain or regex"),
    ("n N", "next, previous matching line"),
    ("Esc", "cancel the search"),
    ("Ctrl-L  Ctrl-Z", "repaint, suspend"),
    ("? h  F1", "this help"),
    ("q  Ctrl-C", "quit"),
];

/// What is being typed on the bottom row.
pub enum Prompt {
    Line { digits: String },
    Search { text: String, origin: Viewport },
}

/// A key, less the distinctions that no binding makes.
#[derive(Clone, Copy)]
enum Key {
    Char(char),
    Control(char),
    Named(KeyCode),
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        match (event.code, event.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('h'), true) => Self::Named(KeyCode::Backspace),
            (KeyCode::Char('j'), true) => Self::Named(KeyCode::Enter),
            (KeyCode::Char(letter), true) => Self::Control(letter),
            (KeyCode::Char(character), false) => Self::Char(character),
            (code, _) => Self::Named(code),
        }
    }
}

impl Viewer {
    pub(super) fn on_event(&mut self, main: &RunLoop<Self>, event: Event) {
        let is_in_help = main.current_mode() == Some(HELP);
        match event {
            Event::Key(key) => match Key::from(key) {
                Key::Control('l') => self.terminal.repaint(),
                Key::Control('z') => self.terminal.suspend(),
                _ if is_in_help => main.stop(),
                // No key is bound to Alt, so this is a letter that was typed just after Esc.
                letter @ Key::Char(_) if key.modifiers.contains(KeyModifiers::ALT) => {
                    self.on_any_key(main, Key::Named(KeyCode::Esc));
                    self.on_any_key(main, letter);
                }
                key => self.on_any_key(main, key),
            },
            Event::Mouse(mouse) if !is_in_help => self.on_wheel(mouse.kind),
            Event::Paste(text) => self.on_paste(text.lines().next().unwrap_or_default()),
            _ => {}
        }
    }

    fn on_any_key(&mut self, main: &RunLoop<Self>, key: Key) {
        self.notice = self.notice.take().filter(|_| self.is_confirming(key));
        match self.prompt {
            Some(Prompt::Line { .. }) => self.on_line_key(key),
            Some(Prompt::Search { .. }) => self.on_search_key(main, key),
            None => self.on_key(main, key),
        }
    }

    fn on_paste(&mut self, line: &str) {
        match &mut self.prompt {
            Some(Prompt::Line { digits }) => {
                digits.extend(line.chars().filter(char::is_ascii_digit))
            }
            Some(Prompt::Search { text, .. }) => {
                text.push_str(line);
                self.search_after_pause();
            }
            None => {}
        }
    }

    /// Enter at a prompt must not hide what is wrong with the text.
    fn is_confirming(&self, key: Key) -> bool {
        self.prompt.is_some() && matches!(key, Key::Named(KeyCode::Enter))
    }

    fn on_key(&mut self, main: &RunLoop<Self>, key: Key) {
        use Key::{Char, Control, Named};

        let page = self.viewport.rows.max(1) as isize;
        let stride = (self.viewport.columns / 4).max(1) as i64;
        match key {
            Char('j') | Named(KeyCode::Down | KeyCode::Enter) => self.scroll(1),
            Char('k') | Named(KeyCode::Up) => self.scroll(-1),
            Char(' ' | 'f') | Control('f') | Named(KeyCode::PageDown) => self.scroll(page),
            Char('b') | Control('b') | Named(KeyCode::PageUp) => self.scroll(-page),
            Char('d') | Control('d') => self.scroll((page + 1) / 2),
            Char('u') | Control('u') => self.scroll(-(page + 1) / 2),
            Named(KeyCode::Right) => self.pan(stride),
            Named(KeyCode::Left) => self.pan(-stride),
            Char('^') => self.pan(i64::MIN),
            Char('$') => self.pan(i64::MAX),
            Char('g' | '<') | Named(KeyCode::Home) => self.go_to(0),
            Char('F') if self.viewport.is_following() => self.viewport.hold(self.lines()),
            Char('F' | 'G' | '>') | Named(KeyCode::End) => self.follow(),
            Char(':') => self.prompt = Some(Prompt::Line { digits: String::new() }),
            Char(digit @ '0'..='9') => self.prompt = Some(Prompt::Line { digits: digit.into() }),
            Char('/') => {
                self.prompt = Some(Prompt::Search { text: String::new(), origin: self.viewport });
            }
            Char('n') => self.next_hit(),
            Char('N') => self.previous_hit(),
            Named(KeyCode::Esc) => self.end_search(),
            Char('?' | 'h') | Named(KeyCode::F(1)) => {
                // It returns when the help has been closed.
                if let Err(error) = main.run_in(self, HELP) {
                    main.fail(error);
                }
            }
            Char('q') => main.quit(),
            _ => {}
        }
    }

    fn on_line_key(&mut self, key: Key) {
        let Some(Prompt::Line { mut digits }) = self.prompt.take() else { return };
        // Only digits get in, so the one way to fail is a number too great.
        let number = (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX));
        match (key, number) {
            (Key::Char(digit @ '0'..='9'), _) => digits.push(digit),
            (Key::Named(KeyCode::Backspace), Some(_)) => drop(digits.pop()),
            (Key::Named(KeyCode::Enter) | Key::Char('g' | 'G'), Some(line)) => {
                return self.go_to(line.saturating_sub(1));
            }
            (Key::Char('%'), Some(part)) => return self.go_to(self.lines() * part.min(100) / 100),
            _ => return,
        }
        self.prompt = Some(Prompt::Line { digits });
    }

    fn on_search_key(&mut self, main: &RunLoop<Self>, key: Key) {
        let Some(Prompt::Search { text, .. }) = &mut self.prompt else { return };
        match key {
            Key::Char(character) => text.push(character),
            Key::Named(KeyCode::Tab) => text.push('\t'),
            Key::Named(KeyCode::Backspace) if !text.is_empty() => drop(text.pop()),
            Key::Control('u') => text.clear(),
            Key::Control('r') => {
                self.syntax = match self.syntax {
                    Syntax::Plain => Syntax::Regex,
                    Syntax::Regex => Syntax::Plain,
                };
            }
            Key::Named(KeyCode::Enter) => return self.confirm_search(main),
            Key::Named(KeyCode::Esc | KeyCode::Backspace) | Key::Control('c') => {
                return self.abandon_search();
            }
            _ => return,
        }
        self.search_after_pause();
    }

    fn confirm_search(&mut self, main: &RunLoop<Self>) {
        if self.cancel_pause() {
            self.search_as_typed(main);
        }
        self.prompt = None;
    }

    fn abandon_search(&mut self) {
        self.cancel_pause();
        self.end_search();
        if let Some(Prompt::Search { origin, .. }) = self.prompt.take() {
            self.viewport.return_to(origin);
        }
    }

    fn on_wheel(&mut self, kind: MouseEventKind) {
        match kind {
            MouseEventKind::ScrollDown => self.scroll(WHEEL_LINES),
            MouseEventKind::ScrollUp => self.scroll(-WHEEL_LINES),
            MouseEventKind::ScrollRight => self.pan(WHEEL_BYTES),
            MouseEventKind::ScrollLeft => self.pan(-WHEEL_BYTES),
            _ => {}
        }
    }

    // Each of these three drops the seek, so that a late hit does not snatch the screen away.

    pub(super) fn scroll(&mut self, by: isize) {
        self.seek = None;
        self.viewport.scroll(by, self.lines());
    }

    pub(super) fn go_to(&mut self, line: usize) {
        self.seek = None;
        self.viewport.go_to(line);
        self.settle_viewport();
    }

    fn follow(&mut self) {
        self.seek = None;
        self.viewport.follow();
    }

    fn pan(&mut self, by: i64) {
        let spans = self.viewport.visible(self.lines()).map(|line| self.log.index.span(line));
        self.viewport.pan(by, spans.map(|span| span.end - span.start).max().unwrap_or(0));
    }
}
