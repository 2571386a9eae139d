//! The steps of a pass that call items and blocks.
//!
//! Each lists its items first, and checks each again at its turn, since an earlier callback may
//! have changed anything. What follows a callback is deferred, so that it follows a panic too.

use super::run::Running;
use super::sleep::Found;
use crate::backend::{Event, Readiness};
use crate::base::{Activity, Interest, ItemKey, Origin, Time};
use crate::engine::Engine;
use crate::ring::Kind;
use crate::shared::Wakeup;
use crate::state::{Callback, FrameTiming, Item, ItemKind, ModeIndex, Role, Schedule};

impl Running<'_> {
    #[inline]
    pub(super) fn notify_observers(&mut self, activity: Activity) {
        if !self.engine.registry().mode(self.mode).observers.is_empty() {
            self.call_observers(activity);
        }
    }

    fn call_observers(&mut self, activity: Activity) {
        let engine = self.engine;
        self.for_each(
            |mode, list| list.extend(mode.observers.keys()),
            |run, key| {
                let ((callback, once), origin) = run.prepare(key, |item| match &item.kind {
                    ItemKind::Observer(observer) if observer.activities & activity.bit() != 0 => {
                        Some((observer.callback.clone(), observer.once))
                    }
                    _ => None,
                })?;
                scopeguard::defer! { if once { engine.cancel_item(key); } }
                run.call_passive(key, origin, &callback, activity);
                Some(())
            },
        );
    }

    /// Returns whether any ran.
    pub(super) fn run_idle_handlers(&mut self) -> bool {
        if !self.is_idle_pass_due() {
            return false;
        }
        let engine = self.engine;
        engine.runs.is_idle_pass_owed.set(false);
        self.for_each(
            |mode, list| list.extend(mode.idle_handlers.keys()),
            |run, key| {
                let (callback, origin) = run.prepare(key, |item| match &item.kind {
                    ItemKind::Idle(callback) => Some(callback.clone()),
                    _ => None,
                })?;
                let on_panic = scopeguard::guard((), |()| {
                    engine.runs.is_idle_pass_owed.set(true);
                    engine.cancel_item(key);
                });
                run.call_passive(key, origin, &callback, ());
                scopeguard::ScopeGuard::into_inner(on_panic);
                Some(())
            },
        )
    }

    pub(super) fn do_blocks(&mut self) {
        let engine = self.engine;
        engine.drain_inbox_if_asked();
        if !engine.registry().has_block(self.mode, Wakeup::Quiet) {
            return;
        }
        let mut serials = 0..engine.registry().revision() + 1;
        loop {
            let next = engine.registry.borrow_mut().take_block(self.mode, serials.clone());
            let Some((serial, block)) = next else { return };
            serials.start = serial;
            let schedule = || Schedule::at_once(Kind::Block, block.cause);
            engine.call_out(block.origin, Role::Work, schedule, || (block.code)(&mut self.context));
        }
    }

    /// Returns whether any was called.
    pub(super) fn serve_sources(&mut self) -> bool {
        let engine = self.engine;
        engine.drain_inbox_if_asked();
        if engine.registry().mode(self.mode).listed_sources.is_empty() {
            return false;
        }
        self.for_each(
            |mode, list| list.extend(mode.listed_sources.keys()),
            |_, key| engine.registry.borrow_mut().unlist_if_lowered(key),
        );
        let mut is_done = false;
        self.for_each(
            |mode, list| list.extend(mode.listed_sources.keys()),
            |run, key| {
                engine.registry().item_in(key, run.mode).filter(|_| !is_done)?;
                let (callback, origin) = engine.registry.borrow_mut().update(key, |item| {
                    let ItemKind::Source(source) = &mut item.kind else { return None };
                    source.listed = false;
                    source.subscription.lower().then(|| (source.callback.clone(), item.origin))
                })??;
                is_done = run.settings.once;
                run.call(key, origin, &callback, ());
                Some(())
            },
        )
    }

    /// Serves what the wait found. Returns whether a descriptor was among it.
    pub(super) fn serve(&mut self, mut found: Found) -> bool {
        let mut handled = false;
        for event in found.descriptors.drain(..) {
            handled |= self.serve_descriptor(event, found.served_before).is_some();
        }
        self.engine.poller.recycle_events(found.descriptors);
        if found.timers {
            let now = self.read_clock();
            let due = |mode: &ModeIndex, list: &mut Vec<_>| {
                list.extend(mode.timers.due_by(now).map(|(_, key)| key));
            };
            self.for_each(due, Self::fire_timer);
        }
        if found.frames {
            let now = self.read_clock();
            let due = |mode: &ModeIndex, list: &mut Vec<_>| {
                list.extend(mode.frames.due_by(now).map(|(_, key)| key));
            };
            self.for_each(due, Self::draw_frame);
        }
        handled
    }

    fn serve_descriptor(&mut self, event: Event, served_before: u64) -> Option<()> {
        let (engine, key) = (self.engine, ItemKey::from_token(event.token));
        let mut registry = engine.registry.borrow_mut();
        let item = registry.item_mut(key).filter(|item| item.modes.contains(&self.mode))?;
        let ItemKind::Descriptor(descriptor) = &mut item.kind else { return None };
        // A nested run may have drained it, and a read would then block.
        if descriptor.served_at > served_before {
            return None;
        }
        let readiness = still_wanted(event.readiness, descriptor.interest)?;
        descriptor.served_at = engine.poller.count_served();
        let (callback, origin) = (descriptor.callback.clone(), item.origin);
        drop(registry);
        self.call(key, origin, &callback, readiness);
        Some(())
    }

    fn fire_timer(&mut self, key: ItemKey) -> Option<()> {
        let (engine, now) = (self.engine, self.read_clock());
        let ((callback, interval), origin) = self.prepare(key, |item| match &item.kind {
            ItemKind::Timer(timer) if timer.date <= now => {
                Some((timer.callback.clone(), timer.interval))
            }
            _ => None,
        })?;
        engine.registry.borrow_mut().update(key, |item| {
            item.busy = true;
            if let ItemKind::Timer(timer) = &mut item.kind {
                timer.date_was_set = false;
            }
        });
        scopeguard::defer! {
            match interval {
                None => _ = engine.cancel_item(key),
                Some(interval) => _ = engine.registry.borrow_mut().update(key, |item| {
                    item.busy = false;
                    if let ItemKind::Timer(timer) = &mut item.kind {
                        timer.repeat(interval, engine.shared.clock.now());
                    }
                }),
            }
        }
        self.call(key, origin, &callback, ());
        Some(())
    }

    fn draw_frame(&mut self, key: ItemKey) -> Option<()> {
        let (engine, start) = (self.engine, self.read_clock());
        let ((callback, timing, deadline), origin) = self.prepare(key, |item| {
            let ItemKind::Frames(frames) = &item.kind else { return None };
            let target = frames
                .target
                .filter(|&target| target <= start && frames.awaits_vsync_since.is_none())?;
            let missed = frames.overrun.saturating_add(frames.cadence.count_between(target, start));
            Some((
                frames.callback.clone(),
                FrameTiming { target, missed },
                frames.cadence.first_after(target),
            ))
        })?;
        engine.registry.borrow_mut().update(key, |item| {
            item.busy = true;
            if let ItemKind::Frames(frames) = &mut item.kind {
                (frames.target, frames.overrun) = (None, 0);
            }
        });
        scopeguard::defer! {
            let woken = engine.registry.borrow_mut().update(key, |item| {
                item.busy = false;
                let ItemKind::Frames(frames) = &mut item.kind else { return None };
                if frames.target.is_some() {
                    let end = engine.shared.clock.now();
                    let awaits_vsync = frames.awaits_vsync_since.is_some();
                    // A vsync that came during the frame is the only one that the host will send.
                    if awaits_vsync || frames.request_vsync.is_none() {
                        frames.request(end);
                        frames.overrun = frames.cadence.count_between(start, end);
                    }
                }
                frames.last = Some(timing);
                Some(frames.waiters.release())
            });
            drop(woken);
        }
        self.call_within(key, origin, &callback, timing, (timing.target, deadline));
        Some(())
    }

    /// Gives each listed item its turn, and says whether any took it.
    #[inline]
    fn for_each(
        &mut self,
        fill: impl FnOnce(&ModeIndex, &mut Vec<ItemKey>),
        mut turn: impl FnMut(&mut Self, ItemKey) -> Option<()>,
    ) -> bool {
        let mut list = self.engine.runs.take_list();
        fill(self.engine.registry().mode(self.mode), &mut list);
        let any = list.drain(..).fold(false, |any, key| turn(self, key).is_some() | any);
        self.engine.runs.recycle_list(list);
        any
    }

    /// What `pick` needs for a call of the item, if that is still in the mode and is not busy.
    pub(super) fn prepare<T>(
        &self,
        key: ItemKey,
        pick: impl FnOnce(&Item) -> Option<T>,
    ) -> Option<(T, Origin)> {
        let registry = self.engine.registry();
        let item = registry.item_in(key, self.mode).filter(|item| !item.busy)?;
        Some((pick(item)?, item.origin))
    }

    fn call<E>(&mut self, key: ItemKey, origin: Origin, callback: &Callback<E>, event: E) {
        let engine = self.engine;
        let schedule = || schedule_of(engine, key);
        engine.call_out(origin, Role::Work, schedule, || callback(&mut self.context, key, event));
    }

    /// Calls an item that should run between two times.
    pub(super) fn call_within<E>(
        &mut self,
        key: ItemKey,
        origin: Origin,
        callback: &Callback<E>,
        event: E,
        (due, deadline): (Time, Time),
    ) {
        let engine = self.engine;
        let schedule = || Schedule { due, deadline, ..schedule_of(engine, key) };
        engine.call_out(origin, Role::Work, schedule, || callback(&mut self.context, key, event));
    }

    fn call_passive<E>(&mut self, key: ItemKey, origin: Origin, callback: &Callback<E>, event: E) {
        let engine = self.engine;
        let set_busy = |busy| {
            if let Some(item) = engine.registry.borrow_mut().item_mut(key) {
                item.busy = busy;
            }
        };
        set_busy(true);
        scopeguard::defer! { set_busy(false) }
        let schedule = || schedule_of(engine, key);
        engine
            .call_out(origin, Role::Passive, schedule, || callback(&mut self.context, key, event));
    }
}

fn schedule_of(engine: &Engine, key: ItemKey) -> Schedule {
    engine.registry().item(key).expect("nothing has run since the item was picked").schedule()
}

/// What is left of `readiness` under an interest that may have changed since the poll.
fn still_wanted(mut readiness: Readiness, interest: Interest) -> Option<Readiness> {
    readiness.readable &= matches!(interest, Interest::Readable | Interest::Both);
    readiness.writable &= matches!(interest, Interest::Writable | Interest::Both);
    let Readiness { readable, writable, hung_up, error } = readiness;
    (interest != Interest::None && (readable || writable || hung_up || error)).then_some(readiness)
}
