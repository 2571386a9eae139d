//! Taking a snapshot: which of the five reasons holds each piece of pending work.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Engine;
use crate::backend::{Io, are_ready};
use crate::base::{Epoch, Interest, Mode, ModeId, Modes, Origin, Time};
use crate::ring::{Detail, Kind, Pending, Reason, Snapshot};
use crate::shared::{Command, Wakeup};
use crate::state::{Item, ItemKind, Registry, Spawned};

/// How many of each class of work a snapshot looks at.
const LOOKED_AT: usize = 4096;

/// The wakes that the loop has not got round to, by their wakers' addresses, and when each was due.
type Wakes = HashMap<*const (), Time>;

/// The descriptors that are ready, by their owners' addresses, and for what.
type Ready = HashSet<(*const (), Interest)>;

/// A piece of work, before any thought of modes.
struct Work {
    kind: Kind,
    origin: Origin,
    due: Time,
    /// What would hold it in a mode of its own.
    reason: Reason,
}

/// The modes that a piece of work can run in.
#[derive(Clone, Copy)]
enum WorkModes<'a> {
    Common,
    Only(ModeId),
    /// One that the loop may not know yet.
    Named(Mode),
    Of(&'a Item),
}

struct Builder<'a> {
    registry: &'a Registry,
    mode: ModeId,
    now: Time,
    epoch: Epoch,
    /// The lines behind the reasons.
    barrier: Option<Origin>,
    run: Option<Origin>,
    scene: Option<Origin>,
    callback: Option<Origin>,
    ready: &'a Ready,
    groups: HashMap<(Kind, Origin, Reason, Detail), Pending>,
    unlisted: usize,
}

impl Engine {
    /// It runs no callback. `callback` is the one that the loop is busy with.
    pub(crate) fn snapshot(&self, callback: Option<Origin>) -> Snapshot {
        let clock = &self.shared.clock;
        // Before any borrow, since the stage may call its listeners.
        let scene = clock.stage().open_scenes().into_iter().max_by_key(|it| it.expires_at());
        let are_jobs_held = !self.jobs.is_gate_open();
        let ready = self.ready_descriptors();
        let (registry, mut queue) = (self.registry(), self.queue.borrow_mut());
        let innermost = self.runs.innermost.get();
        let mut builder = Builder {
            registry: &registry,
            mode: innermost.map_or(ModeId::DEFAULT, |run| run.mode),
            now: queue.read_clock(),
            epoch: clock.epoch(),
            barrier: queue.first_barrier_origin(),
            run: innermost.map(|run| run.origin),
            scene: scene.map(|scene| scene.origin()),
            callback,
            ready: &ready,
            groups: HashMap::new(),
            unlisted: 0,
        };

        builder.unlisted += queue.sample(LOOKED_AT, |origin, due, is_barred| {
            let reason = if is_barred { Reason::Barrier } else { Reason::Busy };
            let reason = builder.once_due(due, reason);
            builder.add(Work { kind: Kind::Message, origin, due, reason }, WorkModes::Common);
        });
        let is_idle_pass_owed = self.runs.wants_idle_pass();
        builder.add_all(registry.items(), |builder, item| {
            if let Some(work) = builder.work_of(item, are_jobs_held, is_idle_pass_owed) {
                builder.add(work, WorkModes::Of(item));
            }
        });
        for (mode, blocks) in registry.all_blocks() {
            let modes = mode.map_or(WorkModes::Common, WorkModes::Only);
            builder.add_all(blocks.iter(), |builder, block| {
                let (kind, due) = (Kind::Block, block.cause.at);
                builder.add(Work { kind, origin: block.origin, due, reason: Reason::Busy }, modes);
            });
        }
        // Acting on these would run user code, but they are work that waits all the same.
        let mut wakes = Wakes::new();
        for (date, waker) in registry.due_alarms(builder.now).take(LOOKED_AT) {
            wakes.entry(waker.data()).or_insert(date);
        }
        for item in registry.items().take(LOOKED_AT) {
            let ItemKind::Watch(watch) = &item.kind else { continue };
            let sides =
                [(&watch.readers, Interest::Readable), (&watch.writers, Interest::Writable)];
            for (waiters, _) in sides.iter().filter(|it| ready.contains(&key(&watch.io, it.1))) {
                wakes.extend(waiters.wakers().iter().map(|it| (it.data(), Time::NEVER)));
            }
        }
        builder.unlisted +=
            queue.sample_commands(LOOKED_AT, |command, origin, due| match command {
                &Command::Wake(task) => self.tasks.read(|tasks| {
                    wakes.extend(tasks.get(task).map(|task| (task.waker.data(), due)));
                }),
                _ => builder.add_command(command, origin, due),
            });
        self.tasks.read(|tasks| {
            builder.add_all(tasks.iter(), |builder, (key, task)| {
                builder.add_task(task, self.monitor.details.of_task(key), &wakes);
            });
        });
        builder.finish(self.runs.current_mode())
    }

