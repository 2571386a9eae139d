//! A loop's items and modes, and which item is in which.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;
use std::task::Waker;

use slotmap::SlotMap;

use super::blocks::{Block, Blocks};
use super::item::{Item, ItemKind, ModeHooks, SourceState};
use super::mode_index::ModeIndex;
use crate::base::{AlarmKey, CauseInfo, ItemKey, Mode, ModeId, Modes, Origin, Time};
use crate::shared::Wakeup;

/// A call of a source's schedule or cancel hook, to be made once the registry is free.
type HookCall = (Rc<dyn Fn(Mode)>, Mode);

pub(crate) struct Registry {
    items: SlotMap<ItemKey, Item>,
    modes: Vec<ModeIndex>,
    ids: BTreeMap<Mode, ModeId>,
    common_modes: Vec<ModeId>,
    common_blocks: Blocks,
    hook_calls: VecDeque<HookCall>,
    /// Futures to wake at a time. They are in no mode, since waking a task does not run it.
    alarms: BTreeMap<AlarmKey, Waker>,
    watches: usize,
    /// Goes up with every change, so it also serves to number items and blocks.
    revision: u64,
}

impl Registry {
    pub(crate) fn new() -> Self {
        let mut registry = Self {
            items: SlotMap::with_key(),
            modes: Vec::new(),
            ids: BTreeMap::new(),
            common_modes: Vec::new(),
            common_blocks: Blocks::default(),
            hook_calls: VecDeque::new(),
            alarms: BTreeMap::new(),
            watches: 0,
            revision: 0,
        };
        registry.add_common_mode(Mode::DEFAULT);
        registry
    }

    #[inline]
    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    fn revise(&mut self) -> u64 {
        self.revision += 1;
        self.revision
    }

    pub(crate) fn find_mode(&self, mode: Mode) -> Option<ModeId> {
        self.ids.get(&mode).copied()
    }

    fn ensure_mode(&mut self, mode: Mode) -> ModeId {
        *self.ids.entry(mode).or_insert_with(|| {
            self.modes.push(ModeIndex::new(mode));
            ModeId(self.modes.len() - 1)
        })
    }

    #[inline]
    pub(crate) fn mode(&self, mode: ModeId) -> &ModeIndex {
        &self.modes[mode.0]
    }

    pub(crate) fn mode_names(&self) -> Vec<Mode> {
        self.modes.iter().map(|mode| mode.name).collect()
    }

    pub(crate) fn add_common_mode(&mut self, mode: Mode) {
        let mode = self.ensure_mode(mode);
        if std::mem::replace(&mut self.modes[mode.0].common, true) {
            return;
        }
        self.revise();
        self.common_modes.push(mode);
        let common = self.items.iter().filter(|(_, item)| item.common);
        let mut common: Vec<_> = common.map(|(key, item)| (item.serial, key)).collect();
        common.sort_unstable();
        for (_, key) in common {
            self.set_in_mode(key, mode, true);
        }
    }

    pub(crate) fn item(&self, key: ItemKey) -> Option<&Item> {
        self.items.get(key)
    }

    pub(crate) fn items(&self) -> impl ExactSizeIterator<Item = &Item> {
        self.items.values()
    }

    pub(crate) fn common_modes(&self) -> &[ModeId] {
        &self.common_modes
    }

    /// The blocks of each mode, and last those of the common modes.
    pub(crate) fn all_blocks(&self) -> impl Iterator<Item = (Option<ModeId>, &Blocks)> {
        let modes = self.modes.iter().enumerate();
        let own = modes.map(|(index, mode)| (Some(ModeId(index)), &mode.blocks));
        own.chain([(None, &self.common_blocks)])
    }

    pub(crate) fn item_in(&self, key: ItemKey, mode: ModeId) -> Option<&Item> {
        self.items.get(key).filter(|item| item.modes.contains(&mode))
    }

    pub(crate) fn insert(&mut self, kind: ItemKind, origin: Origin, cause: CauseInfo) -> ItemKey {
        self.watches += usize::from(matches!(kind, ItemKind::Watch(_)));
        let (serial, modes) = (self.revise(), BTreeSet::new());
        // A job joins the end of the line.
        let order = if matches!(kind, ItemKind::Job(_)) { serial as i64 } else { 0 };
        let item = Item { kind, order, serial, origin, cause, modes, common: false, busy: false };
        let key = self.items.insert(item);
        self.set_membership(key, Modes::Common, true);
        key
    }

