//! Once it is warm, the loop allocates nothing for a message of up to 40 bytes.

use std::num::NonZeroUsize;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use mainspring::{Activity, Hz, RunLoop, Signal, When};

use crate::counter::{Meter, measure};
use crate::support::*;

/// The largest message that is stored in place.
type Payload = [u64; 5];

const PAYLOAD: Payload = [0, 0, 0, 0, 1];
const ROUNDS: u64 = 20;
const BATCH: u64 = 1000;

/// Plays as many rounds to warm up as it then counts the allocations of.
fn allocations_when_warm(mut round: impl FnMut()) -> usize {
    let mut play = || (0..ROUNDS).for_each(|_| round());
    play();
    measure(play).allocations
}

/// Counts allocations for batches of `send`, each of which must add one to the state.
fn allocations_of(main: &RunLoop<u64>, send: impl Fn(Payload)) -> usize {
    // Pools grow to their peak, which for random dates differs a little from batch to batch.
    (0..2 * BATCH).for_each(|_| send(PAYLOAD));
    main.run_in(&mut 0, DEFAULT).unwrap();

    let mut sum = 0;
    let allocations = allocations_when_warm(|| {
        (0..BATCH).for_each(|_| send(PAYLOAD));
        main.run_in(&mut sum, DEFAULT).unwrap();
    });
    assert_eq!(sum, 2 * ROUNDS * BATCH);
    allocations
}

fn add(sum: &mut u64, _: &RunLoop<u64>, payload: Payload) {
    *sum += payload[4];
}

fn adding(payload: Payload) -> impl FnOnce(&mut u64, &RunLoop<u64>) + Send {
    move |sum, main| add(sum, main, payload)
}

#[test]
fn a_recorder_allocates_nothing() {
    // On the real clock a busy machine can cause a stall, whose records are then copied.
    let (main, _) = RunLoop::simulated().unwrap();
    let (_recorder, poster) = (main.record(100).unwrap(), main.poster());
    assert_eq!(allocations_of(&main, |it| _ = main.post(adding(it))), 0);
    assert_eq!(allocations_of(&main, |it| _ = poster.post(adding(it))), 0);
}

#[test]
fn a_local_post_allocates_nothing() {
    let main = real();
    assert_eq!(size_of_val(&adding(PAYLOAD)), 40);
    for when in [When::NOW, When::FRONT, When::NOW.asynchronous()] {
        assert_eq!(allocations_of(&main, |it| _ = main.post_when(when, adding(it))), 0, "{when:?}");
    }
}

#[test]
fn a_message_to_a_handler_allocates_nothing() {
    let main = real();
    let handler = main.handler(add);
    assert_eq!(allocations_of(&main, |payload| _ = handler.send(payload)), 0);
}

#[test]
fn a_capacity_and_an_interceptor_allocate_nothing() {
    let main = real();
    let builder = main.handler_builder().capacity(NonZeroUsize::MAX);
    let handler = builder.interceptor(|_, _, payload| Some(payload)).build(add);
    assert_eq!(allocations_of(&main, |payload| _ = handler.send_blocking(When::NOW, payload)), 0);
}

#[test]
fn a_larger_message_allocates_once() {
    let main = real();
    let handler = main.handler(|sum, main, (payload, _): (Payload, u8)| add(sum, main, payload));
    let allocations = allocations_of(&main, |payload| _ = handler.send((payload, 0)));
    assert_eq!(allocations as u64, ROUNDS * BATCH);
}

#[test]
fn a_delayed_message_allocates_nothing() -> TestResult {
    let (main, _) = RunLoop::simulated()?;
    let handler = main.handler(add);
    let delay = || Duration::from_micros(fastrand::u64(1..1000));
    fastrand::seed(1);
    assert_eq!(allocations_of(&main, |it| _ = main.post_after(delay(), adding(it))), 0);
    assert_eq!(allocations_of(&main, |it| _ = handler.send_after(delay(), it)), 0);
    Ok(())
}

