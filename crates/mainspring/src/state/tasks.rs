//! The futures that a loop owns, and which of them are woken.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use slotmap::{Key, KeyData, SlotMap};

use super::item::{Item, ItemKind, TaskState};
use super::registry::Registry;
use super::runs::TaskQueue;
use crate::base::sync::{AtomicBool, AtomicU64, Ordering};
use crate::base::{CauseInfo, Clock, ItemKey, ModeId, Origin, SLICE, TaskKey, Time};
use crate::shared::Shared;

/// How many wakers of finished tasks are kept for new ones.
const SPARE_WAKERS: usize = 256;

/// How many operations on the loop's own always-ready futures one poll may make.
const BUDGET: u32 = 64;

pub(crate) type LocalFuture = Pin<Box<dyn Future<Output = ()>>>;

/// What a task's waker points to. It names the task and owns no part of it, so it may be called and
/// dropped anywhere, at any time.
pub(crate) struct WakerState {
    pub(crate) shared: Arc<Shared>,
    key: AtomicU64,
    /// Whether a wake from another thread is on its way, so that a million wakes send one command.
    pub(crate) is_sent: AtomicBool,
}

impl WakerState {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, key: AtomicU64::new(0), is_sent: AtomicBool::new(false) }
    }

    #[inline]
    pub(crate) fn task(&self) -> TaskKey {
        KeyData::from_ffi(self.key.load(Ordering::Relaxed)).into()
    }
}

pub(crate) struct TaskWaker {
    pub(crate) state: Arc<WakerState>,
    /// Made from `state` once, so that a poll counts no atomic references.
    pub(crate) waker: Waker,
}

pub(crate) struct Spawned {
    /// Absent during its poll.
    future: Option<LocalFuture>,
    pub(crate) waker: Rc<TaskWaker>,
    pub(crate) origin: Origin,
    /// Where it waits for its poll, if it is woken.
    pub(crate) queue: Option<TaskQueue>,
    /// The serial of the first message sent after it woke.
    turn: u64,
    /// Tells its entry in that queue from any that it has left behind in another.
    wake_count: u32,
    /// Whether it has left that queue to wait for a run in its own mode.
    is_held: bool,
    is_urgent: bool,
    /// The cause of its last wake.
    pub(crate) cause: CauseInfo,
    /// Whether its last poll was turned away at a gate.
    pub(crate) is_at_gate: bool,
    /// Its modes, unless they are simply the common ones.
    pub(crate) item: Option<ItemKey>,
}

#[derive(Default)]
struct Table {
    spawned: SlotMap<TaskKey, Spawned>,
    /// By [`TaskQueue`], the woken tasks with their wake counts.
    queues: [VecDeque<(TaskKey, u32)>; 5],
    /// How many tasks have no item.
    common: usize,
    spare_wakers: Vec<Rc<TaskWaker>>,
}

#[derive(Default)]
pub(crate) struct Tasks {
    table: RefCell<Table>,
    /// By [`TaskQueue`], how many tasks are woken, in any mode. Held ones count as ordinary.
    counts: [Cell<usize>; 5],
    /// Whether the last task that was polled is urgent.
    pub(crate) is_urgent: Cell<bool>,
    /// How many operations the last poll has made, and when its time for them ends.
    spent: Cell<(u32, Option<Time>)>,
    /// Whether the task that is being polled has been turned away at a gate.
    pub(crate) is_at_gate: Cell<bool>,
    #[cfg(feature = "tokio")]
    pub(crate) tokio: super::tokio_context::TokioContext,
}

impl Tasks {
    #[inline]
    pub(crate) fn woken_count(&self, queue: TaskQueue) -> usize {
        self.counts[queue as usize].get()
    }

    /// Counts an operation of the task that is being polled. Returns false if the task must yield.
    pub(crate) fn spend_budget(&self, clock: &Clock) -> bool {
        let ((count, end), now) = (self.spent.get(), clock.now());
        let end = end.unwrap_or(now.plus(SLICE));
        self.spent.set((count.saturating_add(1), Some(end)));
        count < BUDGET && now <= end
    }

    pub(crate) fn contains(&self, key: TaskKey) -> bool {
        self.table.borrow().spawned.contains_key(key)
    }

    pub(crate) fn has_common(&self) -> bool {
        self.table.borrow().common > 0
    }

    /// Shows all tasks to `read`, which must run no user code.
    pub(crate) fn read<R>(&self, read: impl FnOnce(&SlotMap<TaskKey, Spawned>) -> R) -> R {
        read(&self.table.borrow().spawned)
    }

