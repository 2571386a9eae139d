//! The global daemon in a process whose allocator is wrapped. Its tests share that, so take turns.

#![cfg(not(any(mainspring_loom, mainspring_shuttle)))]

use std::alloc::System;
use std::hint::black_box;
use std::sync::{Mutex, MutexGuard, mpsc};
use std::time::Duration;

use mainspring_heap::{Daemon, Gc, GcCell, PacedAllocator, Trace, collect, drop_later};

#[global_allocator]
static ALLOCATOR: PacedAllocator = PacedAllocator::new(System);

const MB: usize = 1 << 20;

fn take_turn() -> (MutexGuard<'static, ()>, &'static Daemon) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    collect();
    (turn, Daemon::global())
}

#[test]
fn a_value_of_any_type_is_paced_and_other_threads_frees_are_not() {
    struct Opaque(#[expect(dead_code)] Vec<String>);
    let (_turn, daemon) = take_turn();
    let (make, before) = (|| Opaque(vec!["text".into(); 20_000]), daemon.stats().pauses());
    drop(black_box(make()));
    assert_eq!(daemon.stats().pauses(), before);
    drop_later(make());
    daemon.catch_up();
    assert!((10..=11).contains(&(daemon.stats().pauses() - before)));
}

#[test]
fn every_way_to_allocate_is_counted() {
    let (_turn, daemon) = take_turn();
    let before = daemon.stats().bytes();
    let megabytes = || (daemon.stats().bytes() + MB / 2 - before) / MB;
    let mut blocks = black_box([vec![0_u8; 2 * MB], Vec::with_capacity(MB)]);
    assert_eq!(megabytes(), 3);
    blocks[1].reserve_exact(4 * MB);
    assert_eq!(megabytes(), 6);
    drop(blocks);
    assert_eq!(megabytes(), 0);
}

#[test]
fn what_a_small_object_owns_brings_on_its_collection() {
    #[derive(Trace)]
    struct Image(Vec<u8>, GcCell<Option<Gc<Image>>>, #[trace(skip)] mpsc::Sender<()>);

    let (_turn, daemon) = take_turn();
    let (alive, death) = mpsc::channel();
    let image = Gc::new(Image(vec![1], GcCell::default(), alive));
    *image.1.write() = Some(image.clone());
    assert!(image.2.send(()).is_ok() && death.recv().is_ok());
    drop(image);
    let _next = Gc::new(vec![0_u8; daemon.stats().threshold()]);
    assert!(death.recv().is_err());
}

#[test]
fn past_the_limit_an_allocation_neither_sleeps_nor_runs_a_destructor() {
    let (_turn, daemon) = take_turn();
    let ((release, released), (begin, begun)) = (mpsc::channel::<()>(), mpsc::channel());
    let occupy = move || _ = begin.send(()).map(|()| released.recv());
    let _busy = daemon.schedule("occupy", Duration::ZERO, occupy);
    begun.recv().unwrap();
    let (alive, death) = mpsc::channel::<()>();
    drop_later(alive);
    daemon.set_memory_limit(Some(daemon.stats().bytes() + 4 * MB));

    let before = daemon.stats().slowdowns();
    let _kept = black_box((0..100).map(|_| Gc::new(vec![0_u8; MB])).collect::<Vec<_>>());
    assert_eq!(daemon.stats().slowdowns(), before);
    assert_eq!(death.try_recv(), Err(mpsc::TryRecvError::Empty));
    daemon.set_memory_limit(None);
    drop(release);
}
