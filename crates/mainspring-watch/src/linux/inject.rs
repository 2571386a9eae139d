//! Making a stopped thread call the kernel. No code of the program is changed.

use std::io;

use mainspring_sample::{TICK, check_cpu_timers};

use super::calls::{self, INSTRUCTION};
use super::procfs::{self, Status};
use super::ptrace::{Registers, Stop, Tracee};
use super::repair::{RESTART, RESTART_BLOCK};

/// The timer's signal. It is ignored by default, so a timer that outlives the watcher is harmless.
pub(super) const SIGNAL: i32 = libc::SIGURG;
/// The `si_value` by which the timer's signals are told from the program's own.
pub(super) const COOKIE: u64 = u64::from_be_bytes(*b"mainsprg");

/// A timer on the thread's CPU time. The kernel sends its signal only on the way back to user
/// code, so it interrupts no call.
#[derive(Clone, Copy)]
pub(super) struct Timer {
    id: u64,
    /// The address of a `syscall` instruction.
    site: u64,
}

/// What a thread has been given, or else the reason why not.
pub(super) struct Equipment {
    pub(super) timer: Result<Timer, String>,
    pub(super) breakpoints: Result<(), String>,
}

/// Starts the timer and tries a breakpoint. The thread must be entering a system call, and will
/// enter it again.
pub(super) fn equip(tracee: Tracee, registers: &Registers) -> io::Result<Equipment> {
    let (site, status) = (registers.rip - INSTRUCTION, Status::of(tracee.0));
    let mut caller = Caller::begin(tracee, *registers, true, site)?;
    let timer = match check_cpu_timers() {
        Ok(()) if status.is_sandboxed() => Err("a seccomp filter may forbid a timer".to_owned()),
        Ok(()) => caller.start_timer().map_err(|error| format!("it could get no timer: {error}")),
        Err(error) => Err(error.to_string()),
    };
    let breakpoints = if status.ignores(libc::SIGTRAP) {
        // The kernel would reset the signal's action.
        Err("it ignores SIGTRAP".to_owned())
    } else {
        caller.try_breakpoint().map_err(|error| error.to_string())
    };
    caller.finish()?;
    Ok(Equipment { timer, breakpoints })
}

impl Timer {
    pub(super) fn delete(self, tracee: Tracee, stop: Stop) -> io::Result<()> {
        let is_site = tracee.read(self.site, 2) == [0x0f, 0x05];
        if !is_site || Status::of(tracee.0).is_sandboxed() {
            return Ok(());
        }
        let registers = tracee.registers()?;
        let is_entry = stop == Stop::Syscall && calls::is_entry(&registers);
        let mut caller = Caller::begin(tracee, registers, is_entry, self.site)?;
        let deleted = caller.call(libc::SYS_timer_delete, [self.id, 0, 0, 0]);
        caller.finish().and(deleted)
    }
}

/// Turns a new program's first system call into the `execve` that started it. If the thread is
/// detached at once, the program then gets the privileges that tracing withheld.
pub(super) fn exec_again(tracee: Tracee, first_sp: u64, registers: &Registers) -> io::Result<()> {
    let found = procfs::exec_path_address(tracee.0).zip(tracee.read_word(first_sp));
    let (path, count) = found.ok_or(io::ErrorKind::NotFound)?;
    // A script's interpreter has been put before its arguments already.
    let is_script = !procfs::is_own_program(tracee.0, &tracee.read(path, libc::PATH_MAX as usize));
    let path = tracee.read_word(first_sp + 8).filter(|_| is_script).unwrap_or(path);
    // The stack begins with the number of arguments, the arguments, a null and the environment.
    let (rdi, rsi, rdx) = (path, first_sp + 8, first_sp + 8 * (count + 2));
    tracee.set_registers(&Registers {
        orig_rax: libc::SYS_execve as _,
        rdi,
        rsi,
        rdx,
        ..*registers
    })
}

/// A thread that has been borrowed for some calls.
struct Caller {
    tracee: Tracee,
    /// With which it will go on as if nothing had happened.
    saved: Registers,
    saved_mask: u64,
    /// Whether it is stopped at the entry of a call, which the next one then replaces.
    is_entry: bool,
    site: u64,
    has_trapped: bool,
    /// A signal that could not be masked, and has to be sent again.
    postponed: Option<i32>,
}

