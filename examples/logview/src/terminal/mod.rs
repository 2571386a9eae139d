//! Running in a terminal: its keys, its signals, and the help.

mod keyboard;
mod screen;

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};

use anyhow::{Context, Result};
use mainspring::{Frame, Mode, Ready, RunLoop};
use rustix::fs::OFlags;
use rustix::process::{Signal, kill_current_process_group};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::low_level::emulate_default_handler;
use terminput::Event;

use self::keyboard::Keyboard;
use self::screen::Screen;
use crate::diagnostics::{Diagnostics, Trace};
use crate::flood;
use crate::viewer::{self, FRAME_RATE, Host, Request, Setup, Viewer};

/// The help's private mode. Keys, signals and frames are in it and messages are not, so the log
/// stands still behind the help, and the offloads wait once their batches are full.
const HELP: Mode = Mode::new("logview.help");

const SIGNALS: [i32; 7] = [SIGWINCH, SIGTSTP, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM];

struct Interactive {
    viewer: Viewer,
    screen: Screen,
    keyboard: Keyboard,
    trace: Option<Trace>,
}

/// The terminal to read keys from, if there is one and the output goes to one.
///
/// It is not standard input, which may be the log.
pub fn open() -> Option<File> {
    // Another program in the pipeline may take a key first, and that must not block the loop.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let open = || rustix::fs::open("/dev/tty", flags, rustix::fs::Mode::empty()).ok();
    io::stdout().is_terminal().then(open)?.map(File::from)
}

/// Shows the log until the user quits.
pub fn run(tty: File, setup: Setup, flood: u64, diagnostics: Diagnostics) -> Result<()> {
    let main = RunLoop::new()?;
    let trace = diagnostics.start(&main, &setup.input.file)?;
    // Before the screen is taken, so that no signal can leave it that way.
    let signals = main.unix_signals(SIGNALS, Interactive::on_signal)?;
    let keys =
        main.readable(tty, Interactive::on_readable).context("cannot wait for keys")?.urgent();
    let frames = main.frames(FRAME_RATE, Interactive::on_frame)?;
    signals.add_mode(HELP);
    keys.add_mode(HELP);
    frames.add_mode(HELP);

    let mut state = Interactive {
        viewer: Viewer::new(&main, frames, setup),
        screen: Screen::new().context("cannot set up the terminal")?,
        keyboard: Keyboard::default(),
        trace,
    };
    state.viewer.fit(state.screen.size()?);
    flood::start(&main, flood, |_| {})?;
    let ended = main.run(&mut state);
    let saved = state.save_trace();
    ended?;
    state.viewer.take_failure().map_or(saved, Err)
}

impl Host for Interactive {
    fn viewer(&mut self) -> &mut Viewer {
        &mut self.viewer
    }
}

impl Interactive {
    fn on_frame(&mut self, main: &RunLoop<Self>, _: Frame<'_>) {
        let drawn = self.screen.draw(|frame| {
            self.viewer.draw(frame);
            if in_help(main) {
                viewer::draw_help(frame);
            }
        });
        fail_on_error(main, drawn.context("cannot draw"));
    }

    fn on_readable(&mut self, main: &RunLoop<Self>, ready: Ready<'_, File>) {
        let mut bytes = [0; 4096];
        match ready.io().read(&mut bytes) {
            Ok(read @ 1..) => self.keyboard.feed(&bytes[..read], read == bytes.len()),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // The terminal is gone, whether or not its signal comes our way.
            Ok(0) | Err(_) => self.on_signal(main, SIGHUP),
        }
        self.serve_keys(main);
    }

    fn serve_keys(&mut self, main: &RunLoop<Self>) {
        while let Some(event) = self.keyboard.pop() {
            let request = match Request::global(&event) {
                Some(request) => Some(request),
                None if !in_help(main) => self.viewer.on_event(main, &event),
                // Any further keys are for the run outside.
                None if matches!(event, Event::Key(_)) => return main.stop(),
                None => None,
            };
            if let Some(request) = request {
                let served = self.serve(main, request);
                fail_on_error(main, served);
            }
        }
    }

    fn serve(&mut self, main: &RunLoop<Self>, request: Request) -> Result<()> {
        match request {
            Request::Help => self.show_help(main)?,
            Request::Repaint => self.screen.blank()?,
            Request::Suspend => signal_job(Signal::TSTP)?,
            Request::Interrupt => signal_job(Signal::INT)?,
            Request::Quit => main.quit(),
        }
        self.viewer.request_frame();
        Ok(())
    }

    /// Returns when the help has been closed.
    fn show_help(&mut self, main: &RunLoop<Self>) -> Result<()> {
        self.viewer.request_frame();
        // The key that closes it may have been read already. A refusal means that the loop is
        // quitting, and then the run returns at once.
        let _ = main.perform(HELP, Self::serve_keys);
        main.run_in(self, HELP)?;
        Ok(())
    }

    fn on_signal(&mut self, main: &RunLoop<Self>, signal: i32) {
        let handled = match signal {
            SIGWINCH => Ok(()),
            SIGCONT => self.screen.take(),
            // Stop or die as the signal intends, so that the shell sees why.
            _ => {
                screen::give_back();
                if signal != SIGTSTP
                    && let Err(error) = self.save_trace()
                {
                    crate::complain(&format!("{error:#}"));
                }
                emulate_default_handler(signal)
            }
        };
        self.viewer.request_frame();
        fail_on_error(main, handled.context("cannot set up the terminal"));
    }

    fn save_trace(&mut self) -> Result<()> {
        self.trace.take().map_or(Ok(()), Trace::save)
    }
}

fn fail_on_error(main: &RunLoop<Interactive>, result: Result<()>) {
    if let Err(error) = result {
        main.fail(error);
    }
}

fn in_help(main: &RunLoop<Interactive>) -> bool {
    main.current_mode() == Some(HELP)
}

/// Signals the whole pipeline, as the terminal itself would if it were not in raw mode.
fn signal_job(signal: Signal) -> io::Result<()> {
    // First, because the shell may take the terminal as soon as the others have stopped.
    screen::give_back();
    Ok(kill_current_process_group(signal)?)
}
