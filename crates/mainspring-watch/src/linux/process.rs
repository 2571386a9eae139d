//! One main thread: when to stop it, and what each stop or look proves.
//!
//! To see a thread busy twice proves nothing, since its loop may have turned in between. A stretch
//! counts only while it is *covered*, so that no turn can pass unseen:
//!
//! 1. The thread stops at each system call. That is exact but slow, so such stops are rationed.
//! 2. Or it has hardware breakpoints on its loop's waits. They cost nothing, but outlive a watcher
//!    that is killed and know only the waits seen so far, so they come second.
//! 3. Or it is blocked, and the scheduler's count shows that it has not run.
//!
//! The first two need a stop to begin, and end at the next turn. A running thread is stopped by its
//! CPU timer, and a blocked one is interrupted if its call allows that.

use std::io;
use std::time::{Duration, Instant};

use mainspring_sample::{Meter, Observations, Sampler, Syscall, TICK, ThreadState};

use super::breakpoints::{Breakpoints, Readiness};
use super::calls::{self, INSTRUCTION};
use super::inject;
use super::loops::{CREDIBLE_AGE, Frames, Loops, Verdict, Wait};
use super::procfs::{self, Status};
use super::ptrace::{Registers, Stop, Tracee};
use super::repair::{INTERRUPTED, RESTART_BLOCK, Repair};
use super::timeline::Timeline;
use super::timer::{self, Timer};
use crate::Event;

/// The ration of system-call stops: at the start, each second, and the most that is saved up.
const STOPS_AT_START: f64 = 200.0;
const STOPS_A_SECOND: f64 = 30.0;
const STOPS_SAVED: f64 = 48.0;
/// Fewer are not worth a beginning.
const STOPS_TO_BEGIN: f64 = 16.0;
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Process {
    tracee: Tracee,
    pub(super) parent: Option<u32>,
    threshold: Duration,
    sampler: Sampler,
    loops: Loops,
    pub(super) timeline: Timeline,
    /// None until the thread's first system call.
    equipment: Option<Equipment>,
    breakpoints: Breakpoints,
    repair: Repair,
    cover: Cover,
    /// A loop that turns quickly is left alone until this time.
    next_cover: Instant,
    stops_left: f64,
    /// Whether this stretch has had its extra stops, with which to find a wait at a new site.
    has_audited: bool,
    is_sampling: bool,
    is_interrupting: bool,
    /// Whether its process is stopped, as by Ctrl-Z.
    is_suspended: bool,
    /// Whether to detach at the next stop.
    pub(super) is_leaving: bool,
    blocked: Option<Blocked>,
    /// Since when each look has found it running with the timer's signal masked.
    masked_since: Option<Instant>,
    last_stop: Instant,
    /// Whether that was at a system call.
    was_at_call: bool,
    /// When it was last looked at, or stopped by its timer.
    last_look: Instant,
}

struct Equipment {
    /// Or why the thread has none.
    timer: Result<Timer, String>,
    /// The address of a `syscall` instruction.
    site: u64,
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
            breakpoints: Breakpoints::default(),
            repair: Repair::default(),
            cover: Cover::Syscalls,
            next_cover: now,
            stops_left: STOPS_AT_START,
            has_audited: false,
            is_sampling: false,
            is_interrupting: false,
            is_suspended: false,
            is_leaving: false,
            blocked: None,
            masked_since: None,
            last_stop: now,
            was_at_call: false,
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

    /// Whether it was asleep in its loop at the last look.
    pub(super) fn is_idle(&self) -> bool {
        self.blocked.is_some_and(|it| it.is_idle)
    }

    /// Whether it would notice if the watcher ended now.
    pub(super) fn needs_watcher(&self) -> bool {
        self.breakpoints.are_set || self.repair.is_active() || self.is_interrupting
    }

    /// When to look at it, unless its timer stops it first. Waking is most of the watcher's cost,
    /// so it looks less often while there is nothing to sample.
    pub(super) fn next_look(&self) -> Instant {
        let quick = TICK + TICK / 8;
        let slow = (self.threshold / 5).clamp(quick, TICK * 5 / 2);
        let blocked_for = self.blocked.map_or(Duration::ZERO, |it| self.last_look - it.since);
        let pause = match self.timeline.wants_samples() {
            // A wrapper, or one of its many children.
            _ if self.timeline.is_launching()
                && blocked_for > self.threshold
                && !self.is_leaving =>
            {
                (blocked_for / 8).clamp(slow, LONGEST_PAUSE)
            }
            true => quick,
            false => slow,
        };
        let next = self.last_look + pause;
        self.repair.next_look().map_or(next, |it| it.min(next))
    }

    pub(super) fn state(&self) -> Option<ThreadState> {
        self.sampler.thread().state()
    }

