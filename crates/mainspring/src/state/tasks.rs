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
use crate::base::sync::{AtomicBool, AtomicU64, Ordering};
use crate::base::{CauseInfo, ItemKey, ModeId, Origin, TaskKey};
use crate::shared::Shared;

/// How many wakers of finished tasks are kept for new ones.
const SPARE_WAKERS: usize = 256;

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
    pub(crate) is_woken: bool,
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
    /// Woken tasks, each with its turn: the serial of the first message sent after it woke.
    woken: VecDeque<(u64, TaskKey)>,
    /// How many tasks have no item.
    common: usize,
    spare_wakers: Vec<Rc<TaskWaker>>,
}

#[derive(Default)]
pub(crate) struct Tasks {
    table: RefCell<Table>,
    /// How many tasks are woken and not yet polled, in any mode. The batch reads it for each message.
    woken_count: Cell<usize>,
    /// Whether the task that is being polled has been turned away at a gate.
    pub(crate) is_at_gate: Cell<bool>,
    #[cfg(feature = "tokio")]
    pub(crate) tokio: RefCell<Option<Rc<tokio::runtime::Handle>>>,
}

impl Tasks {
    #[inline]
    pub(crate) fn woken_count(&self) -> usize {
        self.woken_count.get()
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
                is_woken: false,
                cause: CauseInfo::NONE,
                is_at_gate: false,
                item: None,
            }
        })
    }

    /// Queues a task, unless it is queued already or is gone.
    #[inline]
    pub(crate) fn wake(&self, key: TaskKey, turn: u64, cause: impl FnOnce() -> CauseInfo) {
        let table = &mut *self.table.borrow_mut();
        if let Some(task) = table.spawned.get_mut(key).filter(|task| !task.is_woken) {
            (task.is_woken, task.cause) = (true, cause());
            table.woken.push_back((turn, key));
            self.woken_count.update(|count| count + 1);
        }
    }

    /// Notes that a wake has arrived from another thread. A wake since then has sent no command of
    /// its own, and the swap, unlike a store, makes what it was about visible to the next poll.
    pub(crate) fn acknowledge_wake(&self, key: TaskKey) {
        if let Some(task) = self.table.borrow().spawned.get(key) {
            task.waker.state.is_sent.swap(false, Ordering::AcqRel);
        }
    }

    /// The turn and key of the task that a run in this mode polls next. Tasks of other modes that
    /// are ahead of it are held, where their own modes will find them.
    #[inline]
    pub(crate) fn first_woken(
        &self,
        registry: &RefCell<Registry>,
        mode: ModeId,
    ) -> Option<(u64, TaskKey)> {
        while self.woken_count() > 0 {
            let (items, mut table) = (registry.borrow(), self.table.borrow_mut());
            let index = items.mode(mode);
            if !index.held_tasks.is_empty()
                && let Some(Item { kind: ItemKind::Task(held), .. }) =
                    index.held_tasks.keys().next().and_then(|item| items.item(item))
            {
                return held.held_turn.zip(Some(held.task));
            }
            let (turn, key) = *table.woken.front()?;
            let is_in_mode = table.spawned.get(key).is_some_and(|task| match task.item {
                Some(item) => items.item_in(item, mode).is_some(),
                None => index.common,
            });
            if is_in_mode {
                return Some((turn, key));
            }
            table.woken.pop_front();
            drop((items, table));
            set_held_turn(registry, self.item_of(registry, key), Some(turn));
        }
        None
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
    #[inline]
    pub(crate) fn begin_poll(
        &self,
        registry: &RefCell<Registry>,
        key: TaskKey,
    ) -> (LocalFuture, Rc<TaskWaker>, Origin) {
        let mut table = self.table.borrow_mut();
        let was_held = table.woken.pop_front_if(|&mut (_, first)| first == key).is_none();
        let task = &mut table.spawned[key];
        task.is_woken = false;
        self.woken_count.update(|count| count - 1);
        if let Some(item) = task.item.filter(|_| was_held) {
            set_held_turn(registry, item, None);
        }
        let future =
            task.future.take().expect("a poll cannot run the loop, so none is in progress");
        (future, task.waker.clone(), task.origin)
    }

    /// Puts back a future that is pending, or returns it if its task was cancelled meanwhile.
    #[inline]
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
        if task.is_woken {
            self.woken_count.update(|count| count - 1);
            if table.woken.len() > 2 * self.woken_count() + 32 {
                let Table { woken, spawned, .. } = &mut *table;
                woken.retain(|&(_, key)| spawned.contains_key(key));
            }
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
