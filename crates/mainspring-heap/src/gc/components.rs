//! Sorts the nodes that were not spared into strongly connected components (rule 8).
//!
//! This is Gabow's path-based algorithm, with a stack of its own in place of recursion.

#![forbid(unsafe_code)]

use std::ops::Range;

use super::graph::Graph;
use super::table;
use crate::base::steps::Ticker;

// A node's `count` is 0 until it is visited, then its height on `open`, and at last this.
const DONE: i32 = -1;

pub(super) struct Components {
    /// Each component's members are adjacent. Its edges lead only to itself and to earlier ones.
    members: Vec<u32>,
    starts: Vec<u32>,
}

impl Components {
    pub(super) async fn of(graph: &mut Graph) -> Self {
        let mut found = Self { members: table::new(0), starts: table::new(0) };
        // The visited nodes that are in no component yet.
        let mut open: Vec<u32> = table::new(0);
        // The heights on `open` at which a component may still turn out to begin.
        let mut boundaries: Vec<i32> = table::new(0);
        // The nodes that are being visited, each with the edges that it has yet to follow.
        let mut path: Vec<(u32, Range<u32>)> = table::new(0);
        let (mut roots, mut ticker) = (0..graph.nodes.len(), Ticker::default());
        loop {
            ticker.tick().await;
            let next = match path.last_mut() {
                Some((_, edges)) => edges.next().map(|edge| graph.target(edge)),
                None => roots.next(),
            };
            if let Some(next) = next {
                match graph.nodes[next].count {
                    _ if graph.marks[next].is_spared => {}
                    DONE => {}
                    0 => {
                        open.push(next as u32);
                        graph.nodes[next].count = open.len() as i32;
                        boundaries.push(open.len() as i32);
                        path.push((next as u32, graph.edges_of(next)));
                    }
                    height => while boundaries.pop_if(|top| *top > height).is_some() {},
                }
                continue;
            }
            let Some((finished, _)) = path.pop() else { break };
            let height = graph.nodes[finished as usize].count;
            if boundaries.pop_if(|top| *top == height).is_some() {
                found.starts.push(found.members.len() as u32);
                for member in open.drain(height as usize - 1..) {
                    graph.nodes[member as usize].count = DONE;
                    found.members.push(member);
                    ticker.tick().await;
                }
            }
        }
        table::free(open).await;
        table::free(boundaries).await;
        table::free(path).await;
        found
    }

    /// The members of each component. One that points to another comes before it.
    pub(super) fn iter(&self) -> impl Iterator<Item = &[u32]> + Send {
        let (mut rest, mut starts) = (&self.members[..], self.starts.iter());
        std::iter::from_fn(move || rest.split_off(*starts.next_back()? as usize..))
    }

    pub(super) async fn free(self) {
        table::free(self.members).await;
        table::free(self.starts).await;
    }
}
