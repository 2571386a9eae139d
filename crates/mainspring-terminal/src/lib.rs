//! Runs a full-screen [ratatui](https://docs.rs/ratatui) program on a [`mainspring::RunLoop`].
//!
//! Implement [`App`] for your state, and give it to [`Terminal::run`]. Input comes as crossterm's
//! events, ahead of any backlog. The screen is drawn when something has changed, and the terminal
//! is restored after a return, an error, a panic or a signal.
//!
//! ```no_run
//! use mainspring::{Error, RunLoop};
//! use mainspring_terminal::{App, Event, Exit, KeyCode, Terminal};
//! use ratatui::Frame;
//!
//! struct Counter(u32);
//!
//! impl App for Counter {
//!     fn event(&mut self, main: &RunLoop<Self>, event: Event) {
//!         match event.as_key_press_event().map(|key| key.code) {
//!             Some(KeyCode::Up) => self.0 += 1,
//!             Some(KeyCode::Char('q')) => main.quit(),
//!             _ => {}
//!         }
//!     }
//!
//!     fn draw(&mut self, _: &RunLoop<Self>, frame: &mut Frame) {
//!         frame.render_widget(format!("Count: {}", self.0), frame.area());
//!     }
//! }
//!
//! fn main() -> Result<Exit, Error> {
//!     let main = RunLoop::new()?;
//!     Terminal::open(&main)?.run(&main, &mut Counter(0))
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | draw after a timer, a message or an offload | [`Terminal::request_frame`] |
//! | get clicks and the wheel | [`Terminal::set_mouse`] |
//! | run an editor or a pager | [`Terminal::lend`] |
//! | end with an error | [`RunLoop::fail`](mainspring::RunLoop::fail) |
//! | test the program, on the simulated clock | [`Terminal::in_memory`] and its [`Screen`] |
//!
//! It is not for programs that draw inline, below the shell's prompt.

// Each of these imports only from those listed after it.
mod terminal;

mod screen;

mod session;

mod app;
mod exit;
mod parser;

mod tty;

mod urgent;

pub use app::App;
pub use exit::Exit;
/// The version that [`App`] draws with, and whose crossterm the events are from.
pub use ratatui;
#[doc(no_inline)]
pub use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
pub use screen::Screen;
pub use terminal::Terminal;
pub use tty::Mouse;
