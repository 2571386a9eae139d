//! A round's table: the objects that it has pinned, and the edges that it saw between them.

use super::object::Object;
use super::pin::Pin;
use super::table;
use crate::base::space::Space;

/// Indices and edges are numbered in 32 bits. What does not fit is left out, and so kept alive.
const CAPACITY: usize = (u32::MAX >> 1) as usize;

pub(super) struct Graph {
    pub(super) space: &'static Space,
    pub(super) nodes: Vec<Node>,
    /// Apart from the nodes, which this would grow by half.
    pub(super) marks: Vec<Mark>,
    /// The index of each edge's target. Nodes are traced in order, so a node's edges are adjacent.
    edges: Vec<u32>,
    /// The nodes that are spared, but whose targets may not be yet.
    frontier: Vec<u32>,
}

pub(super) struct Node {
    pub(super) pin: Pin,
    /// The strong count when it was pinned, less the edges to it.
    external: i32,
    /// Where its edges end, and those of the next node begin.
    edges_end: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub(super) is_spared: bool,
    /// It had more than one handle when it was pinned.
    pub(super) was_shared: bool,
    pub(super) has_cells: bool,
    /// A writer, or a panic, cut its trace short.
    pub(super) was_disturbed: bool,
}

impl Graph {
    pub(super) fn new(space: &'static Space) -> Self {
        Self {
            space,
            nodes: table::new(0),
            marks: table::new(0),
            edges: table::new(0),
            frontier: table::new(0),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, (pin, strong): (Pin, u32)) -> usize {
        let index = self.nodes.len();
        pin.set_index(index);
        self.nodes.push(Node { pin, external: strong.cast_signed(), edges_end: 0 });
        self.marks.push(Mark { was_shared: strong > 1, ..Mark::default() });
        index
    }

    pub(super) fn is_full(&self) -> bool {
        self.nodes.len().max(self.edges.len()) >= CAPACITY
    }

    /// Records an edge from the node that is being traced, and pins its target if need be (rule 6).
    #[inline]
    pub(super) fn add_edge(&mut self, target: Object) {
        if self.is_full() {
            return;
        }
        let is_here =
            |&index: &usize| self.nodes.get(index).is_some_and(|it| it.pin.object() == target);
        let index = Pin::index_of(target).filter(is_here);
        if let Some(index) = index.or_else(|| Some(self.add(Pin::try_new(target, self.space)?))) {
            self.nodes[index].external -= 1;
            self.edges.push(index as u32);
        }
    }

    pub(super) fn end_edges_of(&mut self, index: usize) {
        self.nodes[index].edges_end = self.edges.len() as u32;
    }

    /// Whether a handle to this node may lie outside the graph (rule 7).
    pub(super) fn is_root(&self, index: usize) -> bool {
        self.nodes[index].external != 0 || self.marks[index].was_disturbed
    }

    /// Spares a node and all that it reaches, and calls `on_spared` with each that was not yet.
    pub(super) fn spare(&mut self, index: usize, mut on_spared: impl FnMut(&Pin)) {
        let Self { nodes, marks, edges, frontier, .. } = self;
        let mut reach = |index: u32, frontier: &mut Vec<u32>| {
            if !std::mem::replace(&mut marks[index as usize].is_spared, true) {
                on_spared(&nodes[index as usize].pin);
                frontier.push(index);
            }
        };
        reach(index as u32, frontier);
        while let Some(index) = frontier.pop() {
            let start = index.checked_sub(1).map_or(0, |before| nodes[before as usize].edges_end);
            for &target in &edges[start as usize..nodes[index as usize].edges_end as usize] {
                reach(target, frontier);
            }
        }
    }

    /// Takes out the nodes that are not spared, and tells how many there are. Indices lose their
    /// meaning.
    pub(super) fn take_unspared(&mut self) -> (usize, impl Iterator<Item = Pin>) {
        let count = self.marks.iter().filter(|mark| !mark.is_spared).count();
        let mut marks = self.marks.iter();
        let is_unspared = move |_: &mut Node| marks.next().is_some_and(|mark| !mark.is_spared);
        (count, self.nodes.extract_if(.., is_unspared).map(|node| node.pin))
    }

    /// Gives up the pins that [`Graph::take_unspared`] left, each with its mark.
    pub(super) fn take_spared(&mut self) -> impl Iterator<Item = (Pin, Mark)> {
        let marks = self.marks.drain(..).filter(|mark| mark.is_spared);
        self.nodes.drain(..).map(|node| node.pin).zip(marks)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        table::free(&mut self.nodes);
        table::free(&mut self.marks);
        table::free(&mut self.edges);
        table::free(&mut self.frontier);
    }
}
