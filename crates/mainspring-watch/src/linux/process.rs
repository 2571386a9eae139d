//! One main thread: when to stop it, and what each stop or look proves.
//!
//! To see a thread busy twice proves nothing, since its loop may have turned in between. A stretch
//! counts only while it is *covered*, so that no turn can pass unseen:
//!
//! 1. The thread stops at each system call. That is exact but slow, so such stops are rationed.
//! 2. Or it has hardware breakpoints on its loop's waits. They cost nothing, but outlive a watcher
//!    that is killed, so they come second.
//! 3. Or it is blocked, and the scheduler's count shows that it has not run.
//!
//! The first two need a stop to begin, and end at the next turn. A running thread is stopped by its
//! CPU timer, and a blocked one is interrupted if its call allows that.

use std::io;
use std::time::{Duration, Instant};

use mainspring_sample::{Meter, Observations, Sampler, Syscall, TICK, ThreadState};

use super::calls::{self, INSTRUCTION};
use super::inject::{self, Equipment};
use super::loops::{Loops, Verdict, Wait};
use super::procfs::{self, Status};
use super::ptrace::{Registers, Stop, Tracee};
use super::repair::{RESTART_BLOCK, Repair};
use super::timeline::Timeline;
use crate::Event;

/// The ration of system-call stops: at the start, each second, and the most that is saved up.
const STOPS_AT_START: f64 = 200.0;
const STOPS_A_SECOND: f64 = 100.0;
const STOPS_SAVED: f64 = 48.0;
/// Fewer are not worth a beginning.
const STOPS_TO_BEGIN: f64 = 16.0;

pub(super) struct Process {
    tracee: Tracee,
    pub(super) parent: Option<u32>,
    threshold: Duration,
    sampler: Sampler,
    loops: Loops,
    pub(super) timeline: Timeline,
    /// None until the thread's first system call.
    equipment: Option<Equipment>,
    repair: Repair,
    cover: Cover,
    /// A loop that turns quickly is left alone until this time.
    next_cover: Instant,
    stops_left: f64,
    /// Whether this stretch has had its extra stops, with which to find a wait at a new site.
    has_audited: bool,
    is_sampling: bool,
    has_breakpoints_set: bool,
    is_interrupting: bool,
    /// Whether its process is stopped, as by Ctrl-Z.
    is_suspended: bool,
    /// Whether to detach at the next stop.
    pub(super) is_leaving: bool,
    blocked: Option<Blocked>,
    last_stop: Instant,
    /// When it was last looked at, or stopped by its timer.
    last_look: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cover {
    None,
    Syscalls,
    Breakpoints,
}

/// A call in which the thread was blocked at the last look.
#[derive(Clone, Copy)]
struct Blocked {
    /// It has not run for as long as this count stays.
    runs: u64,
    since: Instant,
    is_idle: bool,
}

impl Process {
    pub(super) fn new(
        tracee: Tracee,
        parent: Option<u32>,
        threshold: Duration,
    ) -> io::Result<Self> {
        let (pid, now) = (tracee.0, Instant::now());
        let sampler = Sampler::of_traced(pid, pid)?;
        let meter = Meter::of(pid, pid).ok_or(io::ErrorKind::NotFound)?;
        Ok(Self {
            tracee,
            parent,
            threshold,
            sampler,
            loops: Loops::default(),
            timeline: Timeline::new(pid, procfs::name(pid), meter, threshold),
            equipment: None,
            repair: Repair::default(),
            cover: Cover::Syscalls,
            next_cover: now,
            stops_left: STOPS_AT_START,
            has_audited: false,
            is_sampling: false,
            has_breakpoints_set: false,
            is_interrupting: false,
            is_suspended: false,
            is_leaving: false,
            blocked: None,
            last_stop: now,
            last_look: now,
        })
    }

    /// Whether it is a program to watch, rather than a wrapper of one.
    pub(super) fn is_program(&self) -> bool {
        self.loops.is_anchored() || self.timeline.has_told_launch()
    }

    pub(super) fn has_loop(&self) -> bool {
        self.loops.is_plausible() || self.timeline.has_told_launch()
    }

    /// Whether it would come to harm if the watcher ended now.
    pub(super) fn needs_watcher(&self) -> bool {
        self.has_breakpoints_set || self.repair.is_active() || self.is_interrupting
    }

