//! Hardware breakpoints, and the handler that makes them harmless if the watcher is killed.
//!
//! The kernel keeps a thread's breakpoints when its tracer dies, and forces a `SIGTRAP` on it at
//! each. Ignoring or masking that signal does not help: only a handler does. So before the first
//! breakpoint, a program with no handler of its own is given one, in a page of its own.

use std::io;
use std::time::{Duration, Instant};

use libc::SIGTRAP;

use super::inject::Caller;
use super::procfs::Status;
use super::ptrace::Tracee;

/// The program may change the signal's action at any time, and to look is slow.
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// It returns from a breakpoint, and gives any other `SIGTRAP` its default action.
#[rustfmt::skip]
const HANDLER: [u8; 56] = [
    0x83, 0x7e, 0x08, 0x04,          // cmp dword [rsi + 8], TRAP_HWBKPT
    0x74, 0x28,                      // je done
    0xb8, 13, 0, 0, 0,               // mov eax, SYS_rt_sigaction
    0x48, 0x8d, 0x35, 0x26, 0, 0, 0, // lea rsi, [the zeroes that follow this code]
    0x31, 0xd2,                      // xor edx, edx
    0x41, 0xba, 8, 0, 0, 0,          // mov r10d, 8
    0x0f, 0x05,                      // syscall
    0xb8, 186, 0, 0, 0,              // mov eax, SYS_gettid
    0x0f, 0x05,                      // syscall
    0x89, 0xfe,                      // mov esi, edi
    0x89, 0xc7,                      // mov edi, eax
    0xb8, 200, 0, 0, 0,              // mov eax, SYS_tkill
    0x0f, 0x05,                      // syscall
    0xc3,                            // done: ret
    0x48, 0xc7, 0xc0, 15, 0, 0, 0,   // restorer: mov rax, SYS_rt_sigreturn
    0x0f, 0x05,                      // syscall
];
const RESTORER: u64 = 47;
const SA_RESTORER: u64 = 0x0400_0000;
/// The kernel's `sigaction` is a handler, flags, a restorer and a mask.
const DEFAULT_ACTION: [u64; 4] = [0; 4];
const MASK_BYTES: u64 = 8;

#[derive(Default)]
pub(super) struct Breakpoints {
    pub(super) are_set: bool,
    /// Why the thread can have none.
    failure: Option<String>,
    /// The address of the handler.
    page: Option<u64>,
    checked: Option<(Instant, Action)>,
}

/// What the program does with `SIGTRAP`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Default,
    Ignored,
    /// It has a handler, or cannot be given one.
    Settled,
}

/// Whether breakpoints may be set.
pub(super) enum Readiness {
    Ready,
    /// After [`Breakpoints::install_handler`].
    Soon,
    Never(String),
}

impl Breakpoints {
    /// Some virtual machines accept a breakpoint and never stop at it.
    pub(super) fn try_one(&mut self, caller: &mut Caller) {
        // The kernel would reset the signal's action.
        if !Status::of(caller.tracee.0).ignores(SIGTRAP) {
            self.failure = caller.try_breakpoint().err().map(|error| error.to_string());
        }
    }

    pub(super) fn readiness(&mut self, tracee: Tracee) -> io::Result<Readiness> {
        if let Some(cause) = &self.failure {
            return Ok(Readiness::Never(cause.clone()));
        }
        let recent = self.checked.filter(|(time, _)| time.elapsed() < CHECK_EVERY);
        let (_, action) = *self.checked.insert(recent.unwrap_or_else(|| check(tracee)));
        Ok(match action {
            Action::Ignored => Readiness::Never("it ignores SIGTRAP".to_owned()),
            // The kernel would unmask it.
            _ if tracee.signal_mask()? >> (SIGTRAP - 1) & 1 == 1 => {
                Readiness::Never("it masks SIGTRAP".to_owned())
            }
            Action::Default => Readiness::Soon,
            Action::Settled => Readiness::Ready,
        })
    }

    /// Sets them at `sites`, or clears them if there are none. Says whether that could be done.
    pub(super) fn set(&mut self, tracee: Tracee, sites: &[u64]) -> io::Result<bool> {
        if sites.is_empty() == self.are_set {
            match tracee.set_breakpoints(sites) {
                Ok(()) => self.are_set = !self.are_set,
                Err(error) if self.are_set => return Err(error),
                // Somebody else, such as perf, has taken the registers.
                Err(error) => self.failure = Some(error.to_string()),
            }
        }
        Ok(sites.is_empty() != self.are_set)
    }

    pub(super) fn wants_handler(&self) -> bool {
        matches!(self.checked, Some((_, Action::Default)))
    }

    /// A security policy may forbid the page. The breakpoints then do without.
    pub(super) fn install_handler(&mut self, caller: &mut Caller) -> io::Result<()> {
        self.checked = Some((Instant::now(), Action::Settled));
        let page = match self.page {
            Some(page) => page,
            None => *self.page.insert(map_handler(caller)?),
        };
        let flags = (libc::SA_SIGINFO | libc::SA_RESTART) as u64 | SA_RESTORER;
        replace_handler(caller, libc::SIG_DFL as u64, [page, flags, page + RESTORER, 0])
    }

    /// The page stays, since the program may have saved the handler's address.
    pub(super) fn remove_handler(&self, caller: &mut Caller) -> io::Result<()> {
        self.page.map_or(Ok(()), |page| replace_handler(caller, page, DEFAULT_ACTION))
    }
}

fn check(tracee: Tracee) -> (Instant, Action) {
    let status = Status::of(tracee.0);
    let action = match status.ignores(SIGTRAP) {
        true => Action::Ignored,
        false if status.catches(SIGTRAP) || status.is_sandboxed() => Action::Settled,
        false => Action::Default,
    };
    (Instant::now(), action)
}

fn map_handler(caller: &mut Caller) -> io::Result<u64> {
    let access = (libc::PROT_READ | libc::PROT_EXEC) as u64;
    let kind = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u64;
    let page = caller.call(libc::SYS_mmap, &[0, HANDLER.len() as u64, access, kind, u64::MAX])?;
    let words: Vec<_> = HANDLER.as_chunks().0.iter().map(|&it| u64::from_ne_bytes(it)).collect();
    caller.tracee.write(page, &words).map(|()| page)
}

/// Sets the action of `SIGTRAP`, if its handler is `expected`.
fn replace_handler(caller: &mut Caller, expected: u64, action: [u64; 4]) -> io::Result<()> {
    let (signal, old) = (SIGTRAP as u64, caller.place(&DEFAULT_ACTION)?);
    caller.call(libc::SYS_rt_sigaction, &[signal, 0, old, MASK_BYTES])?;
    if caller.tracee.read_word(old) == Some(expected) {
        let new = caller.place(&action)?;
        caller.call(libc::SYS_rt_sigaction, &[signal, new, 0, MASK_BYTES])?;
    }
    Ok(())
}
