//! What holds on the real pool and on the simulated one alike.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;

use mainspring::pool::{self, Offload, Streamed};
use mainspring::record::{Kind, OffloadState};
use mainspring::{Error, Refusal, RunLoop};

use crate::support::{DEFAULT, HOUR, PATIENCE, blow_up, ms, on_drop, real, within};

fn on_both<S: 'static>(test: impl Fn(RunLoop<S>)) {
    test(real());
    test(RunLoop::simulated().unwrap().0);
}

/// Runs the loop in short stretches, since the condition is about the workers.
fn run_until<S: 'static>(main: &RunLoop<S>, state: &mut S, condition: impl Fn(&S) -> bool) {
    let start = std::time::Instant::now();
    while !condition(state) {
        assert!(start.elapsed() < PATIENCE);
        let _alive = main.timer(HOUR, |_, _, _| {});
        main.run_in(state, within(DEFAULT, 1)).unwrap();
    }
}

#[test]
fn the_work_runs_on_another_thread_and_its_result_on_the_loop() {
    on_both(|main| {
        let offload = main.offload(|_| thread::current().id(), |seen, _, id| *seen = id.ok());
        let mut seen = None;
        main.run_in(&mut seen, DEFAULT).unwrap();
        assert_ne!(seen.unwrap(), thread::current().id());
        assert!(!offload.is_active());
    });
}

#[test]
fn a_task_awaits_a_result_and_a_stream() {
    on_both(|main| {
        let app = main.local_poster();
        let _task = main.spawn(async move {
            let count = pool::offload(|_| 500).await.unwrap();
            let mut stream =
                pool::offload_stream(7, move |out| (0..count).try_for_each(|n| out.send(n)));
            let mut all = Vec::new();
            while let Streamed::Items(batch) = stream.next().await {
                all.extend(batch);
            }
            app.post(|seen, _| *seen = all).unwrap();
        });
        let mut seen = Vec::new();
        main.run_in(&mut seen, DEFAULT).unwrap();
        assert_eq!(seen, Vec::from_iter(0..500));
    });
}

#[test]
fn a_panic_comes_back_as_an_error_after_what_was_sent() {
    on_both(|main| {
        let _stream = main.offload_stream(
            4,
            |out| out.send(1).map(|()| std::panic::resume_unwind(Box::new("no disk"))),
            |seen: &mut Vec<String>, _, streamed: Streamed<_, Result<(), _>>| match streamed {
                Streamed::Items(items) => seen.push(format!("{items:?}")),
                Streamed::End(end) => seen.push(end.unwrap_err().to_string()),
            },
        );
        let mut seen = Vec::new();
        main.run_in(&mut seen, DEFAULT).unwrap();
        assert_eq!(seen, ["[1]", "the offload panicked: no disk"]);
    });
}

#[test]
fn the_pool_outlives_panics_of_any_value_and_in_destructors() {
    on_both(|main| {
        for _ in 0..20 {
            let count = |errors: &mut u32, _: &_, result: Result<(), _>| {
                *errors += u32::from(matches!(result, Err(Error::Panicked(_))));
            };
            main.offload(|_| blow_up(), count).detach();
            main.offload(|_| std::panic::resume_unwind(Box::new(on_drop(blow_up))), count).detach();
        }
        let mut errors = 0;
        main.run_in(&mut errors, DEFAULT).unwrap();
        assert_eq!(errors, 40);
    });
}

#[test]
fn running_work_sees_its_cancellation_and_its_result_is_never_delivered() {
    on_both(|main| {
        let (news, log) = mpsc::channel();
        let work = move |worker: &mut pool::Worker| {
            news.send(worker.is_cancelled()).unwrap();
            worker.sleep(HOUR);
            news.send(worker.is_cancelled()).unwrap();
        };
        let offload = main.offload(work, |(), _, _| panic!("it is stale"));
        run_until(&main, &mut (), |()| log.try_recv() == Ok(false));
        drop(offload);
        run_until(&main, &mut (), |()| log.try_recv() == Ok(true));
        main.run_in(&mut (), DEFAULT).unwrap();
    });
}

#[test]
fn only_the_latest_is_delivered_even_if_the_others_have_ended() {
    on_both(|main| {
        let mut latest: Option<Offload> = None;
        for query in 0..50 {
            latest =
                Some(main.offload(move |_| query, |seen: &mut Vec<_>, _, it| seen.push(it.ok())));
            thread::yield_now();
        }
        let mut seen = Vec::new();
        main.run_in(&mut seen, DEFAULT).unwrap();
        assert_eq!(seen, [Some(49)]);
        assert!(!latest.unwrap().is_active());
    });
}