    pub(crate) fn remove(&mut self, key: ItemKey) -> Option<Item> {
        self.leave_all_modes(key);
        let item = self.items.remove(key)?;
        self.watches -= usize::from(matches!(item.kind, ItemKind::Watch(_)));
        Some(item)
    }

    pub(crate) fn remove_all(&mut self) -> Vec<Item> {
        let keys: Vec<_> = self.items.keys().collect();
        keys.into_iter().filter_map(|key| self.remove(key)).collect()
    }

    /// Changes an item, if it is still there, and indexes it again in each of its modes.
    pub(crate) fn update<R>(
        &mut self,
        key: ItemKey,
        change: impl FnOnce(&mut Item) -> R,
    ) -> Option<R> {
        self.revise();
        let item = self.items.get_mut(key)?;
        item.modes.iter().for_each(|mode| self.modes[mode.0].index(key, item, false));
        let result = change(item);
        item.modes.iter().for_each(|mode| self.modes[mode.0].index(key, item, true));
        Some(result)
    }

    /// An item, for changes that do not bear on how it is indexed.
    pub(crate) fn item_mut(&mut self, key: ItemKey) -> Option<&mut Item> {
        self.items.get_mut(key)
    }

    pub(crate) fn is_member(&self, key: ItemKey, modes: Modes) -> bool {
        match modes {
            Modes::Common => self.item(key).is_some_and(|item| item.common),
            Modes::Only(mode) => {
                self.find_mode(mode).and_then(|id| self.item_in(key, id)).is_some()
            }
        }
    }

    pub(crate) fn set_membership(&mut self, key: ItemKey, modes: Modes, present: bool) {
        let Some(item) = self.items.get_mut(key) else { return };
        match modes {
            Modes::Common if present || item.common => {
                item.common = present;
                for index in 0..self.common_modes.len() {
                    self.set_in_mode(key, self.common_modes[index], present);
                }
            }
            Modes::Common => {}
            Modes::Only(mode) => {
                let mode =
                    if present { Some(self.ensure_mode(mode)) } else { self.find_mode(mode) };
                if let Some(mode) = mode {
                    self.set_in_mode(key, mode, present);
                }
            }
        }
    }

    /// Leaves the item in these modes alone. It stays put in those that it is in already.
    pub(crate) fn set_modes(&mut self, key: ItemKey, modes: &[Mode]) {
        let Some(item) = self.items.get_mut(key) else { return };
        item.common = false;
        let before = item.modes.clone();
        let after: BTreeSet<_> = modes.iter().map(|&mode| self.ensure_mode(mode)).collect();
        before.difference(&after).for_each(|&mode| self.set_in_mode(key, mode, false));
        after.difference(&before).for_each(|&mode| self.set_in_mode(key, mode, true));
    }

    fn leave_all_modes(&mut self, key: ItemKey) {
        while let Some(&mode) = self.items.get(key).and_then(|item| item.modes.first()) {
            self.set_in_mode(key, mode, false);
        }
    }

    /// Puts an item in one mode or takes it out, unless it is so already.
    fn set_in_mode(&mut self, key: ItemKey, mode: ModeId, present: bool) {
        self.revise();
        let item = &mut self.items[key];
        if !if present { item.modes.insert(mode) } else { item.modes.remove(&mode) } {
            return;
        }
        let mode = &mut self.modes[mode.0];
        mode.index(key, item, present);
        if let ItemKind::Source(SourceState { hooks: Some(hooks), .. }) = &item.kind {
            let hook = if present { &hooks.schedule } else { &hooks.cancel };
            self.hook_calls.push_back((hook.clone(), mode.name));
        }
    }

    /// Gives a source its hooks, and schedules it in the modes that it has. Returns the hooks that
    /// are left over, to be dropped.
    pub(crate) fn set_hooks(&mut self, key: ItemKey, hooks: ModeHooks) -> Option<ModeHooks> {
        let Some(Item { kind: ItemKind::Source(source), modes, .. }) = self.items.get_mut(key)
        else {
            return Some(hooks);
        };
        let names = modes.iter().map(|mode| self.modes[mode.0].name);
        self.hook_calls.extend(names.map(|name| (hooks.schedule.clone(), name)));
        source.hooks.replace(hooks)
    }

