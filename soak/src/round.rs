//! A round: a fixed amount of work by every part at once, each on a new thread, and its audit.

use std::path::PathBuf;
use std::thread::{self, Scope};

use fastrand::Rng;
use mainspring_heap::{Daemon, collect};

use crate::client::Client;
use crate::counts::Count;
use crate::loops::{LongLivedLoop, Senders, ShortLivedLoop};
use crate::producer::Producer;
use crate::reflection::Plugin;
use crate::{faults, heap, ledger, pool};

const PRODUCERS: usize = 3;
const SENDS: usize = 2_000;
const SHORT_LIVED_LOOPS: usize = 3;
/// The inspector pauses after it has failed to accept a client, so most rounds are spared.
const ROUNDS_PER_EXHAUSTION: u64 = 4;
/// A recorder remembers the names of up to 16,384 addresses, which it would take hours to meet. That
/// growth would hide a leak, so the loops get new recorders. The inspector's server stays.
const ROUNDS_PER_RECORDER: u64 = 8;

/// What lasts from round to round, where a leak would pile up.
pub struct Fixture {
    loops: [LongLivedLoop; 2],
    plugin: Plugin,
    client: Client,
    /// What every thread may use before the first round.
    cores: String,
}

impl Fixture {
    pub fn start(socket: PathBuf) -> Self {
        Daemon::global().complete_startup();
        let loops =
            [LongLivedLoop::start("main-loop", true), LongLivedLoop::start("second-loop", false)];
        Self {
            loops,
            plugin: Plugin::new(),
            client: Client::new(socket),
            cores: pool::cores_of_threads().remove(0),
        }
    }

    pub fn run_round(&self, rng: &mut Rng) {
        // Early enough for the shortest run.
        if Count::Rounds.get() % ROUNDS_PER_RECORDER == 3 {
            self.loops.iter().for_each(LongLivedLoop::renew_inspector);
        }
        let targets = self.loops.each_ref().map(|it| it.senders.clone());
        let threads = self.loops.each_ref().map(LongLivedLoop::pthread);
        let graph = heap::ring(8, false);
        thread::scope(|scope| {
            let mut workers = Workers { scope, rng };
            for _ in 0..PRODUCERS {
                workers.add("producer", |rng| produce(rng, &targets, SENDS));
            }
            workers.add("loop-spawner", |rng| {
                (0..SHORT_LIVED_LOOPS).for_each(|_| run_short_lived_loop(rng))
            });
            workers.add("mutator", |rng| heap::mutate(rng, &graph));
            workers.add("mutator", |rng| heap::mutate(rng, &graph));
            workers.add("scenes", heap::work_around_scenes);
            workers.add("pool", pool::exercise);
            workers.add("reflection", |rng| self.plugin.exercise(rng));
            workers.add("client", |rng| self.client.visit(rng));
            workers.add("signals", |rng| faults::send_signals(rng, &threads));
            if Count::Rounds.get().is_multiple_of(ROUNDS_PER_EXHAUSTION) {
                workers.add("descriptors", faults::exhaust_descriptors);
            }
        });
        drop(graph);
        ledger::audit(collect);
        pool::check_cores_are_back(&self.cores);
        Count::Rounds.note();
    }

    pub fn end(self) {
        self.loops.into_iter().for_each(LongLivedLoop::end);
        Daemon::global().stop();
    }
}

/// The threads of a round. Each has its own generator, so that its choices follow from the seed.
struct Workers<'a, 'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    rng: &'a mut Rng,
}

impl<'scope> Workers<'_, 'scope, '_> {
    fn add(&mut self, name: &str, part: impl FnOnce(&mut Rng) + Send + 'scope) {
        let (builder, mut rng) = (thread::Builder::new().name(name.into()), self.rng.fork());
        builder.spawn_scoped(self.scope, move || part(&mut rng)).expect("a thread starts");
    }
}

fn produce(rng: &mut Rng, targets: &[Senders], sends: usize) {
    let producers = targets.iter().map(|to| Producer::new(to.clone(), rng.fork()));
    let mut producers: Vec<_> = producers.collect();
    for _ in 0..sends {
        rng.choice(&mut producers).expect("there is a loop").send_one();
    }
}

/// Ends a loop while another thread sends to it.
fn run_short_lived_loop(rng: &mut Rng) {
    let rng = &mut rng.fork();
    let Some(target) = ShortLivedLoop::start() else { return };
    let targets = [target.senders.clone()];
    thread::scope(|scope| {
        Workers { scope, rng }.add("producer", |rng| produce(rng, &targets, 300));
        let sends = rng.usize(..200);
        produce(rng, &targets, sends);
        target.end(rng);
    });
    produce(rng, &targets, 10);
}