    /// When to look at it, unless its timer stops it first. Waking is most of the watcher's cost,
    /// so it looks less often while there is nothing to sample.
    pub(super) fn next_look(&self) -> Instant {
        let quick = TICK + TICK / 8;
        let slow = (self.threshold / 5).clamp(quick, TICK * 5 / 2);
        let is_wrapper = self.timeline.is_launching()
            && self.blocked.is_some_and(|it| self.last_look - it.since > self.threshold);
        self.last_look + if self.timeline.wants_samples() && !is_wrapper { quick } else { slow }
    }

    pub(super) fn state(&self) -> Option<ThreadState> {
        self.sampler.thread().state()
    }

    /// Deals with a stop, and lets the thread go on. Says whether it is still traced.
    pub(super) fn on_stop(&mut self, stop: Stop) -> io::Result<bool> {
        let (tracee, now) = (self.tracee, Instant::now());
        let mut registers = tracee.registers()?;
        let was_interrupted = std::mem::take(&mut self.is_interrupting);
        let blocked_since = self.blocked.take().filter(|it| {
            // It has run once more, to come to this stop.
            self.sampler.thread().runs().is_some_and(|runs| runs <= it.runs + 1)
        });
        let began = blocked_since.map_or(now, |it| it.since);
        let saved = self.stops_left + (now - self.last_stop).as_secs_f64() * STOPS_A_SECOND;
        (self.stops_left, self.last_stop) = (saved.min(STOPS_SAVED).max(self.stops_left), now);
        if stop == Stop::Syscall {
            self.repair.advance(tracee, &mut registers)?;
        }

        if std::mem::replace(&mut self.is_suspended, stop == Stop::Group) {
            self.lose_cover(now);
        } else if self.cover != Cover::None || was_interrupted || self.timeline.is_launching() {
            self.timeline.prove(now);
        }
        let mut call = calls::in_progress(&registers);
        if let Some(Syscall { number, .. }) = call.filter(|_| registers.rax == RESTART_BLOCK) {
            self.sampler.thread().note_interrupted(number);
        }
        let (mut site, mut signal, mut is_tick) =
            (registers.rip.wrapping_sub(INSTRUCTION), 0, false);
        let mut is_spurious = was_interrupted && !matches!(stop, Stop::Signal(_));
        match stop {
            Stop::Syscall if self.equipment.is_none() && calls::is_entry(&registers) => {
                self.equipment = Some(inject::equip(tracee, &registers)?);
                return tracee.resume(true, 0).map(|()| true);
            }
            Stop::Syscall => self.stops_left = (self.stops_left - 1.0).max(0.0),
            Stop::Signal(number) => match (number, tracee.signal_origin()?) {
                (inject::SIGNAL, (libc::SI_TIMER, inject::COOKIE)) => {
                    // If it was masked, the call that unmasks it is interrupted.
                    is_spurious = registers.rax == calls::failure(libc::EINTR);
                    (is_tick, self.last_look) = (true, now);
                }
                (libc::SIGTRAP, (libc::TRAP_HWBKPT, _)) => {
                    let (number, args) = (registers.rax as i64, calls::arguments(&registers));
                    (call, site) = (Some(Syscall { number, args }), registers.rip);
                }
                _ => {
                    is_spurious = (self.repair.is_active() || Repair::is_needed(&registers))
                        && Status::of(tracee.0).ignores(number);
                    if !is_spurious {
                        signal = number;
                        self.repair.cancel(tracee)?;
                    }
                }
            },
            _ => {}
        }
        if stop == Stop::Group {
            self.lose_cover(now);
            self.repair.cancel(tracee)?;
        } else if is_spurious && Repair::is_needed(&registers) {
            self.repair.begin(tracee, &registers, began)?;
        } else if call.is_some() && Repair::is_needed(&registers) && stop == Stop::Syscall {
            // The signal that did this stops the thread next.
            let runs = self.sampler.thread().runs().unwrap_or(0);
            self.blocked = Some(Blocked { runs, since: began, is_idle: false });
        }

        let is_turn = call.is_some_and(|call| self.is_turn(call, registers.rsp, site, now));
        if !is_turn && !self.is_suspended {
            if self.cover == Cover::None && (was_interrupted || now >= self.next_cover) {
                self.begin_cover(was_interrupted, now);
            }
            if is_tick {
                self.sample_running(&registers, now);
            }
        }
        self.resume(stop, signal)
    }

