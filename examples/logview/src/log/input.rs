//! Choosing and opening what to show.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::sample::Sample;
use super::temporary_file;
use crate::text;

const STDIN: &str = "standard input";

/// How long an unattended run waits for a pipe that nobody named to say something.
const PATIENCE: Timespec = Timespec { tv_sec: 3, tv_nsec: 0 };

/// An opened log.
pub struct Input {
    /// What to call it on the screen and in errors.
    pub name: String,
    /// Where its bytes are, or will be.
    pub file: Arc<File>,
    pub feed: Feed,
}

/// How bytes get into an input's file.
pub enum Feed {
    /// They are all there.
    Complete,
    /// Another program may add to the file at this path, truncate it or replace it.
    Path(PathBuf),
    /// The file is a temporary one, to be filled from the stream that this opens.
    Stream(Box<dyn FnOnce() -> io::Result<Box<dyn Read + Send>> + Send>),
}

impl Input {
    /// Opens the log that the command line asks for.
    pub fn choose(argument: Option<&Path>, interactive: bool) -> Result<Self> {
        match argument {
            Some(path) if path == "-" => Self::from_file(STDIN.into(), stdin()?, Feed::Complete),
            Some(path) => Self::open(path),
            None => Self::piped_or_generated(interactive),
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let name = text::printable(path.as_os_str().as_bytes());
        if path.metadata().is_ok_and(|it| it.file_type().is_fifo()) {
            // Opening it waits for a writer, so that is left to the reader.
            let path = path.to_owned();
            let feed = Feed::Stream(Box::new(|| Ok(Box::new(File::open(path)?))));
            return Ok(Self { name, file: temporary_file()?, feed });
        }
        let file = File::open(path).with_context(|| name.clone())?;
        Self::from_file(name, file, Feed::Path(path.into()))
    }

    pub fn from_stream(name: String, stream: impl Read + Send + 'static) -> Result<Self> {
        let feed = Feed::Stream(Box::new(|| Ok(Box::new(stream))));
        Ok(Self { name, file: temporary_file()?, feed })
    }

    /// Takes the file as it stands, and ignores what is written after its end has been reached.
    pub fn unwatched(mut self) -> Self {
        if let Feed::Path(_) = self.feed {
            self.feed = Feed::Complete;
        }
        self
    }

    /// Uses a regular file in place, with `feed`, and anything else as a stream.
    fn from_file(name: String, mut file: File, feed: Feed) -> Result<Self> {
        let metadata = file.metadata().with_context(|| name.clone())?;
        if metadata.is_dir() {
            bail!("{name}: is a directory");
        }
        if file.is_terminal() {
            bail!("{name}: is a terminal, not a file or a pipe");
        }
        // A script may have read the first lines of standard input itself.
        if metadata.is_file() && file.stream_position().is_ok_and(|position| position == 0) {
            return Ok(Self { name, file: Arc::new(file), feed });
        }
        Self::from_stream(name, file)
    }

    fn piped_or_generated(interactive: bool) -> Result<Self> {
        let stdin = stdin()?;
        let kind = stdin.metadata().context(STDIN)?.file_type();
        if kind.is_char_device() {
            return Self::generated();
        }
        if interactive || !(kind.is_fifo() || kind.is_socket()) {
            return Self::from_file(STDIN.into(), stdin, Feed::Complete);
        }
        // Job runners connect a pipe that they never write to, and may never close.
        match first_byte(&stdin).context(STDIN)? {
            Some(byte) => Self::from_stream(STDIN.into(), io::Cursor::new([byte]).chain(stdin)),
            None => {
                crate::complain("nothing was piped in, so the log is generated (- names the pipe)");
                Self::generated()
            }
        }
    }

    fn generated() -> Result<Self> {
        Self::from_stream("generated log".into(), Sample::new())
    }
}

fn stdin() -> Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned().context(STDIN)?.into())
}

fn first_byte(mut pipe: &File) -> io::Result<Option<u8>> {
    let mut byte = [0];
    let ready = poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&PATIENCE))? > 0;
    Ok((ready && pipe.read(&mut byte)? > 0).then_some(byte[0]))
}