    /// The loop has not polled since the callback began, which may be long ago.
    fn ready_descriptors(&self) -> Ready {
        let mut watched = Vec::new();
        for item in self.registry().items().take(LOOKED_AT) {
            match &item.kind {
                ItemKind::Descriptor(it) => watched.push((it.io.clone(), it.interest)),
                ItemKind::Watch(it) => {
                    let sides =
                        [(&it.readers, Interest::Readable), (&it.writers, Interest::Writable)];
                    let wanted = sides.into_iter().filter(|(waiters, _)| !waiters.is_empty());
                    watched.extend(wanted.map(|(_, interest)| (it.io.clone(), interest)));
                }
                _ => {}
            }
        }
        let found = watched.iter().zip(are_ready(&watched)).filter(|&(_, is_ready)| is_ready);
        found.map(|((io, interest), _)| key(io, *interest)).collect()
    }
}

fn key(io: &Io, interest: Interest) -> (*const (), Interest) {
    (Rc::as_ptr(io).cast(), interest)
}

impl Builder<'_> {
    fn add_all<T>(
        &mut self,
        all: impl ExactSizeIterator<Item = T>,
        mut add: impl FnMut(&mut Self, T),
    ) {
        self.unlisted += all.len().saturating_sub(LOOKED_AT);
        all.take(LOOKED_AT).for_each(|each| add(self, each));
    }

    fn add_task(&mut self, task: &Spawned, detail: Detail, wakes: &Wakes) {
        let (due, reason) = match wakes.get(&task.waker.data()) {
            _ if task.queue.get().is_some() => (task.cause.get().at, Reason::Busy),
            Some(&due) => (due, Reason::Busy),
            None if task.is_at_gate.get() => {
                (Time::NEVER, if self.scene.is_some() { Reason::Scene } else { Reason::Busy })
            }
            None => (Time::NEVER, Reason::NotDue),
        };
        let item = task.item.get().and_then(|key| self.registry.item(key));
        let work = Work { kind: Kind::Task, origin: task.origin.get(), due, reason };
        self.add_detailed(work, item.map_or(WorkModes::Common, WorkModes::Of), detail);
    }

    /// Adds the task or block that it brings, if any.
    fn add_command(&mut self, command: &Command, origin: Origin, due: Time) {
        let (kind, modes) = match *command {
            Command::Spawn(_) => (Kind::Task, WorkModes::Common),
            Command::Perform(Modes::Common, ..) => (Kind::Block, WorkModes::Common),
            Command::Perform(Modes::Only(mode), ..) => (Kind::Block, WorkModes::Named(mode)),
            _ => return,
        };
        self.add(Work { kind, origin, due, reason: Reason::Busy }, modes);
    }

    fn once_due(&self, due: Time, reason: Reason) -> Reason {
        if due <= self.now { reason } else { Reason::NotDue }
    }

    /// None for an item that is not waiting to run.
    fn work_of(&self, item: &Item, are_jobs_held: bool, is_idle_pass_owed: bool) -> Option<Work> {
        let if_ready = |is_ready| if is_ready { Reason::Busy } else { Reason::NotDue };
        let (due, reason) = match &item.kind {
            _ if item.busy => return None,
            ItemKind::Observer(_) | ItemKind::Task(_) | ItemKind::Watch(_) => return None,
            ItemKind::Timer(timer) => (timer.date, self.once_due(timer.date, Reason::Busy)),
            ItemKind::Frames(frames) => {
                let target = frames.target?;
                (target, if_ready(target <= self.now && frames.awaits_vsync_since.is_none()))
            }
            ItemKind::Source(source) if source.subscription.is_raised(Wakeup::Quiet) => {
                (if source.listed { item.cause.at } else { Time::NEVER }, Reason::Busy)
            }
            ItemKind::Source(_) => (Time::NEVER, Reason::NotDue),
            ItemKind::Descriptor(it) => {
                (Time::NEVER, if_ready(self.ready.contains(&key(&it.io, it.interest))))
            }
            ItemKind::Idle(_) if self.barrier.is_some() => (Time::NEVER, Reason::Barrier),
            ItemKind::Idle(_) => (Time::NEVER, if_ready(is_idle_pass_owed)),
            ItemKind::Job(job) if are_jobs_held && self.now < job.forced_at => {
                (job.forced_at, Reason::Scene)
            }
            ItemKind::Job(job) => (job.forced_at, Reason::Busy),
        };
        Some(Work { kind: item.kind.recorded_as(), origin: item.origin, due, reason })
    }

    fn add(&mut self, work: Work, modes: WorkModes<'_>) {
        self.add_detailed(work, modes, Detail::default());
    }

    fn add_detailed(&mut self, work: Work, modes: WorkModes<'_>, detail: Detail) {
        let Work { kind, origin, due, reason } = work;
        let is_in_mode = match modes {
            WorkModes::Common => self.registry.mode(self.mode).common,
            WorkModes::Only(mode) => mode == self.mode,
            WorkModes::Named(mode) => mode == self.registry.mode(self.mode).name,
            WorkModes::Of(item) => item.modes.contains(&self.mode),
        };
        let reason = if is_in_mode || reason == Reason::NotDue { reason } else { Reason::Mode };
        let held_by = match reason {
            Reason::Barrier => self.barrier,
            Reason::Mode => self.run,
            Reason::Scene => self.scene,
            Reason::Busy => self.callback,
            Reason::NotDue => None,
        };
        let due = self.epoch.checked(due);
        let group = self.groups.entry((kind, origin, reason, detail)).or_insert_with(|| {
            let modes = names(self.registry, modes);
            Pending { kind, origin, count: 0, due, modes, reason, held_by, detail }
        });
        group.count += 1;
        group.due = group.due.into_iter().chain(due).min();
    }

    fn finish(self, mode: Option<Mode>) -> Snapshot {
        let mut pending: Vec<_> = self.groups.into_values().collect();
        pending.sort_by_key(|it| (it.reason, it.due.is_none(), it.due, it.origin, it.kind));
        Snapshot { mode, pending, unlisted: self.unlisted, time: self.epoch.instant_of(self.now) }
    }
}

fn names(registry: &Registry, modes: WorkModes<'_>) -> Vec<Mode> {
    let name = |&mode: &ModeId| registry.mode(mode).name;
    match modes {
        WorkModes::Common => registry.common_modes().iter().map(name).collect(),
        WorkModes::Only(mode) => vec![name(&mode)],
        WorkModes::Named(mode) => vec![mode],
        WorkModes::Of(item) => item.modes.iter().map(name).collect(),
    }
}