    /// Looks at a thread that has not been heard of for a tick.
    pub(super) fn look(&mut self, now: Instant) -> io::Result<()> {
        let since_last = now - std::mem::replace(&mut self.last_look, now);
        self.release(now);
        if self.is_suspended {
            return if self.is_leaving { self.interrupt() } else { Ok(()) };
        }
        let runs = self.sampler.thread().runs();
        let still = self.blocked.filter(|it| Some(it.runs) == runs);
        if still.is_some_and(|it| it.is_idle) && !self.is_leaving {
            self.loops.add_sleep(since_last);
            self.timeline.interrupt(now);
            return Ok(());
        }
        let state = self.state();
        // A stop looks like a blocked call.
        if self.tracee.is_stopped() {
            return Ok(());
        }
        let is_covered = self.cover != Cover::None || self.is_interrupting || still.is_some();
        if !is_covered {
            self.end_proof(now);
        }
        self.blocked = still;
        match state.zip(runs) {
            Some((ThreadState::Blocked { call, sp, pc }, runs)) => {
                let site = pc.wrapping_sub(INSTRUCTION);
                let is_idle =
                    still.is_none() && call.is_some_and(|it| self.is_turn(it, sp, site, now));
                self.blocked = still.or(Some(Blocked { runs, since: now, is_idle }));
                let wants_stop = self.is_leaving
                    || !is_idle
                        && self.cover == Cover::None
                        && now >= self.next_cover
                        && !self.timeline.is_launching();
                if wants_stop && calls::may_interrupt(self.tracee, call) {
                    // The last look comes just before, so that the thread has no time to move on.
                    if !self.is_interrupting && self.state() == state {
                        self.interrupt()?;
                    }
                }
                if is_idle {
                    return Ok(());
                }
            }
            _ if is_covered || self.timeline.is_launching() => self.explain_silence(now),
            _ => {
                self.explain_silence(now);
                return Ok(());
            }
        }
        self.timeline.prove(now);
        self.sample(now);
        Ok(())
    }

    /// Tells all that is left to tell.
    pub(super) fn finish(&mut self) {
        if self.cover != Cover::None && !self.is_suspended {
            self.timeline.prove(Instant::now());
        }
        self.rest();
        self.timeline.finish(self.has_loop(), self.is_loop_open());
    }

    fn is_loop_open(&self) -> bool {
        !self.loops.is_closed(&|it| procfs::link(self.tracee.0, it))
    }

    fn interrupt(&mut self) -> io::Result<()> {
        self.is_interrupting = true;
        self.tracee.interrupt()
    }

    /// Judges a call that the thread is in, and ends the stretch if it is the loop's wait.
    fn is_turn(&mut self, call: Syscall, sp: u64, site: u64, now: Instant) -> bool {
        let call = Syscall { number: self.sampler.thread().original_call(call.number), ..call };
        let Some(descriptors) = calls::waited_on(self.tracee, call) else { return false };
        let wait = Wait { descriptors, is_epoll: calls::is_epoll(call.number), sp, site };
        let verdict = self.loops.judge(&wait, now, &|it| procfs::link(self.tracee.0, it));
        if verdict == Verdict::Foreign {
            return false;
        }
        if self.cover != Cover::None && self.timeline.age() < TICK * 2 {
            self.next_cover = now + (TICK * 7 / 2).min(self.threshold * 2 / 7);
        }
        if verdict == Verdict::NewLoop {
            self.rest();
            self.timeline.begin_loop(now);
        }
        self.lose_cover(now);
        self.release(now);
        true
    }

    fn release(&mut self, now: Instant) {
        let is_credible = self.timeline.has_held_stalls() && self.loops.is_credible();
        self.timeline.release(is_credible || self.loops.is_old(), now);
    }

    fn begin_cover(&mut self, is_continued: bool, now: Instant) {
        if !is_continued {
            self.end_proof(now);
        }
        self.cover = Cover::Breakpoints;
        self.timeline.prove(now);
    }

    /// Ends a stretch that only the scheduler's count had covered, if there is one.
    fn end_proof(&mut self, now: Instant) {
        if !self.timeline.age().is_zero() && !self.timeline.is_launching() {
            self.lose_cover(now);
        }
    }

    fn lose_cover(&mut self, now: Instant) {
        self.rest();
        self.timeline.interrupt(now);
        (self.cover, self.has_audited) = (Cover::None, false);
    }

