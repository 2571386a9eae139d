//! Which offload may start, and when. It knows no thread and no lock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use mainspring_resources::{MakingWay, Tid};

use super::offload::{Header, Work};
use crate::ring::{OffloadRecord, OffloadState};

/// The most offloads that run at once, blocked or not, and so the most worker threads.
const MAX_RUNNING: usize = 256;
/// How many of those places only urgent offloads may take.
const URGENT_PLACES: usize = 64;
/// How many urgent offloads may compute on each core. More would only slow each other and the loop.
const URGENT_PER_CORE: usize = 4;
/// The same, with those that are cancelled but have not noticed. They must not pile up without end.
const URGENT_OR_STALE_PER_CORE: usize = 16;
/// How many queued offloads of each priority are listed.
const LISTED: usize = 512;

/// How long dropping the loop waits for detached offloads, and for cancelled ones.
const DETACHED_PATIENCE: Duration = Duration::from_secs(5);
const CANCELLED_PATIENCE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Computing,
    /// In a sleep or a wait that it has declared.
    Waiting,
    /// It keeps its place, or the next offload would start and use the core that it has left.
    Paced,
}

pub(super) struct Queued {
    pub(super) header: Arc<Header>,
    pub(super) work: Work,
}

/// The thread that runs an offload.
#[derive(Clone)]
pub(super) struct Seat {
    pub(super) tid: Tid,
    pub(super) number: u32,
    pub(super) making_way: Option<Arc<MakingWay>>,
}

pub(super) struct Running {
    pub(super) header: Arc<Header>,
    /// None in a simulation, until the offload's first turn.
    pub(super) seat: Option<Seat>,
    pub(super) start: Instant,
    pub(super) activity: Activity,
    /// When it was last found blocked in a wait that it had not declared.
    pub(super) found_blocked_at: Option<Instant>,
}

pub(super) struct Schedule {
    pub(super) cores: usize,
    /// These three are by id, and so first in, first out.
    ordinary: BTreeMap<u64, Queued>,
    urgent: BTreeMap<u64, Queued>,
    /// After a quit: what will never run, unless it is yet detached.
    withheld: BTreeMap<u64, Queued>,
    pub(super) running: Vec<Running>,
    pub(super) is_closed: bool,
}

impl Schedule {
    pub(super) fn new(cores: usize) -> Self {
        let (ordinary, urgent, withheld) = Default::default();
        Self { cores, ordinary, urgent, withheld, running: Vec::new(), is_closed: false }
    }

    pub(super) fn push(&mut self, header: Arc<Header>, work: Work) {
        let queue = match header.is_urgent() {
            _ if self.is_closed && !header.outlasts_quit() => &mut self.withheld,
            true => &mut self.urgent,
            false => &mut self.ordinary,
        };
        queue.insert(header.id, Queued { header, work });
    }

    pub(super) fn remove(&mut self, header: &Header) -> Option<Queued> {
        let mut queues = [&mut self.ordinary, &mut self.urgent, &mut self.withheld].into_iter();
        queues.find_map(|queue| queue.remove(&header.id))
    }

    /// Its guard has been dropped. Returns it if it had not begun.
    pub(super) fn cancel(&mut self, header: &Header) -> Option<Queued> {
        self.running_mut(header).into_iter().for_each(|running| running.make_way_unless_urgent());
        self.remove(header)
    }

    /// Moves a queued offload to where its flags now put it.
    pub(super) fn requeue(&mut self, header: &Header) {
        if let Some(Queued { header, work }) = self.remove(header) {
            self.push(header, work);
        }
    }

    pub(super) fn set_urgent(&mut self, header: &Header, is_urgent: bool) {
        header.is_urgent.store(is_urgent, Ordering::Relaxed);
        self.requeue(header);
        if let Some(running) = self.running_mut(header) {
            running.make_way_unless_urgent();
            header.parker.unpark();
        }
    }

    pub(super) fn close(&mut self) {
        if !std::mem::replace(&mut self.is_closed, true) {
            let headers = self.running.iter().map(|running| &running.header);
            headers.filter(|header| !header.outlasts_quit()).for_each(|header| header.cancel());
            for queue in [&mut self.ordinary, &mut self.urgent] {
                self.withheld.extend(queue.extract_if(.., |_, it| !it.header.outlasts_quit()));
            }
        }
    }

    /// The drop of the loop waits no longer, so detached offloads are cancelled too.
    pub(super) fn give_up(&self) {
        self.running.iter().for_each(|running| running.header.cancel());
        self.urgent.values().chain(self.ordinary.values()).for_each(|it| it.header.cancel());
    }

    pub(super) fn take_withheld(&mut self) -> BTreeMap<u64, Queued> {
        std::mem::take(&mut self.withheld)
    }

