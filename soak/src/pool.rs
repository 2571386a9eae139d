//! Offloads, child processes and the reserved core.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use fastrand::Rng;
use mainspring::pool::{Offload, Outlet, ReserveError, Streamed, Worker};
use mainspring::process::{ChildEvent, Split};
use mainspring::{Error, Mode, Run, RunLoop};

use crate::counts::Count;
use crate::faults::{inject_panic, unless_exhausted};
use crate::ledger::{OrderCheck, Token};
use crate::wait::eventually;

/// Runs a loop that reserves a core, and keeps its pool busy in and between scenes.
pub fn exercise(rng: &mut Rng) {
    let Some(main) = unless_exhausted(RunLoop::<()>::new()) else { return };
    let _core = match main.reserve_core() {
        Err(ReserveError::OneCore) => None,
        reserved => unless_exhausted(reserved),
    };
    let _recorder = main.record(256).expect("the capacity is in range");
    for _ in 0..8 {
        main.stage().scene("offloading", Duration::from_micros(rng.u64(..10_000))).detach();
        let doomed: Vec<_> = (0..8).map(|_| start(&main, rng, false)).collect();
        (0..8).for_each(|_| start(&main, rng, true).detach());
        let pause = Run::new(Mode::DEFAULT).limit(Duration::from_micros(rng.u64(..500)));
        main.run_in(&mut (), pause).expect("no fault ends a run");
        drop(doomed);
    }
    start_children(&main);
    main.run_in(&mut (), Mode::DEFAULT).expect("no fault ends a run");
}

/// Starts an offload or a stream. If it `is_owed`, all that it makes must be delivered.
pub fn start<S: 'static>(main: &RunLoop<S>, rng: &mut Rng, is_owed: bool) -> Offload {
    let issue = move || {
        let token = Token::issue();
        if is_owed {
            token.receipt().owe();
        }
        token
    };
    let (ran, delivered) = (issue(), issue());
    let (nap, panics) = (Duration::from_micros(rng.u64(..2_000)), rng.u8(..16) == 0);
    let work = move |worker: &mut Worker| {
        ran.run();
        // The first is a wait that the pool has to notice by itself.
        if nap.as_micros() % 2 == 0 {
            std::thread::sleep(nap)
        } else {
            worker.sleep(nap)
        }
        if panics {
            inject_panic();
        }
    };
    let on_end = move |result: Result<(), Error>| {
        assert_eq!(result.is_err(), panics, "an offload ended with {result:?}");
        delivered.run();
        Count::Offloads.note();
    };
    let offload = if rng.bool() {
        main.offload(work, move |_, _, result| on_end(result))
    } else {
        let (capacity, order) = (rng.usize(1..4), OrderCheck::default());
        let send = move |outlet: &mut Outlet<'_, Token>| {
            _ = (0..8).try_for_each(|_| outlet.send(issue()));
            work(outlet);
        };
        main.offload_stream(capacity, send, move |_, _, streamed| match streamed {
            Streamed::Items(tokens) => {
                assert!(tokens.len() <= capacity, "a batch is over its capacity");
                for token in tokens {
                    order.pass(&token);
                    token.run();
                }
            }
            Streamed::End(result) => on_end(result),
        })
    };
    offload.set_urgent(rng.u8(..4) == 0);
    offload
}

/// One runs to its end, and one is killed.
fn start_children(main: &RunLoop<()>) {
    let mut sleep = Command::new("sleep");
    sleep.arg("1000").stdin(Stdio::null());
    let _killed = unless_exhausted(main.spawn_child(&mut sleep, Split::Chunks, |(), _, _| {}));

    let mut lines = Vec::new();
    let echo = main.spawn_child(
        Command::new("echo").arg("a\nb"),
        Split::Lines,
        move |(), _, it| match it {
            ChildEvent::Stdout(line) | ChildEvent::Stderr(line) => lines.push(line),
            ChildEvent::Exit(status) => {
                assert!(status.expect("nothing else reaps it").success() && lines == [b"a", b"b"]);
                Count::Children.note();
            }
        },
    );
    unless_exhausted(echo).into_iter().for_each(|child| child.detach());
}

/// The cores that each thread of the process may use.
pub fn cores_of_threads() -> Vec<String> {
    let threads = fs::read_dir("/proc/self/task").expect("a descriptor is free").flatten();
    let statuses = threads.filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
    let cores = |status: String| {
        Some(status.lines().find(|it| it.starts_with("Cpus_allowed_list"))?.to_owned())
    };
    statuses.filter_map(cores).collect()
}

/// For the end of a round, when no core is reserved.
pub fn check_cores_are_back(before: &str) {
    eventually(|| match cores_of_threads().into_iter().find(|cores| cores != before) {
        Some(cores) => Err(format!("a thread is left with {cores}")),
        None => Ok(()),
    });
}
