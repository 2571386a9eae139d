//! Rule 9 as a property: seeded programs flood every kind of work at once, and each frame, key, stop
//! and budget must be served on time, with nothing lost, reordered or wrongly delivered.
//!
//! `MAINSPRING_FLOODS` says how many programs are tried.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use mainspring::{Hz, RunLoop, Signal, SimClock, When, task};

use crate::support::*;

type Loop = RunLoop<()>;
type Flood = fn(&Rc<World>, &Loop, usize);

const FLOODS: [Flood; 13] = [
    descriptors,
    timers,
    blocks,
    remote_blocks,
    sources,
    idle_handlers,
    |world, main, count| messages(world, main, count, When::NOW),
    |world, main, count| messages(world, main, count, When::NOW.urgent()),
    tasks,
    sleepers,
    removals,
    dropped_handler,
    remote_cancels,
];

struct World {
    clock: SimClock<()>,
    rng: RefCell<Rng>,
    longest_callback: u64,
    /// When each callback of a flood began and ended.
    callbacks: RefCell<Vec<(Instant, Instant)>>,
    /// What was owed the thread, from when, and when it got it.
    waits: RefCell<Vec<(&'static str, Instant, Instant)>>,
    /// For each flood, how many pieces it has and how many of them have run.
    floods: RefCell<BTreeMap<usize, (usize, usize)>>,
}

thread_local! {
    /// For predicates and destructors, which have to be `Send`.
    static WORLD: RefCell<Option<Rc<World>>> = const { RefCell::new(None) };
}

fn world() -> Rc<World> {
    WORLD.with_borrow(|world| world.clone().expect("this is the loop's thread"))
}

impl World {
    fn random(&self, below: u64) -> u64 {
        self.rng.borrow_mut().u64(..below)
    }

    fn work(&self) {
        let start = self.clock.now();
        self.clock.advance(Duration::from_micros(1 + self.random(self.longest_callback)));
        self.callbacks.borrow_mut().push((start, self.clock.now()));
    }

    fn new_flood(&self, count: usize) -> usize {
        let id = self.floods.borrow().len();
        self.floods.borrow_mut().insert(id, (count, 0));
        id
    }

    /// Runs a piece of a flood. If it has an index, that must be the next.
    fn piece(&self, flood: usize, index: Option<usize>) {
        let done = self.floods.borrow()[&flood].1;
        assert_eq!(index.unwrap_or(done), done, "a flood is out of order");
        self.floods.borrow_mut().entry(flood).and_modify(|(_, done)| *done += 1);
        self.work();
    }

    fn is_done(&self) -> bool {
        self.floods.borrow().values().all(|(count, done)| count == done)
    }

    fn served(&self, what: &'static str, since: Instant) {
        self.waits.borrow_mut().push((what, since, self.clock.now()));
    }

