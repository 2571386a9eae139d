//! Undoing what a stop does to a call.
//!
//! The kernel drops an ignored signal at once, unless its thread is traced. Then the signal wakes
//! the thread, as the watcher's own interruption does. Most calls start again by themselves. But
//! `epoll_wait` and a few others fail with `EINTR`, and a transfer returns what it has done so far.
//!
//! A wait is started again as it was, so that it needs no watcher to be safe, and is ended when
//! its first time-out is due. A transfer goes on with other calls for the rest of its bytes.

use std::io;
use std::ops::RangeInclusive;
use std::time::Instant;

use mainspring_sample::Syscall;

use super::calls::{self, INSTRUCTION, failure};
use super::ptrace::{Registers, Tracee};
use super::remainder::{self, Timeout};

/// From `ERESTARTNOHAND` to `ERESTARTSYS`: the call starts again, unless a handler forbids it.
pub(super) const RESTART: RangeInclusive<u64> = failure(514)..=failure(512);
/// `ERESTART_RESTARTBLOCK`: the call goes on as `restart_syscall`.
pub(super) const RESTART_BLOCK: u64 = failure(516);
pub(super) const INTERRUPTED: u64 = failure(libc::EINTR);
const BROKEN_CONNECTION: [i32; 5] =
    [libc::ECONNRESET, libc::ECONNABORTED, libc::ETIMEDOUT, libc::EHOSTUNREACH, libc::ENETUNREACH];

#[derive(Default)]
pub(super) struct Repair {
    step: Step,
    /// With the time from which it counts, however often the call is interrupted.
    timeout: Option<(Timeout, Instant)>,
    /// Whether the call has been interrupted because its time is up.
    is_ending: bool,
}

/// Each holds the registers as the interruption left them.
#[derive(Default)]
enum Step {
    #[default]
    None,
    /// The call is about to start again.
    Entering(Registers),
    Running(Registers),
}

impl Repair {
    /// Whether the thread must stop at its next entry to or exit from a call.
    pub(super) fn is_active(&self) -> bool {
        !matches!(self.step, Step::None)
    }

    /// Whether the call would return late, or with a wrong count, if the watcher left now.
    pub(super) fn needs_watcher(&self) -> bool {
        let (Step::Entering(first) | Step::Running(first)) = self.step else { return false };
        first.rax != INTERRUPTED || self.timeout.is_some()
    }

    /// Whether the call that the thread is leaving may have been cut short.
    pub(super) fn may_be_needed(registers: &Registers) -> bool {
        // `syscall` leaves its return address in rcx. Elsewhere, the kernel is restarting the call.
        let call = calls::in_progress(registers).filter(|_| registers.rip == registers.rcx);
        call.is_some_and(|call| match call.number {
            // The descriptor is gone, or the result belongs to the call that a handler interrupted.
            libc::SYS_close | libc::SYS_rt_sigreturn => false,
            _ if registers.rax == INTERRUPTED => true,
            number => registers.rax.cast_signed() > 0 && remainder::is_transfer(number),
        })
    }

    /// Has the call go on, if it was cut short. It has been blocked since `began`, or a little
    /// longer.
    pub(super) fn begin(
        &mut self,
        tracee: Tracee,
        registers: &Registers,
        began: Instant,
    ) -> io::Result<()> {
        let Some(call) = calls::in_progress(registers).filter(|_| is_cut(tracee, registers)) else {
            return Ok(());
        };
        self.timeout = remainder::timeout(tracee, call).map(|it| (it, began));
        self.restart(tracee, registers)
    }

    /// Call it first at each system call's stop. It changes `registers` along with the thread's.
    pub(super) fn advance(&mut self, tracee: Tracee, registers: &mut Registers) -> io::Result<()> {
        match self.step {
            Step::None => Ok(()),
            Step::Entering(first) => {
                self.step = Step::Running(first);
                let Some(rest) = rest_of(tracee, &first) else { return Ok(()) };
                calls::replace(registers, rest);
                tracee.set_registers(registers)
            }
            Step::Running(first) => {
                let (result, now) = (registers.rax, Instant::now());
                let moved = result.cast_signed().max(0).cast_unsigned();
                // A socket gives such an error only once. The count would pass for a clean end.
                let is_broken = BROKEN_CONNECTION.iter().any(|&it| result == failure(it));
                let rax =
                    if first.rax == INTERRUPTED || is_broken { result } else { first.rax + moved };
                *registers = Registers { rax, ..first };
                if moved > 0 {
                    self.timeout.iter_mut().for_each(|(_, since)| *since = now);
                }
                let is_due = self.deadline().is_some_and(|it| it <= now);
                // Another thread may take the signal that did it, and then no stop follows.
                let was_woken = moved > 0 || result == INTERRUPTED || RESTART.contains(&result);
                if was_woken && !is_due && is_cut(tracee, registers) {
                    return self.restart(tracee, registers);
                }
                if let Some((timeout, _)) = std::mem::take(self).timeout
                    && rax == INTERRUPTED
                {
                    registers.rax = timeout.result;
                }
                // The last call may have raised a signal, whose stop must not begin all this again.
                if Self::may_be_needed(registers) {
                    registers.orig_rax = u64::MAX;
                }
                tracee.set_registers(registers)
            }
        }
    }

    /// When to call [`Self::end_if_due`].
    pub(super) fn next_look(&self) -> Option<Instant> {
        self.deadline().filter(|_| matches!(self.step, Step::Running(_)) && !self.is_ending)
    }

    pub(super) fn end_if_due(&mut self, tracee: Tracee, now: Instant) -> io::Result<()> {
        if self.next_look().is_some_and(|it| it <= now) {
            self.is_ending = true;
            tracee.interrupt()?;
        }
        Ok(())
    }

    /// Call it when an interruption is the program's to see.
    pub(super) fn cancel(&mut self, tracee: Tracee) -> io::Result<()> {
        let registers = match std::mem::take(self).step {
            Step::Entering(first) => first,
            _ => tracee.registers()?,
        };
        match Self::may_be_needed(&registers) {
            // With no call in progress, a later stop finds nothing to repair.
            true => tracee.set_registers(&Registers { orig_rax: u64::MAX, ..registers }),
            false => Ok(()),
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.timeout.and_then(|(timeout, since)| since.checked_add(timeout.length))
    }

    fn restart(&mut self, tracee: Tracee, registers: &Registers) -> io::Result<()> {
        (self.step, self.is_ending) = (Step::Entering(*registers), false);
        let (rip, rax) = (registers.rip - INSTRUCTION, registers.orig_rax);
        tracee.set_registers(&Registers { rip, rax, orig_rax: u64::MAX, ..*registers })
    }
}

fn is_cut(tracee: Tracee, registers: &Registers) -> bool {
    Repair::may_be_needed(registers)
        && (registers.rax == INTERRUPTED || rest_of(tracee, registers).is_some())
}

fn rest_of(tracee: Tracee, registers: &Registers) -> Option<Syscall> {
    let done = Some(registers.rax).filter(|it| it.cast_signed() > 0)?;
    remainder::of_transfer(tracee, calls::in_progress(registers)?, done)
}