    /// Adds a task that is not yet woken.
    #[inline]
    pub(crate) fn insert(
        &self,
        future: LocalFuture,
        origin: Origin,
        new_waker: impl FnOnce() -> TaskWaker,
    ) -> TaskKey {
        let mut table = self.table.borrow_mut();
        let waker = table.spare_wakers.pop().unwrap_or_else(|| Rc::new(new_waker()));
        table.common += 1;
        table.spawned.insert_with_key(|key| {
            waker.state.key.store(key.data().as_ffi(), Ordering::Relaxed);
            Spawned {
                future: Some(future),
                waker,
                origin,
                queue: None,
                turn: 0,
                wake_count: 0,
                is_held: false,
                is_urgent: false,
                cause: CauseInfo::NONE,
                is_at_gate: false,
                item: None,
            }
        })
    }

    /// Queues a task, unless it is gone. One that is queued already can only move out of the
    /// ordinary queue.
    #[inline]
    pub(crate) fn wake(
        &self,
        key: TaskKey,
        queue: TaskQueue,
        turn: u64,
        cause: impl FnOnce() -> CauseInfo,
    ) {
        let table = &mut *self.table.borrow_mut();
        let Some(task) = table.spawned.get_mut(key) else { return };
        let queue = if task.is_urgent { TaskQueue::Urgent } else { queue };
        let was_queued = match task.queue {
            None => {
                (task.turn, task.cause) = (turn, cause());
                false
            }
            Some(TaskQueue::Ordinary) if queue != TaskQueue::Ordinary && !task.is_held => true,
            Some(_) => return,
        };
        (task.queue, task.wake_count) = (Some(queue), task.wake_count.wrapping_add(1));
        table.queues[queue as usize].push_back((key, task.wake_count));
        self.counts[queue as usize].update(|count| count + 1);
        if was_queued {
            self.note_left(table, TaskQueue::Ordinary);
        }
    }

    pub(crate) fn make_urgent(&self, key: TaskKey) {
        let is_woken = self.table.borrow_mut().spawned.get_mut(key).is_some_and(|task| {
            task.is_urgent = true;
            task.queue.is_some()
        });
        if is_woken {
            self.wake(key, TaskQueue::Urgent, 0, || CauseInfo::NONE);
        }
    }

    /// Counts out a task whose entry stays in its queue, and sweeps such entries now and then.
    fn note_left(&self, Table { queues, spawned, .. }: &mut Table, queue: TaskQueue) {
        self.counts[queue as usize].update(|count| count - 1);
        let entries = &mut queues[queue as usize];
        if entries.len() > 2 * self.woken_count(queue) + 32 {
            entries.retain(|&(key, wake)| spawned.get(key).is_some_and(|it| it.wake_count == wake));
        }
    }

    /// Notes that a wake has arrived from another thread. A wake since then has sent no command of
    /// its own, and the swap, unlike a store, makes what it was about visible to the next poll.
    pub(crate) fn acknowledge_wake(&self, key: TaskKey) {
        if let Some(task) = self.table.borrow().spawned.get(key) {
            task.waker.state.is_sent.swap(false, Ordering::AcqRel);
        }
    }

    /// The first ordinary task, if it is simply in the common modes.
    #[inline(always)]
    pub(crate) fn first_common(&self) -> Option<TaskKey> {
        let table = self.table.borrow();
        let (key, wake) = *table.queues[TaskQueue::Ordinary as usize].front()?;
        let task = table.spawned.get(key)?;
        (task.wake_count == wake && task.item.is_none()).then_some(key)
    }

    /// The turn and key of the first task of a queue that a run in this mode may poll.
    ///
    /// Tasks of other modes that are ahead of it are held, where their own modes will find them.
    /// `may_hold` is told how many that has been so far, and can give up the search.
    #[inline]
    pub(crate) fn first_woken(
        &self,
        registry: &RefCell<Registry>,
        mode: ModeId,
        queue: TaskQueue,
        may_hold: impl Fn(usize) -> bool,
    ) -> Option<(u64, TaskKey)> {
        let mut held = 0;
        while self.woken_count(queue) > 0 {
            let (items, table) = (registry.borrow(), self.table.borrow());
            let index = items.mode(mode);
            if !index.held_tasks.is_empty()
                && queue == TaskQueue::Ordinary
                && let Some(Item { kind: ItemKind::Task(held), .. }) =
                    index.held_tasks.keys().next().and_then(|item| items.item(item))
            {
                return held.held_turn.zip(Some(held.task));
            }
            let (key, wake) = *table.queues[queue as usize].front()?;
            let task = table.spawned.get(key).filter(|task| task.wake_count == wake);
            let is_in_mode = |task: &&Spawned| match task.item {
                Some(item) => items.item_in(item, mode).is_some(),
                None => index.common,
            };
            if let Some(task) = task.filter(is_in_mode) {
                return Some((task.turn, key));
            }
            let is_live = task.is_some();
            drop((items, table));
            if is_live {
                may_hold(held).then_some(())?;
                self.hold(registry, key, queue);
                held += 1;
            }
            self.table.borrow_mut().queues[queue as usize].pop_front();
        }
        None
    }