    /// How long floods had the thread in a span, leaving out the longest callback.
    fn excess(&self, from: Instant, to: Instant) -> Duration {
        let callbacks = self.callbacks.borrow();
        let later = &callbacks[callbacks.partition_point(|&(_, end)| end <= from)..];
        let spans =
            || later.iter().take_while(|it| it.0 < to).map(|it| it.1.min(to) - it.0.max(from));
        spans().sum::<Duration>() - spans().max().unwrap_or_default()
    }
}

/// A message whose drop is a piece of a flood.
struct Costly(usize);

impl Drop for Costly {
    fn drop(&mut self) {
        world().piece(self.0, None);
    }
}

fn descriptors(world: &Rc<World>, main: &Loop, count: usize) {
    let flood = world.new_flood(count);
    for _ in 0..4 {
        let (world, (socket, _)) = (world.clone(), socket_pair("x"));
        let input = main.readable(socket, move |(), _, ready| {
            if world.floods.borrow()[&flood].1 < count {
                world.piece(flood, None);
            } else {
                ready.descriptor().cancel();
            }
        });
        input.unwrap().detach();
    }
}

fn timers(world: &Rc<World>, main: &Loop, count: usize) {
    let flood = world.new_flood(count);
    for index in 0..count {
        let world = world.clone();
        main.timer(ms(1), move |(), _, _| world.piece(flood, Some(index))).detach();
    }
}

fn blocks(world: &Rc<World>, main: &Loop, count: usize) {
    let flood = world.new_flood(count);
    for index in 0..count {
        let world = world.clone();
        main.perform(DEFAULT, move |(), _| world.piece(flood, Some(index))).unwrap();
    }
}

fn remote_blocks(this: &Rc<World>, main: &Loop, count: usize) {
    let flood = this.new_flood(count);
    for index in 0..count {
        main.poster().perform(DEFAULT, move |(), _| world().piece(flood, Some(index))).unwrap();
    }
}

fn sources(world: &Rc<World>, main: &Loop, count: usize) {
    let flood = world.new_flood(count);
    for _ in 0..count {
        let (world, signal) = (world.clone(), Signal::new());
        main.source(&signal, move |(), _, _| world.piece(flood, None)).detach();
        signal.raise();
    }
}

fn idle_handlers(world: &Rc<World>, main: &Loop, count: usize) {
    let flood = world.new_flood(count);
    for index in 0..count {
        let world = world.clone();
        let idle = main.idle_handler(move |(), _, idle| {
            idle.cancel();
            world.piece(flood, Some(index));
        });
        idle.detach();
    }
    main.post(|(), _| {}).unwrap();
}

fn messages(this: &Rc<World>, main: &Loop, count: usize, when: When) {
    let flood = this.new_flood(count);
    let sender = main.handler(move |(), _, index| world().piece(flood, Some(index))).detach();
    (0..count).for_each(|index| _ = sender.send_when(when, index).unwrap());
}

fn tasks(world: &Rc<World>, main: &Loop, count: usize) {
    let (world, flood) = (world.clone(), world.new_flood(count));
    let task = main.spawn(async move {
        for _ in 0..count {
            world.piece(flood, None);
            task::yield_now().await;
        }
    });
    task.detach();
}

fn sleepers(world: &Rc<World>, main: &Loop, count: usize) {
    let flood = world.new_flood(count);
    for _ in 0..count {
        let (world, sleep) = (world.clone(), task::sleep(ms(2)));
        let task = main.spawn(async move {
            sleep.await;
            world.piece(flood, None);
        });
        task.detach();
    }
}

/// Slow predicates remove the odd messages, while the even ones are being delivered.
fn removals(this: &Rc<World>, main: &Loop, count: usize) {
    let flood = this.new_flood(count / 2);
    let handler = main.handler(move |(), _, number: usize| {
        assert!(number.is_multiple_of(2), "a removed message was delivered");
        world().piece(flood, Some(number / 2));
    });
    (0..count / 2 * 2).for_each(|number| _ = handler.send(number).unwrap());
    for remainder in [1, 3] {
        handler.remove_later(move |number| {
            world().work();
            number % 4 == remainder
        });
    }
    handler.detach();
}

fn dropped_handler(world: &Rc<World>, main: &Loop, count: usize) {
    let flood = world.new_flood(count);
    let handler = main.handler(|(), _, _: Costly| panic!("its handler was dropped"));
    (0..count).for_each(|_| _ = handler.send_after(HOUR, Costly(flood)).unwrap());
    let world = world.clone();
    // What it drops at once is part of the callback that drops it.
    let drop_handler = move |_: &mut (), _: &Loop| {
        let (start, before) = (world.clock.now(), world.callbacks.borrow().len());
        drop(handler);
        let mut callbacks = world.callbacks.borrow_mut();
        assert!(callbacks.drain(before..).all(|(began, _)| began - start <= ms(1)));
        callbacks.push((start, world.clock.now()));
    };
    main.post(drop_handler).unwrap();
}

fn remote_cancels(world: &Rc<World>, main: &Loop, count: usize) {
    let flood = world.new_flood(count);
    let sender = main.handler(|(), _, _: Costly| panic!("it was cancelled")).detach();
    let send_and_cancel =
        move |_| assert!(sender.cancel(sender.send_after(HOUR, Costly(flood)).unwrap()));
    std::thread::spawn(move || (0..count).for_each(send_and_cancel)).join().unwrap();
}

/// A descriptor that gets a key every few milliseconds, whenever the last has been read.
fn keyboard(world: &Rc<World>, main: &Loop, name: &'static str) -> mainspring::Descriptor {
    let ((socket, peer), typed_at) = (socket_pair(""), Rc::new(Cell::new(world.clock.now())));
    let (world, peer) = (world.clone(), Rc::new(peer));
    let type_later = {
        let (world, typed_at) = (world.clone(), typed_at.clone());
        move || {
            let peer = peer.clone();
            typed_at.set(world.clock.now() + Duration::from_micros(1 + world.random(5000)));
            world.clock.at(typed_at.get(), move |_| write_bytes(&peer, "k"));
        }
    };
    type_later();
    let input = main.readable(socket, move |(), _, ready| {
        read_byte(ready.io());
        world.served(name, typed_at.get());
        type_later();
    });
    input.unwrap()
}

fn check(seed: u64) {
    let (main, clock) = Loop::simulated().unwrap();
    let mut rng = Rng::with_seed(seed);
    let longest_callback = rng.choice([20, 300, 3000]).unwrap();
    let (callbacks, waits, floods) = Default::default();
    let world = World { clock, rng: rng.fork().into(), longest_callback, callbacks, waits, floods };
    let world = Rc::new(world);
    WORLD.set(Some(world.clone()));

    let frames = main.frames(Hz(rng.u32(30..240)), |(), _, frame| {
        self::world().served("a frame", frame.target());
        frame.frames().request();
    });
    let frames = frames.unwrap();
    frames.request();
    let _urgent = keyboard(&world, &main, "an urgent key").urgent();
    // An ordinary descriptor is owed nothing in a flood of its own kind.
    let has_descriptor_flood = rng.bool();
    let _ordinary = (!has_descriptor_flood).then(|| keyboard(&world, &main, "a key"));

    let start = main.now();
    let floods = &FLOODS[usize::from(!has_descriptor_flood)..];
    for &flood in floods {
        let count = rng.usize(40..400);
        world.clock.at(start + Duration::from_micros(rng.u64(..20_000)), move |main| {
            flood(&self::world(), main, count);
        });
    }

    let by_turns = rng.bool();
    while world.floods.borrow().len() < floods.len()
        || !world.is_done()
        || main.now() < start + ms(40)
    {
        assert!(main.now() - start < Duration::from_secs(60), "seed {seed} starves a flood");
        let span = Duration::from_micros(rng.u64(..8000) * rng.u64(..2));
        let end = main.now() + span;
        if by_turns {
            _ = main.turn(&mut (), span).unwrap();
            world.served("the end of a budget", end);
            world.clock.advance(Duration::from_micros(10));
        } else {
            world.clock.at(end, |main| main.stop());
            main.run(&mut ()).unwrap();
            world.served("a stop", end);
        }
    }

    let waits = world.waits.take();
    assert!(waits.iter().any(|wait| wait.0 == "a frame"));
    for (what, from, to) in waits {
        let excess = world.excess(from, to);
        assert!(
            excess <= ms(1),
            "seed {seed}: {what} waited {excess:?} and a callback, at {:?}",
            from - start
        );
    }
    drop(main);
    WORLD.take();
}

#[test]
fn nothing_but_one_long_callback_delays_frames_input_stops_or_budgets() {
    let seeds = std::env::var("MAINSPRING_FLOODS").map_or(48, |count| count.parse().unwrap());
    (0..seeds).for_each(check);
}
