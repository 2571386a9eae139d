//! Work for the heap daemon: cycles, values to drop, and a graph that changes under its eyes.

use std::iter;
use std::time::Duration;

use fastrand::Rng;
use mainspring::Stage;
use mainspring_heap::{Daemon, Gc, GcCell, Trace, collect, drain_later, drop_later};

use crate::counts::Count;
use crate::faults::inject_panic;
use crate::ledger::Token;

struct Value {
    token: Token,
    panics: bool,
}

impl Value {
    fn new(panics: bool) -> Self {
        Self { token: Token::issue(), panics }
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        Count::Values.note();
        if self.panics {
            inject_panic();
        }
    }
}

#[derive(Trace)]
pub struct Node {
    #[trace(skip)]
    value: Value,
    edges: GcCell<Vec<Gc<Node>>>,
}

/// A cycle. Only a collection destroys one, and that catches its destructor's panic.
pub fn ring(length: usize, panics: bool) -> Gc<Node> {
    let node =
        |panics, edges| Gc::new(Node { value: Value::new(panics), edges: GcCell::new(edges) });
    let first = node(panics, Vec::new());
    let last = (1..length).fold(first.clone(), |next, _| node(false, vec![next]));
    first.edges.write().push(last);
    if length.is_multiple_of(2) {
        Gc::add_finalizer(&first, |first| {
            first.edges.read().iter().for_each(|next| next.value.token.check_alive());
        });
    }
    first
}

pub fn make_garbage(rng: &mut Rng) {
    let (length, panics) = (rng.usize(1..8), rng.u8(..16) == 0);
    match rng.u8(..4) {
        0 => drop_later((Value::new(panics), vec![0_u8; 1 << 14])),
        1 => drain_later(iter::repeat_with(|| Value::new(panics)).take(length).collect::<Vec<_>>()),
        2 => {
            let token = Token::issue();
            token.receipt().owe();
            let task = Daemon::global().schedule("soak", Duration::ZERO, move || token.run());
            task.expect("the daemon runs").detach();
        }
        _ => drop(ring(length, panics)),
    }
}

/// Wanders from `root` and rewires what it passes, while other threads do the same.
pub fn mutate(rng: &mut Rng, root: &Gc<Node>) {
    let mut here = root.clone();
    for _ in 0..200 {
        here.value.token.check_alive();
        let next = rng.choice(here.edges.read().iter()).expect("no node loses every edge").clone();
        match rng.u8(..100) {
            0 => collect(),
            1..20 => here.edges.write().push(ring(rng.usize(1..4), false)),
            20..30 => here.edges.write().push(root.clone()),
            30..40 => drop(here.edges.replace(vec![next.clone()])),
            _ => {}
        }
        here = Gc::downgrade(&next).upgrade().expect("an object that is held lives");
    }
}

/// Makes garbage in scenes, and waits at the gate between them.
pub fn work_around_scenes(rng: &mut Rng) {
    let stage = Stage::real();
    for _ in 0..4 {
        let scene = stage.scene("scroll", Duration::from_micros(rng.u64(..2_000)));
        Count::Scenes.note();
        make_garbage(rng);
        scene.renew();
        stage.gate("indexing").wait(Duration::from_millis(1));
    }
}
