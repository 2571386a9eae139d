//! Keys on standard input, each of which makes work arrive in another way.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::time::Duration;
use std::{fmt, thread};

use mainspring::{Error, Hz, RunLoop};

use crate::flood::Flood;

const HELP: &str = "keys: t thread, h host, d delay, a animation, f flood on or off, Ctrl-D quit";
const DELAY: Duration = Duration::from_millis(100);
const ANIMATION_FRAMES: u32 = 3;

/// A piece of the host's own work, which it runs outside the loop.
pub type Chore = Box<dyn FnOnce() + Send>;

/// The loop's state.
pub struct Program {
    request_frame: Box<dyn Fn()>,
    frames_drawn: u32,
    pub(crate) flood: Option<Flood>,
    pub(crate) give_host: Box<dyn Fn(Chore)>,
}

impl Program {
    /// Starts to read keys, with the loop's own frames. `give_host` queues a chore in the host's way.
    ///
    /// # Errors
    /// If standard input is a file, which cannot be waited for.
    pub fn start(main: &RunLoop<Self>, give_host: impl Fn(Chore) + 'static) -> Result<Self, Error> {
        let frames = main.frames(Hz(60), |program, _, _| program.draw())?;
        Self::start_with_frames(main, move || frames.request(), give_host)
    }

    /// Like [`Program::start`], for a host that calls [`Program::draw`] after each `request_frame`.
    ///
    /// # Errors
    /// The same.
    pub fn start_with_frames(
        main: &RunLoop<Self>,
        request_frame: impl Fn() + 'static,
        give_host: impl Fn(Chore) + 'static,
    ) -> Result<Self, Error> {
        // `Stdin` has a buffer, in which the loop would not see keys.
        let keys = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        main.readable(keys, |program, main, ready| {
            let mut key = [0];
            match ready.io().read_exact(&mut key) {
                Ok(()) => program.on_key(main, key[0]),
                Err(_) => main.quit(),
            }
        })?
        .detach();
        main.post(|_, _| println!("{HELP}"))?;
        let (request_frame, give_host) = (Box::new(request_frame), Box::new(give_host));
        Ok(Self { request_frame, frames_drawn: 0, flood: None, give_host })
    }

    /// Draws one frame of the animation.
    pub fn draw(&mut self) {
        self.frames_drawn += 1;
        println!("frame {} of {ANIMATION_FRAMES}", self.frames_drawn);
        if self.frames_drawn < ANIMATION_FRAMES {
            (self.request_frame)();
        }
    }

    // A post is refused only once the loop is quitting, when it no longer matters.
    fn on_key(&mut self, main: &RunLoop<Self>, key: u8) {
        let poster = main.poster();
        match key {
            b't' => {
                thread::spawn(move || {
                    thread::sleep(DELAY); // Slow work, during which the host falls asleep.
                    _ = poster.post(|_, _| println!("a post from another thread"));
                });
            }
            b'h' => (self.give_host)(Box::new(move || {
                _ = poster.post(|_, _| println!("a post from the host"));
            })),
            b'd' => {
                let sent = main.now();
                _ = main.post_after(DELAY, move |_, main| {
                    println!("a delayed message, after {} ms", (main.now() - sent).as_millis());
                });
            }
            b'a' => {
                self.frames_drawn = 0;
                (self.request_frame)();
            }
            b'f' => match self.flood.take() {
                Some(flood) => flood.end(),
                None => self.flood = Some(Flood::start(main)),
            },
            b'\n' => {}
            _ => println!("no such key: {}", key.escape_ascii()),
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("flood", &self.flood).finish_non_exhaustive()
    }
}