#[test]
fn a_full_stream_waits_is_listed_and_gets_its_item_back_when_cancelled() {
    on_both(|main| {
        let (recorder, (news, log)) = (main.record(64).unwrap(), mpsc::channel());
        let line = line!() + 2;
        let work = move |out: &mut pool::Outlet<'_, u32>| {
            let refused = (0..).try_for_each(|n| out.send(n)).unwrap_err();
            news.send((refused.reason(), refused.into_inner())).unwrap();
        };
        let stream =
            main.offload_stream(3, work, |(), _, _| panic!("not in a mode")).with_modes([]);
        run_until(&main, &mut (), |()| {
            recorder.read().offloads().iter().any(|it| it.state() == OffloadState::Waiting)
        });
        assert_eq!(recorder.read().waiting_senders()[0].origin().line(), line);
        drop(stream);
        run_until(&main, &mut (), |()| log.try_recv() == Ok((Refusal::Cancelled, 3)));
        assert!(recorder.read().waiting_senders().is_empty());
    });
}

#[test]
fn a_nested_run_does_not_reenter_the_callback_and_nothing_is_lost() {
    on_both(|main| {
        let _stream = main.offload_stream(
            1,
            |out| (0..5).try_for_each(|n| out.send(n)),
            |seen: &mut Vec<u32>, main, streamed| {
                if let Streamed::Items(items) = streamed {
                    main.run_in(seen, within(DEFAULT, 2)).unwrap();
                    seen.extend(items);
                }
            },
        );
        let mut seen = Vec::new();
        main.run_in(&mut seen, DEFAULT).unwrap();
        assert_eq!(seen, [0, 1, 2, 3, 4]);
    });
}

#[test]
fn after_a_quit_only_detached_work_begins_and_the_drop_waits_for_it() {
    on_both(|main| {
        let (saved, others) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let count = |counter: &Arc<AtomicUsize>| {
            let counter = counter.clone();
            let work = move |worker: &mut pool::Worker| {
                worker.simulate_work(ms(20));
                counter.fetch_add(1, SeqCst)
            };
            main.offload(work, |(), _, _| panic!("nothing is delivered after a quit"))
        };
        (0..20).for_each(|_| count(&saved).detach());
        main.quit();
        let _kept = count(&others);
        count(&saved).detach();
        main.run(&mut ()).unwrap();
        drop(main);
        assert_eq!((saved.load(SeqCst), others.load(SeqCst)), (21, 0));
        assert_eq!(Arc::strong_count(&others), 1, "its closure is dropped");
    });
}

#[test]
fn a_quit_releases_a_sender_and_the_drop_does_not_hang_on_blocked_work() {
    on_both(|main| {
        let ((news, log), (_never, blocked)) = (mpsc::channel(), mpsc::channel::<()>());
        let began = news.clone();
        let block = move |worker: &mut pool::Worker| {
            began.send("began").unwrap();
            worker.wait(|| blocked.recv())
        };
        let _blocked = main.offload(block, |(), _, _| {});
        run_until(&main, &mut (), |()| log.try_recv() == Ok("began"));
        let send = move |out: &mut pool::Outlet<'_, ()>| {
            while out.send(()).is_ok() {}
            news.send("released").unwrap();
        };
        main.offload_stream(1, send, |(), main, _| main.quit()).detach();
        main.run(&mut ()).unwrap();
        drop(main);
        assert_eq!(log.recv_timeout(PATIENCE), Ok("released"));
    });
}

#[test]
fn a_recording_has_each_offload_on_its_thread_between_its_two_callbacks() {
    on_both(|main| {
        let recorder = main.record(256).unwrap();
        let line = line!() + 1;
        main.post(|_, main| main.offload(|_| (), |(), _, _| {}).detach()).unwrap();
        main.run_in(&mut (), DEFAULT).unwrap();
        let recording = recorder.read();
        let record = |kind| recording.records().iter().find(|it| it.kind() == kind).unwrap();
        let [offload] = recording.offloads() else { panic!("{:?}", recording.offloads()) };
        assert_eq!((offload.origin().line(), record(Kind::Source).origin().line()), (line, line));
        assert_eq!(offload.queued_in(), Some(record(Kind::Message).id()));
        assert_ne!(offload.thread(), Some(recording.thread()));
        assert_eq!(offload.thread(), record(Kind::Source).cause().map(|it| it.thread()));
    });
}
