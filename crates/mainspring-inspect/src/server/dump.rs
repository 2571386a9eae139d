//! What each loop is doing, and what waits in it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mainspring::record::{self, Record, Recording, Snapshot};
use mainspring::scene::{OpenHold, OpenScene};

use super::inspected_loop::InspectedLoop;
use crate::names::{self, Origin};
use crate::protocol::{Barrier, Dump, Hold, Loop, Pending, Reason, Running, Scene, millis_between};

pub(super) fn of_all(loops: &[Arc<InspectedLoop>], timeout: Duration) -> Vec<Loop<Dump>> {
    let deadline = Instant::now() + timeout;
    // All are asked first, so that one stuck loop does not use up the others' time.
    // Asking wakes a loop, so whether it slept is read before.
    let awaited: Vec<_> = loops.iter().map(|it| (it.is_asleep(), it.ask_for_snapshot())).collect();
    let dumps = loops.iter().zip(awaited).map(|(inspected, (asleep, awaited))| {
        let snapshot = awaited.and_then(|awaited| awaited.wait_until(deadline));
        let recording = inspected.read_running();
        of_loop(inspected, &recording, asleep, dump(&recording, snapshot.as_ref()))
    });
    dumps.collect()
}

pub(super) fn of_loop<T>(
    inspected: &InspectedLoop,
    recording: &Recording,
    asleep: bool,
    details: T,
) -> Loop<T> {
    let running = |record: &Record| Running {
        kind: record.kind().to_string(),
        origin: Origin(record.origin()).to_string(),
        mode: record.mode().to_string(),
        age_ms: millis_between(record.start(), recording.time()),
    };
    // Only a turn leaves a loop asleep when it ends.
    let between_turns = asleep && recording.running().is_empty() && !inspected.misses_a_run;
    let running = recording.running().iter().map(running).collect();
    Loop {
        thread: recording.thread(),
        name: names::of_loop(recording),
        asleep,
        between_turns,
        running,
        details,
    }
}

pub(super) fn scenes(recording: &Recording) -> Vec<Scene> {
    let scene = |scene: &OpenScene| Scene {
        name: scene.name().to_owned(),
        origin: Origin(scene.origin()).to_string(),
        age_ms: millis_between(scene.opened_at(), recording.time()),
        left_ms: millis_between(recording.time(), scene.expires_at()),
    };
    recording.open_scenes().iter().map(scene).collect()
}

fn dump(recording: &Recording, snapshot: Option<&Snapshot>) -> Dump {
    let hold = |hold: &OpenHold| Hold {
        kind: hold.kind().to_owned(),
        origin: Origin(hold.origin()).to_string(),
        age_ms: millis_between(hold.opened_at(), recording.time()),
    };
    let mode = snapshot.map_or(recording.running().last().map(Record::mode), Snapshot::mode);
    Dump {
        mode: mode.map(|mode| mode.to_string()),
        barrier: recording.barrier().map(|barrier| Barrier {
            origin: Origin(barrier.origin()).to_string(),
            age_ms: millis_between(barrier.start(), recording.time()),
        }),
        scenes: scenes(recording),
        holds: recording.open_holds().iter().map(hold).collect(),
        pending: snapshot.map(|all| all.pending().iter().map(|it| pending(it, all)).collect()),
        unlisted: snapshot.map_or(0, Snapshot::unlisted),
    }
}

fn pending(work: &record::Pending, snapshot: &Snapshot) -> Pending {
    let reason = match work.reason() {
        record::Reason::Barrier => Reason::Barrier,
        record::Reason::Mode => Reason::Mode,
        record::Reason::Scene => Reason::Scene,
        record::Reason::Busy => Reason::Busy,
        record::Reason::NotDue => Reason::NotDue,
        _ => Reason::Other("other".to_owned()),
    };
    Pending {
        kind: work.kind().to_string(),
        origin: Origin(work.origin()).to_string(),
        count: work.count(),
        due_in_ms: work.due().map(|due| millis_between(snapshot.time(), due)),
        modes: work.modes().iter().map(ToString::to_string).collect(),
        reason,
        held_by: work.held_by().map(|origin| Origin(origin).to_string()),
    }
}