    /// Whether a run in this mode has descriptors to poll.
    pub(crate) fn has_descriptors(&self, mode: ModeId) -> bool {
        self.watches > 0 || self.mode(mode).descriptors > 0
    }

    pub(crate) fn add_alarm(&mut self, date: Time, waker: Waker) -> AlarmKey {
        let key = (date, self.revise());
        self.alarms.insert(key, waker);
        key
    }

    pub(crate) fn remove_alarm(&mut self, key: AlarmKey) -> Option<Waker> {
        self.revise();
        self.alarms.remove(&key)
    }

    /// Those that are due by `now`, earliest first.
    pub(crate) fn due_alarms(&self, now: Time) -> impl Iterator<Item = (Time, &Waker)> {
        self.alarms.range(..=(now, u64::MAX)).map(|(&(date, _), waker)| (date, waker))
    }

    pub(crate) fn first_alarm(&self) -> AlarmKey {
        self.alarms.first_key_value().map_or((Time::NEVER, 0), |(&key, _)| key)
    }

    pub(crate) fn next_hook_call(&mut self) -> Option<HookCall> {
        self.hook_calls.pop_front()
    }

    pub(crate) fn push_block(&mut self, modes: Modes, block: Block) {
        let serial = self.revise();
        match modes {
            Modes::Common => self.common_blocks.push(serial, block),
            Modes::Only(mode) => {
                let mode = self.ensure_mode(mode);
                self.modes[mode.0].blocks.push(serial, block);
            }
        }
    }

    fn blocks_matching(&self, mode: ModeId) -> impl Iterator<Item = &Blocks> {
        let mode = self.mode(mode);
        std::iter::once(&mode.blocks).chain(mode.common.then_some(&self.common_blocks))
    }

    /// The serial of the oldest block among `serials` that matches the mode.
    pub(crate) fn first_block(&self, mode: ModeId, serials: Range<u64>) -> Option<u64> {
        self.blocks_matching(mode).filter_map(|blocks| blocks.first_in(serials.clone())).min()
    }

    /// Takes the block that [`Registry::first_block`] names.
    pub(crate) fn take_block(&mut self, mode: ModeId, serials: Range<u64>) -> Option<(u64, Block)> {
        let serial = self.first_block(mode, serials)?;
        let block = self.modes[mode.0].blocks.take(serial);
        Some((serial, block.or_else(|| self.common_blocks.take(serial))?))
    }

    /// How many waking blocks have been taken: the mode's own, and those of the common modes.
    pub(crate) fn waking_blocks_taken(&self, mode: ModeId) -> (u64, u64) {
        (self.mode(mode).blocks.waking_taken, self.common_blocks.waking_taken)
    }

    /// Forgets a source whose signal another source has served, and says whether it did.
    pub(crate) fn unlist_if_lowered(&mut self, key: ItemKey) -> bool {
        if let Some(Item { kind: ItemKind::Source(source), .. }) = self.item(key)
            && !source.subscription.is_raised(Wakeup::Quiet)
        {
            self.update(key, |item| {
                if let ItemKind::Source(source) = &mut item.kind {
                    source.listed = false;
                }
            });
            return true;
        }
        false
    }

    pub(crate) fn has_block(&self, mode: ModeId, wakeup: Wakeup) -> bool {
        self.blocks_matching(mode).any(|blocks| blocks.any(wakeup))
    }

    /// Whether a block or a raised source of the mode is pending that is at least this urgent.
    pub(crate) fn has_pending(&self, mode: ModeId, wakeup: Wakeup) -> bool {
        let is_raised = |key| match &self.items[key].kind {
            ItemKind::Source(source) => source.subscription.is_raised(wakeup),
            _ => false,
        };
        self.has_block(mode, wakeup) || self.mode(mode).listed_sources.keys().any(is_raised)
    }

    pub(crate) fn has_free_idle_handler(&self, mode: ModeId) -> bool {
        self.mode(mode).idle_handlers.keys().any(|key| !self.items[key].busy)
    }
}
