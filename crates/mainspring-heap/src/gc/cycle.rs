//! What a round does with one component: rules 9 to 13, in order.

use std::mem;

use super::graph::Graph;
use super::observers;
use super::round::Round;
use super::state::{DOOM, OBSERVED, WATCH};
use super::trace::Tracer;
use super::unlink::{Unlinker, Within};
use super::verdict::Trial;

fn indices(members: &[u32]) -> impl Iterator<Item = usize> + Send {
    members.iter().map(|&member| member as usize)
}

impl Round {
    /// Destroys what it can of a component. What it leaves pinned needs another look.
    pub(super) async fn dismantle(&mut self, graph: &mut Graph, members: &[u32]) {
        let first = members[0] as usize;
        if members.len() == 1 && graph.edges_of(first).all(|edge| graph.target(edge) != first) {
            // It is in no cycle, and the dead that pointed to it have gone. Its count decides.
            self.outcome.dead += usize::from(self.release(graph.take_pin(first), true).await);
            return;
        }
        if !self.isolate(graph, members).await || self.finalize(graph, members).await {
            return;
        }
        for within in [Within::Cells, Within::OnceLocks] {
            let mut unlinker = Unlinker::new(self.tag, within);
            for member in indices(members) {
                // SAFETY: the component is isolated, and no user code has had a handle to it since.
                unsafe { Tracer::unlink(self.space, graph.pin(member), &mut unlinker) };
                self.ticker.tick().await;
            }
            if !unlinker.cut.is_empty() {
                for part in unlinker.cut {
                    self.destroy(part).await;
                }
                return self.destroy_by_counts(graph, members).await;
            }
        }
        // SAFETY: as above.
        unsafe { self.kill(graph, members) }.await;
    }

    /// Rules 9 and 10. Says whether no thread can reach the component.
    async fn isolate(&mut self, graph: &mut Graph, members: &[u32]) -> bool {
        for member in indices(members) {
            graph.marks[member].is_member = true;
            graph.nodes[member].count = 0;
            graph.pin(member).set_tag(self.tag);
            self.ticker.tick().await;
        }
        for member in indices(members) {
            for edge in graph.edges_of(member) {
                let target = graph.target(edge);
                graph.nodes[target].count += i32::from(graph.marks[target].is_member);
            }
            self.ticker.tick().await;
        }
        // A thread could clone its way from one member to the next, and drop the handle that it came
        // by. Reading every count before any flag catches it: if it has dropped, it has cloned.
        for member in indices(members) {
            if graph.pin(member).state().strong().cast_signed() != graph.nodes[member].count {
                return false;
            }
            self.ticker.tick().await;
        }
        for member in indices(members) {
            if graph.marks[member].has_cells && !Tracer::is_clean(self.space, graph.pin(member)) {
                return false;
            }
            self.ticker.tick().await;
        }
        let mut needs_trial = false;
        for member in indices(members) {
            let state = graph.pin(member).state();
            if !state.has(WATCH) {
                return false;
            }
            // The value owns one weak count. A finalizer could make and publish another.
            needs_trial |= !state.has(DOOM) && (state.weak() > 1 || state.has(OBSERVED));
            self.ticker.tick().await;
        }
        !needs_trial || self.hold_trial(graph, members).await
    }

    /// Rule 10.
    async fn hold_trial(&mut self, graph: &mut Graph, members: &[u32]) -> bool {
        let (trial, mut are_doomed) = (Trial::open(self.tag), true);
        for member in indices(members) {
            are_doomed = are_doomed && graph.pin(member).doom();
            self.ticker.tick().await;
        }
        let Err(trial) = (if are_doomed { trial.commit() } else { Err(trial) }) else {
            return true;
        };
        for member in indices(members) {
            graph.pin(member).lift_doom();
            self.ticker.tick().await;
        }
        trial.dismiss();
        false
    }

    /// Rule 11. Says whether any finalizer ran.
    async fn finalize(&mut self, graph: &mut Graph, members: &[u32]) -> bool {
        let mut has_run = false;
        for member in indices(members) {
            if graph.pin(member).state().has(OBSERVED) {
                let run = |finalizer| {
                    has_run = true;
                    self.destroyer.run(finalizer);
                };
                // SAFETY: the pin keeps the value whole (rule 2), and the finalizer is called at once.
                unsafe { observers::finalize(graph.pin(member).object(), run) };
                self.destroyer.finish().await;
            }
            self.ticker.tick().await;
        }
        self.outcome.ran_user_code |= has_run;
        has_run
    }

    /// The end of rule 12. A member's destructor can have freed only what it had edges to.
    async fn destroy_by_counts(&mut self, graph: &mut Graph, members: &[u32]) {
        let (mut unseen, mut targets) = (indices(members), Vec::new());
        while let Some(index) = targets.pop().or_else(|| unseen.next()) {
            if let Some(pin) = graph.nodes[index].pin.take_if(|pin| pin.state().strong() == 0) {
                self.outcome.dead += usize::from(self.release(pin, true).await);
                let reached = graph.edges_of(index).map(|edge| graph.target(edge));
                let is_left =
                    |&it: &usize| graph.marks[it].is_member && graph.nodes[it].pin.is_some();
                targets.extend(reached.filter(is_left));
            }
            self.ticker.tick().await;
        }
    }

    /// Rule 13.
    ///
    /// # Safety
    ///
    /// The component is isolated.
    async unsafe fn kill(&mut self, graph: &mut Graph, members: &[u32]) {
        // Should the round be dropped here, no destructor may run.
        let mut drops = mem::ManuallyDrop::new(Vec::with_capacity(members.len()));
        for member in indices(members) {
            // SAFETY: the results are kept until the last is killed. A graph pins only objects of
            // its own space.
            drops.push(unsafe { graph.take_pin(member).kill(self.space) });
            self.ticker.tick().await;
        }
        self.outcome.dead += members.len();
        for pending in mem::take(&mut *drops) {
            self.destroy(pending).await;
        }
    }
}