#[test]
fn cancelling_and_replacing_allocate_nothing() {
    let main = real();
    let handler = main.handler(add);
    let allocations = allocations_when_warm(|| {
        for _ in 0..BATCH {
            assert!(main.cancel(main.post_after(HOUR, adding(PAYLOAD)).unwrap()));
            handler.send_latest(When::after(HOUR), PAYLOAD).unwrap();
        }
    });
    assert_eq!(allocations, 0);
}

#[test]
fn batches_from_another_thread_allocate_nothing_on_either() {
    // On the real clock the dates, and with them the pools' peaks, would differ between rounds.
    let (main, _) = RunLoop::simulated().unwrap();
    let (sender, poster) = (main.handler(add).detach(), main.poster());
    // The two take turns, so that the queue is equally long in every round.
    let turn = Barrier::new(2);

    let mut sum = 0;
    thread::scope(|scope| {
        let other = scope.spawn(|| {
            allocations_when_warm(|| {
                for _ in 0..BATCH {
                    sender.send(PAYLOAD).unwrap();
                    sender.send_after(ms(1), PAYLOAD).unwrap();
                    poster.post(adding(PAYLOAD)).unwrap();
                }
                turn.wait();
                turn.wait();
            })
        });
        let here = allocations_when_warm(|| {
            turn.wait();
            main.run_in(&mut sum, DEFAULT).unwrap();
            turn.wait();
        });
        assert_eq!((here, other.join().unwrap()), (0, 0));
    });
    assert_eq!(sum, 2 * ROUNDS * BATCH * 3);
}

#[test]
fn waking_a_sleeping_loop_allocates_nothing_on_either_thread() -> TestResult {
    const WAKES: u64 = 25;
    static SERVED: AtomicU64 = AtomicU64::new(0);
    let main = real::<Option<Meter>>();
    let handler = main.handler(|meter, main, _: Payload| {
        let served = SERVED.fetch_add(1, Ordering::SeqCst) + 1;
        if served == ROUNDS * WAKES {
            *meter = Some(Meter::start());
        } else if served == 2 * ROUNDS * WAKES {
            main.stop();
        }
    });
    let sender = handler.sender();
    let wake = || {
        let served = SERVED.load(Ordering::SeqCst);
        wait_until(|| sender.handle().is_waiting());
        sender.send(PAYLOAD).unwrap();
        wait_until(|| SERVED.load(Ordering::SeqCst) > served);
    };

    thread::scope(|scope| {
        let other = scope.spawn(|| allocations_when_warm(|| (0..WAKES).for_each(|_| wake())));
        let mut meter = None;
        main.run(&mut meter)?;
        assert_eq!((meter.unwrap().read().allocations, other.join().unwrap()), (0, 0));
        Ok(())
    })
}

#[test]
fn passes_that_serve_every_kind_of_item_allocate_nothing() -> TestResult {
    let (main, _) = RunLoop::<u64>::simulated()?;
    let (signal, (socket, peer)) = (Signal::new(), socket_pair(""));
    let _observer = main.observer(Activity::ALL, |_, _, _| {});
    let _idle = main.idle_handler(|_, _, _| {});
    let _source = main.source(&signal, |_, main, _| _ = main.post(adding(PAYLOAD)));
    let frames = main.frames(Hz(1000), move |_, _, _| signal.raise())?;
    let _input = main.readable(socket, move |_, _, ready| {
        read_byte(ready.io());
        frames.request();
    })?;
    let _timer = main.repeating_timer(ms(2), move |_, _, _| write_bytes(&peer, "x"))?;

    let mut sum = 0;
    assert_eq!(allocations_when_warm(|| _ = main.run_in(&mut sum, within(DEFAULT, 100))), 0);
    assert!(sum > ROUNDS);
    Ok(())
}
