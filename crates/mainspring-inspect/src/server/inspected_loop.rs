//! A loop, as the server's threads see it.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::Instant;

use mainspring::Sender;
use mainspring::record::{Recorder, Recording, Snapshot};
use mainspring_reflect::Class;

use super::call::Call;
use super::lock::lock;

pub(crate) struct InspectedLoop {
    pub(crate) recorder: Recorder,
    /// When the recorder began, on the loop's clock.
    pub(super) since: Instant,
    /// Whether the recorder began inside a run, of which it then has no record.
    pub(super) misses_a_run: bool,
    pub(super) calls: Sender<Call>,
    pub(super) objects: Mutex<BTreeMap<String, Class>>,
    /// The last snapshot asked for. Clients share it until it comes, so that requests do not pile
    /// up on a stuck loop.
    awaited: Mutex<Weak<AwaitedSnapshot>>,
}

impl InspectedLoop {
    pub(crate) fn new(recorder: Recorder, misses_a_run: bool, calls: Sender<Call>) -> Self {
        let since = recorder.handle().now();
        Self {
            recorder,
            since,
            misses_a_run,
            calls,
            objects: Mutex::default(),
            awaited: Mutex::default(),
        }
    }

    pub(super) fn is_asleep(&self) -> bool {
        self.recorder.handle().is_waiting()
    }

    /// What is in progress, without the past.
    pub(super) fn read_running(&self) -> Recording {
        self.recorder.read_since(self.recorder.handle().now())
    }

    /// None if the loop is quitting.
    pub(super) fn ask_for_snapshot(&self) -> Option<Arc<AwaitedSnapshot>> {
        let mut last = lock(&self.awaited);
        if let Some(awaited) = last.upgrade().filter(|it| lock(&it.snapshot).is_none()) {
            return Some(awaited);
        }
        let awaited = Arc::<AwaitedSnapshot>::default();
        *last = Arc::downgrade(&awaited);
        let shared = awaited.clone();
        self.recorder.handle().snapshot(move |snapshot| shared.set(snapshot)).ok()?;
        Some(awaited)
    }
}

/// Every inspector's loop in this process.
#[derive(Default)]
pub(super) struct InspectedLoops(Mutex<Vec<Arc<InspectedLoop>>>);

impl InspectedLoops {
    pub(super) fn add(&self, inspected: Arc<InspectedLoop>) {
        lock(&self.0).push(inspected);
    }

    pub(super) fn remove(&self, inspected: &Arc<InspectedLoop>) {
        lock(&self.0).retain(|other| !Arc::ptr_eq(other, inspected));
    }

    pub(super) fn all(&self) -> Vec<Arc<InspectedLoop>> {
        lock(&self.0).clone()
    }

    /// One for each loop, which may have several inspectors.
    pub(super) fn distinct(&self) -> Vec<Arc<InspectedLoop>> {
        let mut distinct = Vec::<Arc<InspectedLoop>>::new();
        for inspected in self.all() {
            if distinct.iter().all(|known| known.recorder.handle() != inspected.recorder.handle()) {
                distinct.push(inspected);
            }
        }
        distinct
    }
}

#[derive(Default)]
pub(super) struct AwaitedSnapshot {
    snapshot: Mutex<Option<Snapshot>>,
    taken: Condvar,
}

impl AwaitedSnapshot {
    fn set(&self, snapshot: Snapshot) {
        *lock(&self.snapshot) = Some(snapshot);
        self.taken.notify_all();
    }

    pub(super) fn wait_until(&self, deadline: Instant) -> Option<Snapshot> {
        let left = deadline - Instant::now();
        let waited = self.taken.wait_timeout_while(lock(&self.snapshot), left, |it| it.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}

#[cfg(test)]
mod tests {
    use mainspring::{Mode, Run, RunLoop};

    use super::*;

    #[test]
    fn a_stuck_loop_is_asked_for_one_snapshot_however_many_clients_give_up() {
        let main = RunLoop::<()>::new().unwrap();
        let calls = main.handler(|_, _, _| {});
        let inspected = InspectedLoop::new(main.record(8).unwrap(), false, calls.sender());

        let first = Arc::downgrade(&inspected.ask_for_snapshot().unwrap());
        let second = inspected.ask_for_snapshot().unwrap();
        assert!(first.ptr_eq(&Arc::downgrade(&second)));
        assert!(second.wait_until(Instant::now()).is_none());

        main.run_in(&mut (), Run::new(Mode::DEFAULT).limit(Default::default())).unwrap();
        assert!(second.wait_until(Instant::now()).is_some());
        assert!(!Arc::ptr_eq(&second, &inspected.ask_for_snapshot().unwrap()));
    }
}
