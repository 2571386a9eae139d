//! Taking the terminal over, and giving it back.

use std::io::{self, Write};

use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

use crate::styled::{self, Line};

/// The alternate screen, no cursor, and no wrapping of long lines.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";

/// Keys arrive one by one and unechoed, while Ctrl-C and Ctrl-Z still send their signals.
pub struct Screen {
    /// The terminal's modes as they were before, while it is in ours.
    saved: Option<Termios>,
}

impl Screen {
    pub fn new() -> io::Result<Self> {
        let mut screen = Self { saved: None };
        screen.enter()?;
        Ok(screen)
    }

    /// Sets the terminal's modes, whatever has become of them.
    pub fn enter(&mut self) -> io::Result<()> {
        let mut modes = tcgetattr(io::stdin())?;
        self.saved.get_or_insert_with(|| modes.clone());
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        tcsetattr(io::stdin(), OptionalActions::Now, &modes)?;
        send(ENTER)
    }

    pub fn restore(&mut self) {
        if let Some(saved) = self.saved.take() {
            // These fail only if the terminal is gone, and then there is nothing to restore.
            _ = send(LEAVE);
            _ = tcsetattr(io::stdin(), OptionalActions::Now, &saved);
        }
    }

    /// Shows one line in each row.
    pub fn draw(&self, lines: &[Line]) -> io::Result<()> {
        let in_colour = styled::wants_colour();
        let row =
            |(line, row): (&Line, usize)| format!("\x1b[{row}H\x1b[K{}", line.render(in_colour));
        self.saved
            .as_ref()
            .map_or(Ok(()), |_| send(&lines.iter().zip(1..).map(row).collect::<String>()))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.restore();
    }
}

fn send(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())?;
    io::stdout().flush()
}
