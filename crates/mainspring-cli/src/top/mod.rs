//! The live view. A thread asks the program, so keys are answered however slow that is.

mod page;
mod screen;

use std::io::{self, Stdin};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use mainspring::{Frame, Frames, Hz, Ready, RunLoop, When};
use mainspring_inspect::__command::ClientError;
use mainspring_inspect::__command::protocol::{Activity, Loop, Program};
use rustix::io::Errno;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::low_level::emulate_default_handler;

pub use self::page::Page;
use self::screen::Screen;
use crate::styled::Style::{Bad, Faint};
use crate::styled::{self, Line};

const REFRESH_INTERVAL: Duration = Duration::from_millis(250);
const SIGNALS: [i32; 7] = [SIGWINCH, SIGCONT, SIGTSTP, SIGHUP, SIGINT, SIGQUIT, SIGTERM];

type Loops = Vec<Loop<Activity>>;

struct Top {
    program: Program,
    loops: Loops,
    shown: usize,
    is_paused: bool,
    /// Why the figures are old.
    error: Option<String>,
    screen: Screen,
    frames: Frames,
    outcome: io::Result<()>,
}

/// Shows `loops`, and then what `ask` returns, until the user quits. If the program ends, its
/// last figures stay.
pub fn run(
    program: Program,
    loops: Loops,
    ask: impl Fn() -> Result<Loops, ClientError> + Send + 'static,
) -> Result<()> {
    let main = RunLoop::new()?;
    // Before the screen is taken, so that no signal can leave it that way.
    let _signals = main.unix_signals(SIGNALS, Top::on_signal)?;
    let _keys = main.readable(io::stdin(), Top::on_keys).context("cannot wait for keys")?;
    let replies = main.handler(Top::on_reply).detach();
    thread::spawn(move || {
        loop {
            thread::sleep(REFRESH_INTERVAL);
            let reply = ask();
            let is_last = matches!(reply, Err(ClientError::Gone(_)));
            if replies.send_latest(When::NOW, reply).is_err() || is_last {
                return;
            }
        }
    });

    let mut top = Top {
        program,
        loops,
        shown: 0,
        is_paused: false,
        error: None,
        screen: Screen::new().context("cannot set up the terminal")?,
        frames: main.frames(Hz(60), Top::on_frame)?,
        outcome: Ok(()),
    };
    top.frames.request();
    main.run(&mut top)?;
    top.outcome.context("cannot use the terminal")
}

impl Top {
    fn on_reply(&mut self, _: &RunLoop<Self>, reply: Result<Loops, ClientError>) {
        self.error = reply.as_ref().err().map(ClientError::to_string);
        if let Some(loops) = reply.ok().filter(|loops| !self.is_paused && !loops.is_empty()) {
            self.shown = self.shown.min(loops.len() - 1);
            self.loops = loops;
        }
        self.frames.request();
    }

    fn on_keys(&mut self, main: &RunLoop<Self>, ready: Ready<'_, Stdin>) {
        let mut keys = [0; 64];
        let keys = match rustix::io::read(ready.io(), &mut keys) {
            Ok(read @ 1..) => &keys[..read],
            Err(Errno::INTR | Errno::AGAIN) => return,
            // The terminal is gone.
            Ok(0) | Err(_) => b"q",
        };
        for key in keys {
            match key {
                b'q' => main.quit(),
                b' ' => self.is_paused ^= true,
                b'\t' => self.shown = (self.shown + 1) % self.loops.len().max(1),
                _ => {}
            }
        }
        self.frames.request();
    }

    fn on_signal(&mut self, main: &RunLoop<Self>, signal: i32) {
        let handled = match signal {
            SIGWINCH => Ok(()),
            SIGCONT => self.screen.enter(),
            // Stop or die as the signal intends, so that the shell sees why.
            _ => {
                self.screen.restore();
                emulate_default_handler(signal)
            }
        };
        self.frames.request();
        self.quit_on_error(main, handled);
    }

    fn on_frame(&mut self, main: &RunLoop<Self>, _: Frame<'_>) {
        let (width, rows) = styled::screen_size();
        let (program, loops, height) = (&self.program, &self.loops, rows.saturating_sub(1));
        let mut lines =
            Page { program, loops, shown: self.shown, width, height: Some(height) }.draw();
        lines.resize(height, Line::default());
        lines.push(self.footer());
        let lines: Vec<_> = lines.iter().map(|line| line.clip(width)).collect();
        self.quit_on_error(main, self.screen.draw(&lines));
    }

    fn footer(&self) -> Line {
        let pause = if self.is_paused { "Space go on (paused)" } else { "Space pause" };
        let next = if self.loops.len() > 1 { "   Tab next loop" } else { "" };
        match &self.error {
            Some(error) => Line::of(Faint, "q quit   ").and(Bad, error),
            None => Line::of(Faint, format_args!("q quit   {pause}{next}")),
        }
    }

    fn quit_on_error(&mut self, main: &RunLoop<Self>, result: io::Result<()>) {
        if result.is_err() {
            self.outcome = result;
            main.quit();
        }
    }
}
