//! What a pointer costs: binary trees, and a clone with its drop.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use mainspring_heap::Daemon;

use crate::figures::{Figure, Figures};

/// That of the tree that lives throughout, and of the deepest that are thrown away.
const MAX_DEPTH: u32 = 16;
const CLONES: u32 = 10_000_000;

fn nodes_in(depth: u32) -> u64 {
    (2 << depth) - 1
}

fn time_each(count: u64, start: Instant) -> Figures {
    vec![(Figure::Time, start.elapsed().as_nanos() as f64 / count as f64)]
}

/// Times `make_and_count` for about two million nodes at each depth, and then `free_the_rest`.
fn churn(
    mut make_and_count: impl FnMut(u32) -> u64,
    free_the_rest: impl FnOnce(),
) -> Result<Figures> {
    let (start, mut nodes) = (Instant::now(), 0);
    for depth in (4..=MAX_DEPTH).step_by(4) {
        for _ in 0..1 << (MAX_DEPTH - depth + 4) {
            ensure!(make_and_count(depth) == nodes_in(depth), "a tree lost nodes");
            nodes += nodes_in(depth);
        }
    }
    free_the_rest();
    Ok(time_each(nodes, start))
}

/// The workload for a `Node` that holds two of `$pointer` or none.
macro_rules! counted_trees {
    ($pointer:ident, $free_the_rest:expr) => {{
        fn make(depth: u32) -> $pointer<Node> {
            $pointer::new(Node((depth > 0).then(|| (make(depth - 1), make(depth - 1)))))
        }

        fn count(node: &Node) -> u64 {
            node.0.as_ref().map_or(1, |(left, right)| 1 + count(left) + count(right))
        }

        let _long_lived = black_box(make(MAX_DEPTH));
        churn(|depth| count(black_box(&make(depth)).as_ref()), $free_the_rest)
    }};
}

pub fn trees_ours() -> Result<Figures> {
    use mainspring_heap::{Gc, Trace, collect};
    #[derive(Trace)]
    struct Node(Option<(Gc<Node>, Gc<Node>)>);

    let figures = counted_trees!(Gc, collect);
    let left = Daemon::global().stats().live_bytes() as u64;
    ensure!(left < 64 * nodes_in(MAX_DEPTH), "{left} bytes were not freed in time");
    figures
}

pub fn trees_dumpster() -> Result<Figures> {
    use dumpster::{Trace, sync::Gc, sync::collect};
    #[derive(Trace)]
    struct Node(Option<(Gc<Node>, Gc<Node>)>);

    counted_trees!(Gc, collect)
}

pub fn trees_arc() -> Result<Figures> {
    struct Node(Option<(Arc<Node>, Arc<Node>)>);

    counted_trees!(Arc, || ())
}

pub fn trees_arena() -> Result<Figures> {
    use gc_arena::{Arena, Collect, Gc, Mutation, Rootable};

    #[derive(Collect)]
    #[collect(no_drop)]
    struct Node<'gc>(Option<(Gc<'gc, Node<'gc>>, Gc<'gc, Node<'gc>>)>);

    fn make<'gc>(mc: &Mutation<'gc>, depth: u32) -> Gc<'gc, Node<'gc>> {
        Gc::new(mc, Node((depth > 0).then(|| (make(mc, depth - 1), make(mc, depth - 1)))))
    }

    fn count(node: &Node<'_>) -> u64 {
        node.0.map_or(1, |(left, right)| 1 + count(&left) + count(&right))
    }

    let arena = Arena::<Rootable![Gc<'_, Node<'_>>]>::new(|mc| make(mc, MAX_DEPTH));
    let arena = std::cell::RefCell::new(arena);
    let make_and_count = |depth| {
        let nodes = arena.borrow().mutate(|mc, _| count(black_box(make(mc, depth)).as_ref()));
        arena.borrow_mut().collect_debt();
        nodes
    };
    churn(make_and_count, || arena.borrow_mut().finish_cycle())
}

fn clone_and_drop(pointer: &impl Clone) -> Figures {
    let start = Instant::now();
    for _ in 0..CLONES {
        drop(black_box(pointer.clone()));
    }
    time_each(CLONES.into(), start)
}

pub fn clone_ours() -> Result<Figures> {
    use mainspring_heap::Gc;
    // A value that could be part of a cycle, so that its drops are of interest to the collector.
    let pointer = Gc::new(Some(Gc::new(1_u64)));
    let figures = clone_and_drop(&pointer);
    ensure!(Gc::strong_count(&pointer) == 1, "a count was lost");
    Ok(figures)
}

pub fn clone_arc() -> Result<Figures> {
    Ok(clone_and_drop(&Arc::new(Some(Arc::new(1_u64)))))
}
