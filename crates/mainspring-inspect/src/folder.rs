//! The user's folder of sockets, and how a live program is told from a dead one.
//!
//! A program serves `PID.sock` while it holds a POSIX record lock on `PID.lock`. Such a lock ends
//! with the process or its `exec`, and a forked child does not inherit it. So it stays true where a
//! socket that still connects, or a process id that still exists, would mislead. Only the holder of
//! the lock may remove either file.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{self, PathBuf};
use std::time::Duration;
use std::{env, process, thread};

use nix::unistd::geteuid;
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use crate::error::Error;
use crate::protocol::FOLDER_VARIABLE;

/// A command holds a dead program's lock for a moment, while it removes the files.
const LOCK_TRIES: u32 = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// A folder that only this user can enter.
#[derive(Debug)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    /// Where the environment says that programs serve, at least one. This process would take the
    /// first, but one that cron or `sudo` started has no runtime folder.
    pub(crate) fn places() -> Result<Vec<PathBuf>, Error> {
        let named = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let places = named(FOLDER_VARIABLE).map(|path| vec![path]).unwrap_or_else(|| {
            let runtime = named("XDG_RUNTIME_DIR").map(|path| path.join("mainspring"));
            let temporary = env::temp_dir().join(format!("mainspring-{}", geteuid()));
            runtime.into_iter().chain([temporary]).collect()
        });
        // Without a final slash, which would have a link followed.
        let tidy = |path| Ok(path::absolute(path).map_err(Error::at(path))?.components().collect());
        places.iter().map(PathBuf::as_path).map(tidy).collect()
    }

    /// The folder at one of the [places](Self::places), if a program has made it.
    #[cfg(feature = "__command")]
    pub(crate) fn find(place: PathBuf) -> Result<Option<Self>, Error> {
        match Self::if_private(place, geteuid().as_raw()) {
            Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// The one for this process to serve in. It is made if it is missing.
    pub(crate) fn open() -> Result<Self, Error> {
        let path = Self::places()?.remove(0);
        match DirBuilder::new().mode(0o700).create(&path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(Error::at(&path)(error)),
            _ => Self::if_private(path, geteuid().as_raw()),
        }
    }

    fn if_private(path: PathBuf, user: u32) -> Result<Self, Error> {
        let found = fs::symlink_metadata(&path).map_err(Error::at(&path))?;
        let problem = if found.is_symlink() {
            "is a symbolic link".to_owned()
        } else if !found.is_dir() {
            "is not a folder".to_owned()
        } else if found.uid() != user {
            format!("belongs to user {}, not {user}", found.uid())
        } else if found.mode() & 0o077 != 0 {
            format!("has mode {:o}, not 700", found.mode() & 0o777)
        } else {
            return Ok(Self(path));
        };
        Err(Error::NotPrivate { path, problem })
    }

    /// Where the program with this id serves, if it does.
    pub(crate) fn socket(&self, pid: u32) -> PathBuf {
        self.0.join(format!("{pid}.sock"))
    }

    /// The ids of the programs that serve here, in order. Dead programs' files are removed.
    ///
    /// It is not for a process that serves, whose own lock it would end.
    pub(crate) fn programs(&self) -> Result<Vec<u32>, Error> {
        let mut pids = Vec::new();
        for entry in fs::read_dir(&self.0).map_err(Error::at(&self.0))? {
            let name = entry.map_err(Error::at(&self.0))?.file_name();
            let pid = name.to_str().and_then(|name| name.strip_suffix(".sock")?.parse().ok());
            if let Some(pid) = pid
                && self.claim(pid)?.is_none()
            {
                pids.push(pid);
            }
        }
        pids.sort_unstable();
        Ok(pids)
    }

    /// Binds this process's socket, in place of any that a dead process left.
    pub(crate) fn listen(&self) -> Result<(Claim, UnixListener), Error> {
        let path = self.socket(process::id());
        let Ok(address) = SocketAddr::from_pathname(&path) else {
            return Err(Error::PathTooLong { path });
        };
        // Or the files of killed programs would pile up for a user who never runs the command.
        _ = self.programs();
        for _ in 0..LOCK_TRIES {
            if let Some(claim) = self.claim(process::id())? {
                // If it is there and stays, the bind says so.
                _ = fs::remove_file(&path);
                return Ok((claim, UnixListener::bind_addr(&address).map_err(Error::at(&path))?));
            }
            thread::sleep(LOCK_PAUSE);
        }
        Err(Error::InUse { path })
    }

    /// None if another process has it.
    fn claim(&self, pid: u32) -> Result<Option<Claim>, Error> {
        let socket = self.socket(pid);
        let path = socket.with_extension("lock");
        let opened = File::options().append(true).create(true).mode(0o600).open(&path);
        let lock = opened.map_err(Error::at(&path))?;
        match fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => return Ok(None),
            locked => locked.map_err(Error::at(&path))?,
        }
        // The last holder may have removed the file since it was opened.
        let is_linked = lock.metadata().map_err(Error::at(&path))?.nlink() > 0;
        Ok(is_linked.then(|| Claim { socket, holder: process::id(), _lock: lock }))
    }
}

/// The lock on one process id's files, which it removes when dropped.
pub(crate) struct Claim {
    pub(crate) socket: PathBuf,
    holder: u32,
    _lock: File,
}

impl Claim {
    /// Whether this is a forked child's copy, which holds nothing.
    pub(crate) fn is_inherited(&self) -> bool {
        self.holder != process::id()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.is_inherited() {
            // What cannot be removed is still known to be dead.
            _ = fs::remove_file(&self.socket);
            _ = fs::remove_file(self.socket.with_extension("lock"));
        }
    }
}

/// Whether the process at the other end is this user's.
pub(crate) fn is_same_user(stream: &UnixStream) -> io::Result<bool> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let peer = {
        use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
        getsockopt(stream, PeerCredentials)?.uid()
    };
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    let peer = nix::unistd::getpeereid(stream)?.0.as_raw();
    Ok(peer == geteuid().as_raw())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_users_folder_is_refused() {
        let (parent, user) = (tempfile::tempdir().unwrap(), geteuid().as_raw());
        let path = parent.path().join("sockets");
        DirBuilder::new().mode(0o700).create(&path).unwrap();
        assert!(Folder::if_private(path.clone(), user).is_ok());
        let error = Folder::if_private(path, user + 1).unwrap_err().to_string();
        assert!(error.contains(&format!("belongs to user {user}, not {}", user + 1)), "{error}");
    }
}