    /// How long the drop of the loop is to wait in all, or `None` if nothing is left.
    pub(super) fn patience(&self) -> Option<Duration> {
        if self.has_queued() || self.running.iter().any(|it| it.header.outlasts_quit()) {
            return Some(DETACHED_PATIENCE);
        }
        (!self.running.is_empty()).then_some(CANCELLED_PATIENCE)
    }

    pub(super) fn has_queued(&self) -> bool {
        !self.ordinary.is_empty() || !self.urgent.is_empty()
    }

    pub(super) fn can_start(&self) -> bool {
        self.next_is_urgent().is_some()
    }

    /// Which queue may start its first offload, if either.
    fn next_is_urgent(&self) -> Option<bool> {
        if !self.has_queued() || self.running.len() >= MAX_RUNNING {
            return None;
        }
        if self.is_closed {
            // What is still queued is detached, and has little time left.
            let wanted = self.running.iter().filter(|it| it.header.outlasts_quit());
            let computing = wanted.filter(|it| it.takes_core()).count();
            return (computing < URGENT_PER_CORE * self.cores).then_some(!self.urgent.is_empty());
        }
        let (mut urgent, mut awaited, mut ordinary, mut ordinary_places) = (0, 0, 0, 0);
        for running in &self.running {
            let takes_core = usize::from(running.takes_core());
            if running.header.is_urgent() {
                urgent += takes_core;
                awaited += takes_core * usize::from(running.is_awaited());
            } else {
                (ordinary, ordinary_places) = (ordinary + takes_core, ordinary_places + 1);
            }
        }
        if !self.urgent.is_empty()
            && awaited < URGENT_PER_CORE * self.cores
            && urgent < URGENT_OR_STALE_PER_CORE * self.cores
        {
            return Some(true);
        }
        // One ordinary offload may always compute, so that urgent ones cannot starve them.
        let has_core = ordinary == 0 || urgent + ordinary < self.cores;
        let has_place = ordinary_places < MAX_RUNNING - URGENT_PLACES;
        (!self.ordinary.is_empty() && has_core && has_place).then_some(false)
    }

    pub(super) fn start_next(&mut self, seat: Option<&Seat>, now: Instant) -> Option<Queued> {
        let queue = if self.next_is_urgent()? { &mut self.urgent } else { &mut self.ordinary };
        let (_, next) = queue.pop_first()?;
        next.header.has_left_queue.store(true, Ordering::Relaxed);
        let running = Running {
            header: next.header.clone(),
            seat: seat.cloned(),
            start: now,
            activity: Activity::Computing,
            found_blocked_at: None,
        };
        running.make_way_unless_urgent();
        self.running.push(running);
        Some(next)
    }

    pub(super) fn running_mut(&mut self, header: &Header) -> Option<&mut Running> {
        self.running.iter_mut().find(|running| running.header.id == header.id)
    }

    pub(super) fn set_activity(&mut self, header: &Header, activity: Activity) {
        if let Some(running) = self.running_mut(header) {
            (running.activity, running.found_blocked_at) = (activity, None);
        }
    }

    pub(super) fn finish(&mut self, header: &Header) {
        self.running.retain(|running| running.header.id != header.id);
    }

    pub(super) fn list(&self) -> (Vec<OffloadRecord>, usize) {
        let queues = [&self.urgent, &self.ordinary];
        let queued = queues.iter().flat_map(|queue| queue.values().take(LISTED));
        let running = self.running.iter().map(Running::record);
        let listed = running.chain(queued.map(|it| it.header.record(OffloadState::Queued)));
        (listed.collect(), queues.iter().map(|queue| queue.len().saturating_sub(LISTED)).sum())
    }
}

impl Running {
    fn takes_core(&self) -> bool {
        self.activity != Activity::Waiting && self.found_blocked_at.is_none()
    }

    /// Nobody waits for an urgent offload whose guard has been dropped.
    fn is_awaited(&self) -> bool {
        self.header.is_urgent() && !self.header.is_guard_dropped.load(Ordering::Relaxed)
    }

    fn make_way_unless_urgent(&self) {
        if let Some(Seat { making_way: Some(making_way), .. }) = &self.seat {
            making_way.set_enabled(!self.is_awaited());
        }
    }

    fn record(&self) -> OffloadRecord {
        let Some(seat) = &self.seat else { return self.header.record(OffloadState::Queued) };
        let state = match self.activity {
            Activity::Computing => OffloadState::Running,
            Activity::Waiting => OffloadState::Waiting,
            Activity::Paced => OffloadState::Paced,
        };
        OffloadRecord { start: Some((seat.number, self.start)), ..self.header.record(state) }
    }
}

impl Seat {
    pub(super) fn of_this_thread(making_way: Option<MakingWay>) -> Self {
        let number = crate::base::thread_number();
        Self { tid: Tid::current(), number, making_way: making_way.map(Arc::new) }
    }
}