    fn resume(&mut self, stop: Stop, signal: i32) -> io::Result<bool> {
        let tracee = self.tracee;
        // The thread cannot be borrowed in the middle of a fork, or with a signal to take.
        if self.is_leaving && stop != Stop::Fork && signal == 0 {
            if std::mem::take(&mut self.has_breakpoints_set) {
                tracee.set_breakpoints(&[])?;
            }
            if !self.repair.is_write() {
                self.repair.abandon(tracee)?;
                if let Some(Equipment { timer: Ok(timer), .. }) = self.equipment
                    && !self.is_suspended
                {
                    timer.delete(tracee, stop)?;
                }
                return tracee.detach(0).map(|()| false);
            }
            return tracee.resume(true, 0).map(|()| true);
        }
        if self.cover != Cover::None {
            self.cover = self.choose_cover()?;
        }
        let wants_breakpoints = self.cover == Cover::Breakpoints;
        if wants_breakpoints != self.has_breakpoints_set {
            let sites = if wants_breakpoints { self.loops.sites() } else { &[] };
            match tracee.set_breakpoints(sites) {
                Ok(()) => self.has_breakpoints_set = wants_breakpoints,
                // Somebody else, such as perf, has taken the registers.
                Err(error) if wants_breakpoints => {
                    self.equipment
                        .iter_mut()
                        .for_each(|it| it.breakpoints = Err(error.to_string()));
                    self.cover = Cover::Syscalls;
                }
                Err(error) => return Err(error),
            }
        }
        let stops_at_calls =
            self.cover == Cover::Syscalls || self.repair.is_active() || self.equipment.is_none();
        if self.is_suspended { tracee.listen() } else { tracee.resume(stops_at_calls, signal) }?;
        Ok(true)
    }

    fn choose_cover(&mut self) -> io::Result<Cover> {
        if !self.has_audited && self.timeline.age() >= self.threshold / 2 {
            (self.has_audited, self.stops_left) = (true, self.stops_left.max(STOPS_SAVED));
        }
        let needed = if self.cover == Cover::Syscalls { 1.0 } else { STOPS_TO_BEGIN };
        if self.stops_left >= needed {
            return Ok(Cover::Syscalls);
        } else if self.loops.sites().is_empty() {
            return Ok(Cover::None);
        }
        let cause = match &self.equipment {
            Some(Equipment { breakpoints: Err(cause), .. }) => cause.clone(),
            // The kernel would unmask it.
            _ if self.tracee.signal_mask()? >> (libc::SIGTRAP - 1) & 1 == 1 => {
                "it masks SIGTRAP".to_owned()
            }
            _ => return Ok(Cover::Breakpoints),
        };
        // Many programs mask all signals for a moment, which is not worth a line.
        if self.has_audited {
            self.tell_missing(format!(
                "has no hardware breakpoints, since {cause}: work that makes many system calls is \
                 slowed, and its stalls read too long."
            ));
        }
        Ok(Cover::Syscalls)
    }

    fn sample_running(&mut self, registers: &Registers, now: Instant) {
        if let Some(seen) = self.timeline.observations() {
            let Registers { rip: pc, rsp: sp, rbp, .. } = *registers;
            let registers = mainspring_sample::Registers { pc, sp, fp: Some(rbp), lr: None };
            self.sampler.sample_stopped(registers, seen);
            self.is_sampling = true;
        }
        self.tell_hang(now);
    }

    fn sample(&mut self, now: Instant) {
        if let Some(seen) = self.timeline.observations() {
            let mut new = Observations::default();
            self.sampler.sample(&mut new);
            if self.tracee.is_stopped() {
                new.samples.clear();
            }
            seen.append(new);
            self.is_sampling = true;
        }
        self.tell_hang(now);
    }

    fn rest(&mut self) {
        if std::mem::take(&mut self.is_sampling) {
            let mut unwanted = Observations::default();
            self.sampler.rest(self.timeline.observations().unwrap_or(&mut unwanted));
        }
    }

    fn tell_hang(&mut self, now: Instant) {
        self.release(now);
        if self.timeline.is_hang_due() {
            self.timeline.tell_hang(self.has_loop() && self.is_loop_open());
        }
    }

    /// Says why a thread that runs is not stopped by its timer, if there is a reason.
    fn explain_silence(&mut self, now: Instant) {
        let cause = match &self.equipment {
            _ if now - self.last_stop < TICK * 4 || self.timeline.is_launching() => return,
            Some(Equipment { timer: Err(cause), .. }) => cause.clone(),
            _ if self.sampler.thread().masks(inject::SIGNAL) => "it masks SIGURG".to_owned(),
            _ => return,
        };
        self.tell_missing(format!(
            "cannot be sampled while it computes, since {cause}: such stalls are missed, or have no stacks."
        ));
    }

    fn tell_missing(&mut self, predicate: String) {
        let sentence = format!("The main thread of {} {predicate}", self.timeline.program());
        self.timeline.events.push(Event::Missing(sentence));
    }
}
