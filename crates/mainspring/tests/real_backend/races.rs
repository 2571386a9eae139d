//! Real threads against the loop. Each assertion holds however the race goes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;

use mainspring::{Handler, LoopThread, RunLoop, Signal, When};

use crate::support::*;

/// Counts what becomes of messages.
#[derive(Default)]
struct Tally {
    ran: AtomicUsize,
    dropped: AtomicUsize,
}

impl Tally {
    fn get(&self) -> (usize, usize) {
        (self.ran.load(Ordering::SeqCst), self.dropped.load(Ordering::SeqCst))
    }
}

struct Counted(Arc<Tally>);

impl Counted {
    fn run(self) {
        self.0.ran.fetch_add(1, Ordering::SeqCst);
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dropped.fetch_add(1, Ordering::SeqCst);
    }
}

#[test]
fn each_threads_messages_arrive_once_and_in_order() -> TestResult {
    const THREADS: usize = 4;
    const EACH: u32 = 20_000;
    fn receive(next: &mut [u32; THREADS], (thread, number): (usize, u32)) {
        assert_eq!(next[thread], number, "from thread {thread}");
        next[thread] += 1;
    }
    let main = real();
    let handler = main.handler(|next, _, message| receive(next, message));
    let (sender, poster) = (&handler.sender(), &main.poster());
    let send_all = move |thread| {
        for number in 0..EACH {
            match number % 3 {
                0 => sender.send((thread, number)).unwrap(),
                1 => sender.send_when(When::NOW.asynchronous(), (thread, number)).unwrap(),
                _ => poster.post(move |next, _| receive(next, (thread, number))).unwrap(),
            };
        }
    };

    let mut next = [0; THREADS];
    run_and_meanwhile(&main, &mut next, || {
        thread::scope(|scope| (0..THREADS).for_each(|it| _ = scope.spawn(move || send_all(it))));
        poster.handle().quit_safely();
    })?;
    assert_eq!(next, [EACH; THREADS]);
    Ok(())
}

#[test]
fn a_throttle_lets_one_message_through_however_its_delivery_meets_the_next_send() -> TestResult {
    const ROUNDS: usize = 300;
    let (main, handled) = (real(), Arc::new(AtomicUsize::new(0)));
    let senders = [(); ROUNDS].map(|()| {
        let handled = handled.clone();
        main.handler(move |(), _, ()| _ = handled.fetch_add(1, Ordering::SeqCst)).detach()
    });
    run_and_meanwhile(&main, &mut (), || {
        for (round, sender) in senders.iter().enumerate() {
            while handled.load(Ordering::SeqCst) <= round {
                sender.send_throttled(std::time::Duration::from_secs(3600), ()).unwrap();
            }
        }
        senders[0].handle().quit_safely();
    })?;
    assert_eq!(handled.load(Ordering::SeqCst), ROUNDS);
    Ok(())
}

#[test]
fn messages_of_threads_that_take_turns_arrive_in_turn() -> TestResult {
    let main = real::<Vec<u32>>();
    let sender = main.handler(|seen, _, number| seen.push(number)).detach();
    let next = Mutex::new(0..10_000);
    let send_next = || {
        let mut turn = next.lock().unwrap();
        turn.next().map(|number| sender.send(number).unwrap())
    };
    let send_in_turn = || while send_next().is_some() {};

    let mut seen = Vec::new();
    run_and_meanwhile(&main, &mut seen, || {
        thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(send_in_turn)));
        sender.handle().quit_safely();
    })?;
    assert!(seen.into_iter().eq(0..10_000));
    Ok(())
}

#[test]
fn a_message_whose_cancel_races_its_dispatch_runs_or_is_dropped_exactly_once() -> TestResult {
    let (thread, sender) = LoopThread::spawn("racing", |main| {
        Ok(((), main.handler(|_, _, message: Counted| message.run()).detach()))
    })?;
    let mut fates = Vec::new();
    for round in 0..10_000 {
        let tally = Arc::<Tally>::default();
        let ticket = sender.send(Counted(tally.clone()))?;
        // Head starts of many lengths let either side win.
        (0..round % 200).for_each(|_| std::hint::spin_loop());
        fates.push((tally, sender.cancel(ticket)));
    }
    drop(thread);

    for (tally, was_cancelled) in fates {
        assert_eq!(tally.get(), (usize::from(!was_cancelled), 1));
    }
    Ok(())
}

