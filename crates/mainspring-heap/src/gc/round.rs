//! One round of collection: rules 6 to 10, in order.

use super::graph::Graph;
use super::object::PendingDrop;
use super::pin::Pin;
use super::trace::{Purpose, Tracer};
use super::verdict::Trial;
use super::{suspects, table};
use crate::base::pacing;
use crate::base::space::Space;

/// What a round leaves to do, and to count.
pub(crate) struct Outcome {
    pub(crate) drops: Vec<PendingDrop>,
    pub(crate) traced: usize,
}

/// Finds the dead cycles of `space`. It runs no destructor.
///
/// `checkpoint` is called between objects, with no lock held, and may take as long as it likes.
pub(crate) fn run(space: &'static Space, mut checkpoint: impl FnMut()) -> Outcome {
    let mut graph = Graph::new(space);
    pin_suspects(&mut graph, &mut checkpoint);
    scan(&mut graph, &mut checkpoint);
    spare_roots(&mut graph);
    check_cells(&mut graph, &mut checkpoint);

    let traced = graph.nodes.len();
    let mut drops = Trial::hold(|trial| judge(&mut graph, trial));
    for (pin, mark) in graph.take_spared() {
        drops.extend(pin.release(space, mark.was_shared || mark.was_disturbed));
        checkpoint();
    }
    Outcome { drops, traced }
}

fn pin_suspects(graph: &mut Graph, checkpoint: &mut impl FnMut()) {
    for suspect in suspects::take(graph.space) {
        if graph.is_full() {
            suspect.list();
        } else if let Some(pinned) = suspect.pin() {
            graph.add(pinned);
        } else {
            pacing::count_free();
        }
        checkpoint();
    }
}

/// Rule 6. The table is its own queue, so no length of list can overflow the stack.
fn scan(graph: &mut Graph, checkpoint: &mut impl FnMut()) {
    let mut index = 0;
    while index < graph.nodes.len() {
        Tracer::trace_node(graph, index, Purpose::Scan);
        graph.end_edges_of(index);
        index += 1;
        checkpoint();
    }
}

/// Rule 7.
fn spare_roots(graph: &mut Graph) {
    for index in 0..graph.nodes.len() {
        if graph.is_root(index) {
            graph.spare(index, |_| ());
        }
    }
}

/// The first half of rule 8. The cells are found by tracing again, since a write may have freed one.
fn check_cells(graph: &mut Graph, checkpoint: &mut impl FnMut()) {
    for index in 0..graph.nodes.len() {
        if graph.marks[index].has_cells && !graph.marks[index].is_spared {
            Tracer::trace_node(graph, index, Purpose::Check);
            if graph.marks[index].was_disturbed {
                graph.spare(index, |_| ());
            }
            checkpoint();
        }
    }
}

/// The second half of rule 8, and rule 9. Only the spared keep their pins.
fn judge(graph: &mut Graph, trial: &Trial) -> Vec<PendingDrop> {
    for index in 0..graph.nodes.len() {
        if !graph.marks[index].is_spared && !graph.nodes[index].pin.doom() {
            graph.spare(index, Pin::lift_doom);
        }
    }
    while let Err(vetoes) = trial.commit() {
        for index in vetoes {
            graph.spare(index, Pin::lift_doom);
        }
    }
    let space = graph.space;
    let (count, doomed) = graph.take_unspared();
    // With the room made first, nothing below can panic and drop some pending drops early.
    let mut drops = table::new(count);
    // SAFETY: the verdict is final, all that it did not spare are doomed, and the pending drops are kept
    // until the last is killed (rule 9). A graph pins only objects of its own space.
    drops.extend(doomed.map(|pin| unsafe { pin.kill(space) }));
    drops
}
