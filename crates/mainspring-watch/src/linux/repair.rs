//! Undoing what a stop does to a blocked call.
//!
//! The kernel drops an ignored signal at once, unless its thread is traced. Then the signal wakes
//! the thread, as the watcher's own interruption does. Most calls start again by themselves. But
//! `epoll_wait` and a few others fail with `EINTR`, and a write returns what it has done so far.
//! Those are started again here, for the rest of their time or of their bytes.

use std::io;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::calls::{self, INSTRUCTION, failure};
use super::ptrace::{Registers, Tracee};

/// From `ERESTARTNOHAND` to `ERESTARTSYS`: the call starts again, unless a handler forbids it.
pub(super) const RESTART: RangeInclusive<u64> = failure(514)..=failure(512);
/// `ERESTART_RESTARTBLOCK`: the call goes on as `restart_syscall`.
pub(super) const RESTART_BLOCK: u64 = failure(516);
const INTERRUPTED: u64 = failure(libc::EINTR);

#[derive(Default)]
pub(super) struct Repair {
    step: Step,
    /// When the call first began. Its time-out counts from then, however often it is interrupted.
    began: Option<Instant>,
}

/// Each holds the registers as the interruption left them.
#[derive(Default)]
enum Step {
    #[default]
    None,
    /// The call is about to start again.
    Entering(Registers),
    /// It has, with other arguments.
    Running(Registers),
}

impl Repair {
    /// Whether the thread must stop at its next entry to or exit from a call.
    pub(super) fn is_active(&self) -> bool {
        !matches!(self.step, Step::None)
    }

    /// Whether the call that the thread is leaving may have been cut short.
    pub(super) fn is_needed(registers: &Registers) -> bool {
        // `syscall` leaves its return address in rcx. Elsewhere, the kernel is restarting the call.
        let call = calls::in_progress(registers).filter(|_| registers.rip == registers.rcx);
        call.is_some_and(|call| match call.number {
            // The descriptor is gone, or the result belongs to the call that a handler interrupted.
            libc::SYS_close | libc::SYS_rt_sigreturn => false,
            libc::SYS_write | libc::SYS_sendto if (1..call.args[2]).contains(&registers.rax) => {
                true
            }
            _ => registers.rax == INTERRUPTED,
        })
    }

    /// Has the call start again. It has been blocked since `began`, or a little longer.
    pub(super) fn begin(
        &mut self,
        tracee: Tracee,
        registers: &Registers,
        began: Instant,
    ) -> io::Result<()> {
        self.began.get_or_insert(began);
        self.step = Step::Entering(*registers);
        let (rip, rax) = (registers.rip - INSTRUCTION, registers.orig_rax);
        tracee.set_registers(&Registers { rip, rax, orig_rax: u64::MAX, ..*registers })
    }

    /// Call it first at each system call's stop. It changes `registers` along with the thread's.
    pub(super) fn advance(&mut self, tracee: Tracee, registers: &mut Registers) -> io::Result<()> {
        match std::mem::take(&mut self.step) {
            Step::None => return Ok(()),
            Step::Entering(first) => {
                self.shorten(tracee, registers, &first)?;
                self.step = Step::Running(first);
            }
            Step::Running(first) => {
                let rax = match first.rax {
                    INTERRUPTED => registers.rax,
                    done => done + registers.rax.cast_signed().max(0).cast_unsigned(),
                };
                let is_cut = registers.rax.cast_signed() > 0
                    || registers.rax == INTERRUPTED
                    || RESTART.contains(&registers.rax);
                *registers = Registers { rax, ..first };
                // Another thread may take the signal that did it, and then no stop follows.
                if is_cut && Self::is_needed(registers) {
                    return self.begin(tracee, registers, Instant::now());
                }
                self.began = None;
            }
        }
        tracee.set_registers(registers)
    }

    /// Whether a write is being finished. Its caller would get a wrong count without the watcher.
    pub(super) fn is_write(&self) -> bool {
        matches!(self.step, Step::Entering(it) | Step::Running(it) if it.rax != INTERRUPTED)
    }

    /// Leaves a wait to start again by itself, with its whole time-out.
    pub(super) fn abandon(&mut self, tracee: Tracee) -> io::Result<()> {
        let (Step::Entering(first) | Step::Running(first)) = std::mem::take(&mut self.step) else {
            return Ok(());
        };
        let Registers { rax, rip, .. } = tracee.registers()?;
        tracee.set_registers(&Registers { rax, rip, ..first })
    }

    /// Call it when an interruption is the program's to see.
    pub(super) fn cancel(&mut self, tracee: Tracee) -> io::Result<()> {
        match std::mem::take(self).step {
            Step::Entering(first) => tracee.set_registers(&first),
            _ => Ok(()),
        }
    }

    fn shorten(&self, tracee: Tracee, next: &mut Registers, first: &Registers) -> io::Result<()> {
        let waited = self.began.map_or(Duration::ZERO, |it| it.elapsed());
        match first.orig_rax.cast_signed() {
            _ if first.rax != INTERRUPTED => {
                (next.rsi, next.rdx) = (first.rsi + first.rax, first.rdx - first.rax);
            }
            libc::SYS_epoll_wait | libc::SYS_epoll_pwait if first.r10 as i32 > 0 => {
                next.r10 = u64::from(first.r10 as u32).saturating_sub(waited.as_millis() as u64);
            }
            libc::SYS_epoll_pwait2 => next.r10 = rest_of(tracee, first.r10, first.rsp, waited)?,
            libc::SYS_rt_sigtimedwait => next.rdx = rest_of(tracee, first.rdx, first.rsp, waited)?,
            _ => {}
        }
        Ok(())
    }
}

/// The address of a `timespec` that is shorter than the one at `address`, if there is one.
fn rest_of(tracee: Tracee, address: u64, sp: u64, waited: Duration) -> io::Result<u64> {
    let Some((seconds, nanos)) = tracee.read_word(address).zip(tracee.read_word(address + 8))
    else {
        return Ok(address);
    };
    let whole = Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanos));
    let rest = whole.saturating_sub(waited);
    tracee.write_below(sp, &[rest.as_secs(), rest.subsec_nanos().into()])
}