#[test]
fn of_two_threads_that_cancel_a_message_exactly_one_succeeds() -> TestResult {
    let main = real::<()>();
    let handle = main.handle();
    let tickets: Vec<_> = (0..10_000).map(|_| main.post_after(HOUR, |_, _| {}).unwrap()).collect();
    let start = Barrier::new(2);
    let cancel_all = || {
        start.wait();
        tickets.iter().map(|&ticket| handle.cancel(ticket)).collect::<Vec<_>>()
    };

    let (there, here) = thread::scope(|scope| {
        let (other, here) = (scope.spawn(cancel_all), cancel_all());
        (other.join().unwrap(), here)
    });
    assert!(here.iter().zip(there).all(|(&here, there)| here != there));
    Ok(())
}

/// Calls `end` while two threads send, and checks that every value is dropped exactly once.
/// Returns how many sends were accepted, and how many ran.
fn race_sends_with(end: impl FnOnce(RunLoop<()>, Handler<Counted>)) -> (usize, usize) {
    let main = real::<()>();
    let handler = main.handler(|_, _, message: Counted| message.run());
    let (sender, tally) = (handler.sender(), Arc::<Tally>::default());
    let start = Barrier::new(3);
    let send_all = || {
        start.wait();
        let sends = (0..5000).map(|_| sender.send(Counted(tally.clone())));
        sends.filter(Result::is_ok).count()
    };

    let accepted = thread::scope(|scope| {
        let threads = [scope.spawn(send_all), scope.spawn(send_all)];
        start.wait();
        wait_until(|| handler.has(|_| true));
        end(main, handler);
        threads.map(|thread| thread.join().unwrap()).iter().sum()
    });
    let (ran, dropped) = tally.get();
    assert_eq!(dropped, 10_000);
    (accepted, ran)
}

#[test]
fn every_send_that_is_accepted_in_a_race_with_quit_safely_runs() {
    for _ in 0..20 {
        let (accepted, ran) = race_sends_with(|main, _handler| {
            main.quit_safely();
            main.run(&mut ()).unwrap();
        });
        assert_eq!(accepted, ran);
    }
}

#[test]
fn every_send_that_races_with_an_ending_is_dropped_once_and_never_runs() {
    let endings: [fn(RunLoop<()>, Handler<Counted>); 3] = [
        |main, _handler| {
            main.quit();
            main.run(&mut ()).unwrap();
        },
        |main, handler| {
            drop(handler);
            main.run_in(&mut (), DEFAULT).unwrap();
        },
        |main, _handler| drop(main),
    ];
    for end in endings.repeat(10) {
        let (_, ran) = race_sends_with(end);
        assert_eq!(ran, 0);
    }
}

#[test]
fn send_latest_from_another_thread_never_goes_backwards_and_ends_on_the_last() -> TestResult {
    let main = real::<Vec<u32>>();
    let sender = main.handler(|seen, _, number| seen.push(number)).detach();

    let mut seen = Vec::new();
    run_and_meanwhile(&main, &mut seen, || {
        for number in 1..=10_000 {
            sender.send_latest(When::NOW, number).unwrap();
        }
        sender.handle().quit_safely();
    })?;
    assert!(seen.is_sorted_by(|earlier, later| earlier < later));
    assert_eq!(seen.last(), Some(&10_000));
    Ok(())
}

#[test]
fn loops_that_race_for_a_shared_signal_serve_each_raise_once() -> TestResult {
    let (signal, (report, served)) = (Signal::new(), mpsc::channel());
    let loops = [(); 3].map(|()| {
        let (signal, report) = (signal.clone(), report.clone());
        LoopThread::spawn("racing", move |main| {
            main.source(&signal, move |_, _, _| _ = report.send(())).detach();
            Ok(((), ()))
        })
        .unwrap()
    });

    for _ in 0..500 {
        signal.raise();
        served.recv_timeout(PATIENCE).unwrap();
    }
    drop(loops);
    assert_eq!(served.try_iter().count(), 0);
    Ok(())
}
