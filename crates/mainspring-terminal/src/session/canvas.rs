//! Where frames go.

use std::io::{self, Write};

use ratatui::backend::{CrosstermBackend, TestBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Size};
use ratatui::{Frame, Terminal, TerminalOptions, Viewport};

use crate::tty::{self, Output};

pub(crate) enum Canvas {
    Tty(Terminal<CrosstermBackend<Output>>),
    Memory(Terminal<TestBackend>),
}

impl Canvas {
    pub(crate) fn tty() -> io::Result<Self> {
        Self::tty_of(tty::size()?)
    }

    fn tty_of(size: Size) -> io::Result<Self> {
        // Otherwise crossterm would open the terminal anew in each frame, to ask for its size.
        let options = TerminalOptions { viewport: Viewport::Fixed(size.into()) };
        Terminal::with_options(CrosstermBackend::new(Output::default()), options).map(Self::Tty)
    }

    pub(crate) fn memory(size: Size) -> Self {
        let Ok(terminal) = Terminal::new(TestBackend::new(size.width, size.height));
        Self::Memory(terminal)
    }

    pub(super) fn size(&mut self) -> Size {
        match self {
            Self::Tty(terminal) => terminal.get_frame().area().as_size(),
            Self::Memory(terminal) => terminal.get_frame().area().as_size(),
        }
    }

    /// Makes the next frame start from a blank screen of this size.
    pub(super) fn reset(&mut self, size: Size) -> io::Result<()> {
        *self = match self {
            Self::Tty(_) => Self::tty_of(size)?,
            Self::Memory(_) => Self::memory(size),
        };
        match self {
            Self::Tty(terminal) => terminal.backend_mut().write_all(tty::CLEAR),
            Self::Memory(_) => Ok(()),
        }
    }

    pub(super) fn draw(&mut self, render: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        match self {
            Self::Tty(terminal) => terminal.draw(render).map(drop),
            Self::Memory(terminal) => {
                terminal.draw(render).map(drop).map_err(|never| match never {})
            }
        }
    }

    /// The cells and the cursor. A real terminal keeps those to itself.
    pub(crate) fn last_frame(&self) -> (Buffer, Option<Position>) {
        let Self::Memory(terminal) = self else { return Default::default() };
        let screen = terminal.backend();
        (screen.buffer().clone(), screen.cursor_visible().then(|| screen.cursor_position()))
    }
}