    /// Deals with a stop, and lets the thread go on. Says whether it is still traced.
    pub(super) fn on_stop(&mut self, stop: Stop) -> io::Result<bool> {
        let (tracee, now) = (self.tracee, Instant::now());
        let mut registers = tracee.registers()?;
        let was_interrupted = std::mem::take(&mut self.is_interrupting);
        let was_at_call = std::mem::replace(&mut self.was_at_call, stop == Stop::Syscall);
        self.note_end_of_sleep(now - self.last_look);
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
        let mut is_spurious = stop == Stop::Interrupt || was_interrupted && stop == Stop::Syscall;
        match stop {
            Stop::Syscall if calls::is_entry(tracee, &registers) && self.wants_equipment() => {
                self.equip(site)?;
                return tracee.resume(true, 0).map(|()| true);
            }
            Stop::Syscall => self.stops_left = (self.stops_left - 1.0).max(0.0),
            Stop::Signal(number) => match (number, tracee.signal_origin()?) {
                (timer::SIGNAL, (libc::SI_TIMER, timer::COOKIE)) => {
                    // If it was masked, the call that unmasks it is interrupted.
                    is_spurious = was_at_call || registers.rax == INTERRUPTED;
                    (is_tick, self.last_look) = (true, now);
                }
                (libc::SIGTRAP, (libc::TRAP_HWBKPT, _)) => {
                    let (number, args) = (registers.rax as i64, calls::arguments(&registers));
                    (call, site) = (Some(Syscall { number, args }), registers.rip);
                }
                _ => {
                    // A write raises these itself, as it ends.
                    let is_calls_own = matches!(number, libc::SIGPIPE | libc::SIGXFSZ)
                        && !self.repair.is_active()
                        && registers.rax != INTERRUPTED;
                    is_spurious = !is_calls_own
                        && (self.repair.is_active() || Repair::may_be_needed(&registers))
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
        } else if is_spurious {
            self.repair.begin(tracee, &registers, began)?;
        } else if stop == Stop::Syscall && registers.rax == INTERRUPTED {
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
        let masked_since = self.masked_since.take();
        self.release(now);
        self.repair.end_if_due(self.tracee, now)?;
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
        if still.is_none() {
            self.note_end_of_sleep(since_last);
        }
        let has_moved_on = still.is_none() && self.blocked.is_some_and(|it| !it.is_idle);
        self.blocked = still;
        match state.zip(runs) {
            Some((ThreadState::Blocked { call, sp, pc }, runs)) => {
                let site = pc.wrapping_sub(INSTRUCTION);
                let is_idle =
                    still.is_none() && call.is_some_and(|it| self.is_turn(it, sp, site, now));
                self.blocked = still.or(Some(Blocked { runs, since: now, is_idle }));
                let wants_cover = !is_idle
                    && self.cover == Cover::None
                    && now >= self.next_cover
                    && !self.timeline.is_launching();
                let wants_stop = match self.is_leaving {
                    true => !self.repair.needs_watcher(),
                    false => wants_cover,
                };
                // One long write is covered as it is. Only a series of waits needs the stop.
                let is_writing =
                    has_moved_on && !self.is_leaving && call.is_some_and(calls::is_write);
                if wants_stop && (is_writing || calls::may_interrupt(self.tracee, call)) {
                    // The last look comes just before, so that the thread has no time to move on.
                    if !self.is_interrupting && self.state() == state {
                        self.interrupt()?;
                    }
                }
                if is_idle {
                    self.loops.add_frames(|| frames(&mut self.sampler, sp, site));
                    return Ok(());
                }
            }
            _ if is_covered || self.timeline.is_launching() => {
                self.explain_silence(masked_since, now)
            }
            _ => {
                self.explain_silence(masked_since, now);
                return Ok(());
            }
        }
        self.timeline.prove(now);
        self.sample(now);
        Ok(())
    }

    /// Tells all that is left to tell.
    pub(super) fn finish(&mut self) {
        self.promote(Duration::ZERO, Instant::now());
        if self.cover != Cover::None && !self.is_suspended {
            self.timeline.prove(Instant::now());
        }
        self.rest();
        self.timeline.finish(self.has_loop(), self.is_loop_open());
    }

    /// If it was asleep in its loop at the last look, it woke at some time since. That can be long
    /// ago, and a loop whose sleep is not counted may be taken for a wait of the launch.
    fn note_end_of_sleep(&mut self, since_last_look: Duration) {
        if self.is_idle() {
            self.loops.add_sleep(since_last_look / 2);
        }
    }

    fn is_loop_open(&self) -> bool {
        !self.loops.is_closed(&|it| procfs::link(self.tracee.0, it))
    }

    fn wants_equipment(&self) -> bool {
        self.equipment.is_none() || self.breakpoints.wants_handler() && !self.repair.is_active()
    }

    /// Gives the thread its timer, or later its handler. It must be entering a call at `site`.
    fn equip(&mut self, site: u64) -> io::Result<()> {
        let Self { tracee, equipment, breakpoints, .. } = self;
        if equipment.is_some() {
            return inject::borrow(*tracee, site, |it| _ = breakpoints.install_handler(it));
        }
        let is_sandboxed = Status::of(tracee.0).is_sandboxed();
        let timer = inject::borrow(*tracee, site, |caller| {
            breakpoints.try_one(caller);
            match is_sandboxed {
                true => Err("a seccomp filter may forbid a timer".to_owned()),
                false => Timer::start(caller),
            }
        })?;
        *equipment = Some(Equipment { timer, site });
        Ok(())
    }

    fn unequip(&self) -> io::Result<()> {
        let (tracee, Some(Equipment { timer, site })) = (self.tracee, &self.equipment) else {
            return Ok(());
        };
        let is_site = tracee.read(*site, 2) == [0x0f, 0x05];
        if !is_site || self.is_suspended || Status::of(tracee.0).is_sandboxed() {
            return Ok(());
        }
        inject::borrow(tracee, *site, |caller| {
            let deleted = timer.as_ref().map_or(Ok(()), |it| it.delete(caller));
            self.breakpoints.remove_handler(caller).and(deleted)
        })?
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
        let links = |it| procfs::link(self.tracee.0, it);
        let verdict = self.loops.judge(&wait, now, &links, || frames(&mut self.sampler, sp, site));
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

    /// Takes a wait for a loop if the thread has not come back from it to a known one in this time.
    fn promote(&mut self, patience: Duration, now: Instant) {
        let links = |it| procfs::link(self.tracee.0, it);
        if let Some(since) = now.checked_sub(patience).and_then(|it| self.loops.promote(it, &links))
        {
            self.rest();
            self.timeline.begin_loop_late(since, now);
            self.lose_cover(now);
            self.blocked = None;
        }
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
            self.breakpoints.set(tracee, &[])?;
            if self.repair.needs_watcher() {
                return tracee.resume(true, 0).map(|()| true);
            }
            self.unequip()?;
            return tracee.detach(0).map(|()| false);
        }
        if self.cover != Cover::None {
            self.cover = self.choose_cover()?;
        }
        let sites = if self.cover == Cover::Breakpoints { self.loops.sites() } else { &[] };
        if !self.breakpoints.set(tracee, sites)? {
            self.cover = Cover::Syscalls;
        }
        let stops_at_calls =
            self.cover == Cover::Syscalls || self.repair.is_active() || self.equipment.is_none();
        if self.is_suspended { tracee.listen() } else { tracee.resume(stops_at_calls, signal) }?;
        Ok(true)
    }

    fn choose_cover(&mut self) -> io::Result<Cover> {
        // As late as will do, so that a loop whose turns are merely long does not pay for it.
        let audit_age = self.threshold.saturating_sub(TICK * 2).max(self.threshold / 2);
        if !self.has_audited && self.timeline.age() >= audit_age {
            (self.has_audited, self.stops_left) = (true, self.stops_left.max(STOPS_SAVED));
        }
        let needed = if self.cover == Cover::Syscalls { 1.0 } else { STOPS_TO_BEGIN };
        if self.stops_left >= needed {
            return Ok(Cover::Syscalls);
        } else if self.loops.sites().is_empty() {
            return Ok(Cover::None);
        }
        let cause = match self.breakpoints.readiness(self.tracee)? {
            Readiness::Ready => return Ok(Cover::Breakpoints),
            Readiness::Soon => return Ok(Cover::Syscalls),
            Readiness::Never(cause) => cause,
        };
        // Many programs mask all signals for a moment, which is not worth a line.
        if self.has_audited && self.stops_left == 0.0 {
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
        // Before the stretch would be told as a hang.
        let patience = if self.timeline.is_hang_due() { Duration::ZERO } else { CREDIBLE_AGE };
        self.promote(patience, now);
        self.release(now);
        if self.timeline.is_hang_due() {
            self.timeline.tell_hang(self.has_loop() && self.is_loop_open());
        }
    }

    /// Says why a thread that runs is not stopped by its timer, if there is a reason.
    fn explain_silence(&mut self, masked_since: Option<Instant>, now: Instant) {
        let cause = match &self.equipment {
            _ if now - self.last_stop < TICK * 4 || self.timeline.is_launching() => return,
            Some(Equipment { timer: Err(cause), .. }) => cause.clone(),
            _ if self.sampler.thread().masks(timer::SIGNAL) => {
                // Many programs mask all signals for a moment, as when they fork.
                let since = *self.masked_since.insert(masked_since.unwrap_or(now));
                if now - since < self.threshold / 2 {
                    return;
                }
                "it masks SIGURG".to_owned()
            }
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

/// The stack of a thread that is in a system call at `site`.
fn frames(sampler: &mut Sampler, sp: u64, site: u64) -> Frames {
    let registers = mainspring_sample::Registers { pc: site + INSTRUCTION, sp, fp: None, lr: None };
    sampler.stack_at(registers).addresses()
}
