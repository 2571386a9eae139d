//! Draining the inbox: acting on the commands, cancellations and quits of other threads.

use super::Engine;
use crate::queue::CommandInfo;
use crate::shared::Command;
use crate::state::{Block, ItemKind};

/// Dropping withdrawn messages is never urgent, so a flood of cancels must not hold the loop.
const WITHDRAWN_AT_A_TIME: usize = 64;

impl Engine {
    /// Like [`Engine::drain_inbox`], but only if something was sent that cannot wait for its turn.
    #[inline]
    pub(crate) fn drain_inbox_if_asked(&self) {
        if self.shared.control.needs_drain() {
            self.drain_inbox();
        }
    }

    /// Receives what was sent, and does what other threads have asked for.
    pub(crate) fn drain_inbox(&self) {
        self.monitor.forget_time();
        if self.shared.control.take_drain_request() {
            self.begin_quitting_if_asked();
        }
        let mut queue = self.queue.borrow_mut();
        queue.receive();
        if queue.has_commands() {
            let commands = queue.command_count();
            drop(queue);
            self.apply_commands(commands);
        }
    }

    /// Whether a quit has taken effect on the queue.
    #[inline]
    pub(crate) fn is_quitting(&self) -> bool {
        self.queue.borrow().is_quitting
    }

    pub(super) fn begin_quitting_if_asked(&self) {
        if let Some(quit) = self.shared.control.requested_quit()
            && !self.is_quitting()
        {
            let removed = self.queue.borrow_mut().quit(quit);
            self.monitor.end_barriers_unless(|ticket| self.queue.borrow().store.holds(ticket));
            drop(removed);
        }
    }

    /// Applies the commands that have come so far, and drops some of the withdrawn messages.
    #[cold]
    fn apply_commands(&self, mut commands: usize) {
        // A command's user code may make a query. Going on there could overflow the stack.
        if self.queue.borrow().are_commands_deferred {
            return;
        }
        let _busy = self.defer_commands();
        while commands > 0 {
            let next = self.queue.borrow_mut().next_command();
            let Some((command, info)) = next else { break };
            let is_removal = matches!(command, Command::RemoveMatching(..));
            self.runs.without_runs(|| self.apply_command(command, info));
            commands -= 1;
            if is_removal {
                // A predicate takes any time, and one sent meanwhile must precede the next dispatch.
                let mut queue = self.queue.borrow_mut();
                queue.receive();
                commands = queue.command_count();
            }
        }
        for _ in 0..WITHDRAWN_AT_A_TIME {
            let Some(ticket) = self.queue.borrow_mut().next_withdrawn() else { break };
            self.runs.without_runs(|| self.cancel(ticket));
        }
    }

    /// Until the guard is dropped, draining the inbox applies no commands.
    pub(super) fn defer_commands(&self) -> impl Drop {
        let before = std::mem::replace(&mut self.queue.borrow_mut().are_commands_deferred, true);
        scopeguard::guard(before, |before| {
            let mut queue = self.queue.borrow_mut();
            queue.are_commands_deferred = before;
            if queue.has_commands() {
                self.shared.control.ask_for_drain();
            }
        })
    }

    fn apply_command(&self, command: Command, CommandInfo { origin, cause, serial }: CommandInfo) {
        match command {
            Command::RemoveMatching(handler, mut predicate) => {
                let earlier = self.queue.borrow().handlers.sent_before(handler, serial);
                self.remove_matching(earlier, &mut predicate);
            }
            Command::Abandon(handler) => {
                let callback = self.queue.borrow_mut().handlers.abandon(handler);
                drop(callback);
            }
            Command::Signal(key) => {
                self.registry.borrow_mut().update(key, |item| {
                    if let ItemKind::Source(source) = &mut item.kind {
                        source.subscription.acknowledge();
                        if !std::mem::replace(&mut source.listed, true) {
                            item.cause = cause;
                        }
                    }
                });
            }
            Command::Wake(task) => {
                self.tasks.acknowledge_wake(task);
                self.monitor.acting_on(cause, || self.wake_task(task, serial));
            }
            Command::Spawn(future) => {
                self.monitor.acting_on(cause, || _ = self.spawn_in_turn(future, origin, serial))
            }
            Command::Detach(sink) => _ = self.monitor.detach(sink),
            Command::Snapshot(deliver) => deliver(self.snapshot(None)),
            Command::RemoveAlarm(alarm) => _ = self.change_registry(|it| it.remove_alarm(alarm)),
            Command::Perform(modes, wakeup, code) => {
                self.registry.borrow_mut().push_block(modes, Block { code, wakeup, origin, cause });
            }
        }
    }
}
