//! One round of collection: rules 7, 8 and 14, with each component left to `cycle`.

#![forbid(unsafe_code)]

use std::pin;

use super::components::Components;
use super::destroy::{Destroyer, INLINE_ELEMENTS};
use super::graph::Graph;
use super::pin::Pin;
use super::suspects::{self, Generation};
use super::trace::Tracer;
use super::trace_lock::Tick;
use super::verdict::Tag;
use crate::base::pacing;
use crate::base::space::{Space, UNCHANGED};
use crate::base::steps::{Steps, Ticker};
use crate::base::system::EagerMerging;

/// How many times over a round looks again at a component. Then it leaves that to a later round.
const RECHECKS: u32 = 4;

const MAX_EAGER_OBJECTS: usize = 4_096;

/// What a round did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    pub(crate) traced: usize,
    pub(crate) dead: usize,
    /// It ran finalizers or destructors, which may have let go of more.
    pub(crate) ran_user_code: bool,
    /// It left something that a later round should look at, even if nothing changes.
    pub(crate) is_incomplete: bool,
}

pub(super) struct Round {
    pub(super) space: &'static Space,
    pub(super) tag: Tag,
    pub(super) ticker: Ticker,
    pub(super) destroyer: Destroyer,
    pub(super) outcome: Outcome,
}

/// Destroys the dead cycles among the suspects of `space`, up to the generation `oldest`.
///
/// Given the time, it keeps out of the wide cells that a loop has lately written to. Any number of
/// rounds may run at once. One that is dropped before its end leaks what it has pinned.
pub(crate) fn collect(
    space: &'static Space,
    oldest: Generation,
    now: Option<Tick>,
) -> Steps<Outcome> {
    space.raise(UNCHANGED);
    Steps::new(async move {
        let mut round = Round::new(space);
        let mut graph = round.pin_suspects(oldest).await;
        round.scan(&mut graph, now).await;
        round.outcome.traced = graph.nodes.len();
        round.sweep(graph, RECHECKS).await;
        round.outcome
    })
}

/// Leaves the garbage of `space` pinned for good, so that this process never destroys it.
///
/// The object at the address `held` counts as having one handle more.
pub(crate) fn forget_garbage(space: &'static Space, held: Option<usize>) {
    let steps = Steps::new(async move {
        let mut round = Round::new(space);
        let mut graph = round.pin_suspects(Generation::Old).await;
        round.scan(&mut graph, None).await;
        let is_held = |&index: &usize| Some(graph.pin(index).object().address()) == held;
        if let Some(index) = (0..graph.nodes.len()).find(is_held) {
            graph.nodes[index].count = 1;
            graph.marks[index].is_suspect = true;
        }
        round.release_the_living(&mut graph).await;
    });
    steps.finish();
}

impl Round {
    fn new(space: &'static Space) -> Self {
        let (ticker, outcome) = Default::default();
        Self { space, tag: Tag::new(), ticker, destroyer: Destroyer::new(space), outcome }
    }

    async fn pin_suspects(&mut self, oldest: Generation) -> Graph {
        let mut graph = Graph::new(self.space, true);
        let young = suspects::take(self.space, Generation::Young);
        let old = (oldest == Generation::Old).then(|| suspects::take(self.space, oldest));
        for suspect in young.chain(old.into_iter().flatten()) {
            if graph.is_full() {
                suspect.list(Generation::Old);
            } else if let Some(pinned) = suspect.pin() {
                graph.add(pinned);
            } else {
                pacing::count_free();
            }
            self.ticker.tick().await;
        }
        graph
    }

    /// Rule 7. The table is its own queue, so no length of list can overflow the stack.
    async fn scan(&mut self, graph: &mut Graph, now: Option<Tick>) {
        let mut index = 0;
        while index < graph.nodes.len() {
            let visit = Tracer::scan(graph, index, now);
            graph.end_edges_of(index);
            graph.marks[index].has_cells = visit.has_cells;
            graph.marks[index].is_wide = visit.elements > INLINE_ELEMENTS;
            if visit.was_cut_short {
                // More than all the edges that can lead to it.
                graph.nodes[index].count = i32::MAX;
            }
            // Two rounds that each had a part of a dead cycle could otherwise both unlist theirs.
            graph.marks[index].is_suspect |= visit.was_cut_short || visit.missed_edge;
            self.outcome.is_incomplete |= visit.met_busy_cell;
            index += 1;
            self.ticker.tick().await;
        }
    }

    /// Rule 8, and then each component in its turn. Says whether anything was spared.
    async fn sweep(&mut self, mut graph: Graph, rechecks: u32) -> bool {
        let (living, has_wide_garbage) = self.release_the_living(&mut graph).await;
        if living < graph.nodes.len() {
            // Eager merging slows all threads' frees. Many small objects are paced instead, while
            // one of a few may hide any number of blocks in a skipped field.
            let is_eager = graph.nodes.len() - living <= MAX_EAGER_OBJECTS || has_wide_garbage;
            let _merging = is_eager.then(EagerMerging::begin);
            let components = Components::of(&mut graph).await;
            for members in components.iter() {
                self.dismantle(&mut graph, members).await;
                self.recheck(&mut graph, members, rechecks).await;
            }
            components.free().await;
        }
        graph.free().await;
        living > 0
    }

    /// Returns how many there were, and whether any of the others is wide.
    async fn release_the_living(&mut self, graph: &mut Graph) -> (usize, bool) {
        graph.spare_roots().await;
        let (mut living, mut has_wide_garbage) = (0, false);
        for index in 0..graph.nodes.len() {
            let mark = graph.marks[index];
            if mark.is_spared {
                living += 1;
                self.release(graph.take_pin(index), mark.is_suspect).await;
            }
            has_wide_garbage |= mark.is_wide && !mark.is_spared;
            self.ticker.tick().await;
        }
        (living, has_wide_garbage)
    }

    /// Starts again from rule 7, with only those of `members` that are still pinned.
    async fn recheck(&mut self, graph: &mut Graph, members: &[u32], rechecks: u32) {
        let mut again = None;
        for &member in members {
            match graph.nodes[member as usize].pin.take() {
                Some(pin) if rechecks > 0 => {
                    let again = again.get_or_insert_with(|| Graph::new(self.space, false));
                    again.add(pin.watch_again());
                }
                Some(pin) => {
                    self.outcome.is_incomplete = true;
                    self.release(pin, true).await;
                }
                None => {}
            }
            self.ticker.tick().await;
        }
        if let Some(again) = again {
            self.scan_and_sweep(again, rechecks - 1).await;
        }
    }

    /// Boxed, since it is recursive.
    fn scan_and_sweep(
        &mut self,
        mut graph: Graph,
        rechecks: u32,
    ) -> pin::Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(async move {
            self.scan(&mut graph, None).await;
            // What looks alive here may be held only by a new cycle.
            let has_spared = self.sweep(graph, rechecks).await;
            self.outcome.is_incomplete |= has_spared;
        })
    }

    /// Rule 14. Says whether the object had no handle left, and so has been destroyed.
    #[inline]
    pub(super) async fn release(&mut self, pin: Pin, is_suspect: bool) -> bool {
        let Some(pending) = pin.release(self.space, is_suspect) else { return false };
        self.outcome.ran_user_code = true;
        self.destroyer.destroy(pending).await;
        true
    }

    /// Drops `value`, and the objects that this leaves with neither a handle nor a pin.
    pub(super) async fn destroy(&mut self, value: impl Send) {
        self.outcome.ran_user_code = true;
        self.destroyer.run(|| drop(value));
        pacing::count_free();
        self.destroyer.finish().await;
    }
}