    #[cold]
    fn hold(&self, registry: &RefCell<Registry>, key: TaskKey, queue: TaskQueue) {
        let item = self.item_of(registry, key);
        let task = &mut self.table.borrow_mut().spawned[key];
        (task.queue, task.is_held) = (Some(TaskQueue::Ordinary), true);
        self.counts[queue as usize].update(|count| count - 1);
        self.counts[TaskQueue::Ordinary as usize].update(|count| count + 1);
        // One that would not have waited for messages still goes ahead of them.
        set_held_turn(
            registry,
            item,
            Some(if queue == TaskQueue::Ordinary { task.turn } else { 0 }),
        );
    }

    /// The item that holds a task's modes, made on first use. It names nothing if the task is gone.
    pub(crate) fn item_of(&self, registry: &RefCell<Registry>, key: TaskKey) -> ItemKey {
        let table = &mut *self.table.borrow_mut();
        let Some(task) = table.spawned.get_mut(key) else { return ItemKey::null() };
        *task.item.get_or_insert_with(|| {
            table.common -= 1;
            let kind = ItemKind::Task(TaskState { task: key, held_turn: None });
            registry.borrow_mut().insert(kind, task.origin, CauseInfo::NONE)
        })
    }

    /// Takes the future of the task that [`Tasks::first_woken`] has just named, to poll it.
    #[inline(always)]
    pub(crate) fn begin_poll(
        &self,
        registry: &RefCell<Registry>,
        key: TaskKey,
    ) -> (LocalFuture, Rc<TaskWaker>, Origin) {
        let Table { spawned, queues, .. } = &mut *self.table.borrow_mut();
        let task = &mut spawned[key];
        let queue = task.queue.take().expect("the task is woken");
        self.counts[queue as usize].update(|count| count - 1);
        match task.item.filter(|_| std::mem::take(&mut task.is_held)) {
            Some(item) => set_held_turn(registry, item, None),
            None => _ = queues[queue as usize].pop_front(),
        }
        self.is_urgent.set(task.is_urgent);
        self.is_at_gate.set(false);
        self.spent.set((0, None));
        let future =
            task.future.take().expect("a poll cannot run the loop, so none is in progress");
        (future, task.waker.clone(), task.origin)
    }

    /// Puts back a future that is pending, or returns it if its task was cancelled meanwhile.
    #[inline(always)]
    pub(crate) fn end_poll(&self, key: TaskKey, future: LocalFuture) -> Option<LocalFuture> {
        let mut table = self.table.borrow_mut();
        let Some(task) = table.spawned.get_mut(key) else { return Some(future) };
        (task.future, task.is_at_gate) = (Some(future), self.is_at_gate.get());
        None
    }

    /// Removes a task, and calls `cancel_item` with the item of its modes. Then it drops the future,
    /// unless that is being polled. Says whether the task was still there.
    #[inline]
    pub(crate) fn remove(&self, key: TaskKey, cancel_item: impl FnOnce(ItemKey)) -> bool {
        let mut table = self.table.borrow_mut();
        let Some(task) = table.spawned.remove(key) else { return false };
        table.common -= usize::from(task.item.is_none());
        if let Some(queue) = task.queue {
            self.note_left(&mut table, queue);
        }
        drop(table);
        if let Some(item) = task.item {
            cancel_item(item);
        }
        drop(task.future);
        self.recycle(task.waker);
        true
    }

    /// Keeps a waker for another task, if no clone of it is left.
    #[inline]
    fn recycle(&self, waker: Rc<TaskWaker>) {
        let spare = &mut self.table.borrow_mut().spare_wakers;
        let is_unused = Rc::strong_count(&waker) == 1 && Arc::strong_count(&waker.state) == 2;
        if is_unused && spare.len() < SPARE_WAKERS {
            // Another thread may have set `is_sent` just before it dropped the last clone. The fence
            // orders that before the store below, which it would otherwise undo.
            std::sync::atomic::fence(Ordering::Acquire);
            waker.state.is_sent.store(false, Ordering::Relaxed);
            spare.push(waker);
        }
    }
}

fn set_held_turn(registry: &RefCell<Registry>, item: ItemKey, turn: Option<u64>) {
    registry.borrow_mut().update(item, |item| {
        if let ItemKind::Task(task) = &mut item.kind {
            task.held_turn = turn;
        }
    });
}
