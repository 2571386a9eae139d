//! A round's table: the objects that it has pinned, and the edges that it saw between them.

#![forbid(unsafe_code)]

use std::mem;
use std::ops::Range;

use super::object::Object;
use super::pin::Pin;
use super::state::{DEAD, LEAF};
use super::table;
use crate::base::space::Space;
use crate::base::steps::Ticker;

/// Indices and edges are numbered in 32 bits. What does not fit is left out, and so kept alive.
const CAPACITY: usize = (u32::MAX >> 1) as usize;

pub(super) struct Graph {
    pub(super) space: &'static Space,
    /// Whether a scan pins the objects that it finds, or keeps to those that are here.
    may_grow: bool,
    pub(super) nodes: Vec<Node>,
    /// Apart from the nodes, which this would grow by half.
    pub(super) marks: Vec<Mark>,
    /// The index of each edge's target. Nodes are traced in order, so a node's edges are adjacent.
    edges: Vec<u32>,
    ticker: Ticker,
}

pub(super) struct Node {
    /// `None` once the round has let go of the object.
    pub(super) pin: Option<Pin>,
    /// After the scan, the strong count less the edges to it. The later phases each reuse it.
    pub(super) count: i32,
    /// Where its edges end, and those of the next node begin.
    edges_end: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub(super) is_spared: bool,
    /// It had more than one handle when it was pinned, or the scan missed some of its edges.
    pub(super) is_suspect: bool,
    pub(super) has_cells: bool,
    /// Its destructor may free very many blocks.
    pub(super) is_wide: bool,
    /// It is of the component that is being judged, or of an earlier one, to which no edge leads.
    pub(super) is_member: bool,
}

impl Graph {
    pub(super) fn new(space: &'static Space, may_grow: bool) -> Self {
        let (nodes, marks, edges) = (table::new(0), table::new(0), table::new(0));
        Self { space, may_grow, nodes, marks, edges, ticker: Ticker::default() }
    }

    #[inline]
    pub(super) fn add(&mut self, (pin, strong): (Pin, u32)) -> usize {
        let index = self.nodes.len();
        pin.set_index(index);
        self.nodes.push(Node { pin: Some(pin), count: strong.cast_signed(), edges_end: 0 });
        self.marks.push(Mark { is_suspect: strong > 1, ..Mark::default() });
        index
    }

    pub(super) fn is_full(&self) -> bool {
        self.nodes.len().max(self.edges.len()) >= CAPACITY
    }

    #[inline]
    pub(super) fn pin(&self, index: usize) -> &Pin {
        self.nodes[index].pin.as_ref().expect("the object is pinned")
    }

    #[inline]
    pub(super) fn take_pin(&mut self, index: usize) -> Pin {
        self.nodes[index].pin.take().expect("the object is pinned")
    }

    /// Records an edge from the node that is being traced, and pins its target if need be (rule 7).
    /// Fails if it has to leave out a target that could lead back.
    pub(super) fn add_edge(&mut self, target: Object) -> bool {
        if self.is_full() {
            return false;
        }
        let is_here =
            |&index: &usize| index < self.nodes.len() && self.pin(index).object() == target;
        let index = Pin::index_of(target).filter(is_here).or_else(|| {
            let pinned = self.may_grow.then(|| Pin::try_new(target, self.space))??;
            Some(self.add(pinned))
        });
        if let Some(index) = index {
            self.nodes[index].count -= 1;
            self.edges.push(index as u32);
        }
        index.is_some() || target.state().load_relaxed().has(LEAF | DEAD)
    }

    pub(super) fn end_edges_of(&mut self, index: usize) {
        self.nodes[index].edges_end = self.edges.len() as u32;
    }

    /// The numbers of a node's edges, for [`Graph::target`].
    #[inline]
    pub(super) fn edges_of(&self, index: usize) -> Range<u32> {
        let start = index.checked_sub(1).map_or(0, |before| self.nodes[before].edges_end);
        start..self.nodes[index].edges_end
    }

    #[inline]
    pub(super) fn target(&self, edge: u32) -> usize {
        self.edges[edge as usize] as usize
    }

    /// Spares each node that may have a handle outside the graph, and all that it reaches (rule 8).
    pub(super) async fn spare_roots(&mut self) {
        let mut frontier: Vec<u32> = table::new(0);
        for root in 0..self.nodes.len() {
            if self.nodes[root].count != 0 && !mem::replace(&mut self.marks[root].is_spared, true) {
                frontier.push(root as u32);
            }
            while let Some(index) = frontier.pop() {
                for edge in self.edges_of(index as usize) {
                    let target = self.target(edge);
                    if !mem::replace(&mut self.marks[target].is_spared, true) {
                        frontier.push(target as u32);
                    }
                }
                self.ticker.tick().await;
            }
            self.ticker.tick().await;
        }
        table::free(frontier).await;
    }

    pub(super) async fn free(self) {
        table::free(self.nodes).await;
        table::free(self.marks).await;
        table::free(self.edges).await;
    }
}