impl Caller {
    fn begin(tracee: Tracee, mut saved: Registers, is_entry: bool, site: u64) -> io::Result<Self> {
        let saved_mask = tracee.signal_mask()?;
        tracee.set_signal_mask(!(1 << (libc::SIGTRAP - 1)))?;
        // The kernel restarts a call only on its way out of a signal's stop, which this leaves.
        if calls::in_progress(&saved).is_some() {
            let is_block = saved.rax == RESTART_BLOCK;
            if is_entry || is_block || RESTART.contains(&saved.rax) {
                saved.rax = if is_block { libc::SYS_restart_syscall as _ } else { saved.orig_rax };
                saved.rip -= INSTRUCTION;
            }
            saved.orig_rax = u64::MAX;
        }
        Ok(Self { tracee, saved, saved_mask, is_entry, site, has_trapped: false, postponed: None })
    }

    fn start_timer(&mut self) -> io::Result<Timer> {
        let Self { tracee, saved: Registers { rsp, .. }, site, .. } = *self;
        // A `sigevent`, and room for the timer's id.
        let how = SIGNAL as u64 | (libc::SIGEV_THREAD_ID as u64) << 32;
        let event = tracee.write_below(rsp, &[COOKIE, how, tracee.0.into(), 0, 0, 0, 0, 0, 0])?;
        let clock = libc::CLOCK_THREAD_CPUTIME_ID as u64;
        self.call(libc::SYS_timer_create, [clock, event, event + 64, 0])?;
        let id = tracee.read_word(event + 64).ok_or(io::ErrorKind::PermissionDenied)?;
        // The kernel looks at its own ticks, so a full tick would often miss one.
        let period = TICK.as_nanos() as u64 * 3 / 4;
        let times = tracee.write_below(rsp, &[0, period, 0, period])?;
        self.call(libc::SYS_timer_settime, [id, 0, times, 0])?;
        Ok(Timer { id, site })
    }

    /// Some virtual machines accept a breakpoint and never stop at it.
    fn try_breakpoint(&mut self) -> io::Result<()> {
        if self.is_entry {
            self.call(libc::SYS_getpid, [0; 4])?;
        }
        self.tracee.set_breakpoints(&[self.site])?;
        let called = self.call(libc::SYS_getpid, [0; 4]);
        self.tracee.set_breakpoints(&[]).and(called)?;
        if self.has_trapped { Ok(()) } else { Err(io::Error::other("a trial one did not fire")) }
    }

    fn call(&mut self, number: i64, [rdi, rsi, rdx, r10]: [u64; 4]) -> io::Result<()> {
        let (tracee, number) = (self.tracee, number as u64);
        let registers = Registers { rdi, rsi, rdx, r10, ..self.saved };
        let (registers, mut stops) = match std::mem::take(&mut self.is_entry) {
            true => (Registers { orig_rax: number, ..registers }, 1),
            false => (Registers { rax: number, rip: self.site, ..registers }, 2),
        };
        tracee.set_registers(&registers)?;
        while stops > 0 {
            tracee.resume(true, 0)?;
            match tracee.wait() {
                Stop::Syscall => stops -= 1,
                Stop::Signal(libc::SIGTRAP) if tracee.signal_origin()?.0 == libc::TRAP_HWBKPT => {
                    self.has_trapped = true;
                }
                Stop::Signal(signal) => self.postponed = Some(signal),
                Stop::Exit | Stop::Dead => return Err(io::ErrorKind::NotFound.into()),
                _ => {}
            }
        }
        match tracee.registers()?.rax.cast_signed() {
            code @ ..0 => Err(io::Error::from_raw_os_error(-code as i32)),
            _ => Ok(()),
        }
    }

    fn finish(self) -> io::Result<()> {
        if self.tracee.wait() != Stop::Syscall {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.tracee.set_registers(&self.saved)?;
        self.postponed.into_iter().for_each(|signal| self.tracee.send(signal));
        self.tracee.set_signal_mask(self.saved_mask)
    }
}
