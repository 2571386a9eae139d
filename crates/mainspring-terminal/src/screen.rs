//! The user's side of a terminal in memory.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use mainspring::{Error, Mode, Outcome, Run, RunLoop};
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{Event, KeyEvent};
use ratatui::layout::{Position, Size};
use unicode_width::UnicodeWidthStr;

use crate::session::Session;

/// The keyboard and screen of a [`Terminal::in_memory`](crate::Terminal::in_memory).
///
/// Input is queued, and the program gets it when its loop next runs.
///
/// ```
/// # use mainspring::RunLoop;
/// # use mainspring_terminal::{App, Event, KeyCode, Terminal};
/// # use std::time::Duration;
/// # struct Echo(String);
/// # impl App for Echo {
/// #     fn event(&mut self, _: &RunLoop<Self>, event: Event) {
/// #         self.0.extend(event.as_key_press_event().and_then(|key| key.code.as_char()));
/// #     }
/// #     fn draw(&mut self, _: &RunLoop<Self>, frame: &mut ratatui::Frame) {
/// #         frame.render_widget(self.0.as_str(), frame.area());
/// #     }
/// # }
/// let (main, _clock) = RunLoop::simulated()?;
/// let (_terminal, screen) = Terminal::in_memory(&main, 80, 24)?;
/// screen.type_text("hello");
/// screen.run_for(&main, &mut Echo(String::new()), Duration::from_secs(1))?;
/// assert_eq!(screen.text(), "hello");
/// # Ok::<(), mainspring::Error>(())
/// ```
#[derive(Clone)]
pub struct Screen(Rc<Session>);

impl Screen {
    pub(crate) fn new(session: Rc<Session>) -> Self {
        Self(session)
    }

    /// Presses a key, given as a `KeyCode` or a `KeyEvent`.
    pub fn press(&self, key: impl Into<KeyEvent>) {
        self.send(Event::Key(key.into()));
    }

    /// Sends text as a terminal does: a key for each character, `\r` for Enter, and escape
    /// sequences for the rest.
    pub fn type_text(&self, text: &str) {
        self.0.feed(text.as_bytes());
    }

    /// Sends any event. An `Event::Resize` also changes the size of the screen.
    pub fn send(&self, event: Event) {
        match event {
            Event::Resize(columns, rows) => self.0.resize(Size::new(columns, rows)),
            event => self.0.push(event),
        }
    }

    /// Runs the loop for `span`, or until it quits. On the simulated clock that takes no real time.
    ///
    /// # Errors
    /// Those of [`RunLoop::run_in`], which include what was given to [`RunLoop::fail`].
    #[track_caller]
    pub fn run_for<S: 'static>(
        &self,
        main: &RunLoop<S>,
        app: &mut S,
        span: Duration,
    ) -> Result<Outcome, Error> {
        main.run_in(app, Run::new(Mode::DEFAULT).limit(span))
    }

    /// The last frame as lines of text, without the blanks at the end of each line or of the screen.
    pub fn text(&self) -> String {
        let buffer = self.buffer();
        let row = |y| {
            let (mut text, mut x) = (String::new(), 0);
            while let Some(cell) = buffer.cell((x, y)) {
                text.push_str(cell.symbol());
                // A wide character hides the cell after it.
                x += cell.symbol().width().max(1) as u16;
            }
            text.trim_end().to_owned()
        };
        (0..buffer.area.height).map(row).collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    /// The cells of the last frame, with their colours.
    pub fn buffer(&self) -> Buffer {
        self.0.canvas().last_frame().0
    }

    /// Where the last frame put the cursor, if it showed one.
    pub fn cursor(&self) -> Option<Position> {
        self.0.canvas().last_frame().1
    }
}

impl fmt::Debug for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Screen").field("size", &self.0.size()).finish_non_exhaustive()
    }
}
