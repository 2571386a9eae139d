//! Futures that wait for a descriptor.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::rc::Rc;
use std::task::Poll;

use mainspring::task::Task;
use mainspring::task::{self, Watched};
use mainspring::{Error, Refusal, RunLoop};

use crate::fixtures::*;
use crate::support::*;

fn watched(input: &str) -> (Rc<Watched<Stream>>, Rc<Stream>) {
    let (socket, peer) = socket_pair(input);
    peer.set_nonblocking(true).unwrap();
    (Rc::new(Watched::new(socket).unwrap()), Rc::new(peer))
}

fn write_at(sim: &Sim, time: u64, peer: &Rc<Stream>, text: &'static str) {
    let peer = peer.clone();
    sim.at(time, move |_, _| write_bytes(&peer, text));
}

/// Waits for each of this many bytes, and logs it.
fn reader(main: &RunLoop<Sim>, sim: &Sim, socket: &Rc<Watched<Stream>>, bytes: u32) -> Task<()> {
    let socket = socket.clone();
    spawn(main, sim, async move |sim| {
        for _ in 0..bytes {
            socket.readable().await.unwrap();
            sim.note(read_byte(socket.io()));
        }
    })
}

fn fill(mut socket: &Stream) {
    while socket.write(&[0; 4096]).is_ok() {}
}

fn drain(mut socket: &Stream) {
    while socket.read(&mut [0; 4096]).is_ok() {}
}

#[test]
fn readable_resolves_whenever_there_is_input_and_only_then() {
    let (main, mut sim) = simulated();
    let (socket, peer) = watched("a");
    write_at(&sim, 5, &peer, "bc");
    let _task = reader(&main, &sim, &socket, 4);

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["0 a", "5 b", "5 c", "5 EndlessSleep"]);
}

#[test]
fn a_reader_and_a_writer_of_one_descriptor_wait_apart() -> TestResult {
    let (main, mut sim) = simulated();
    let (socket, peer) = watched("");
    fill(socket.io());
    let _reader = reader(&main, &sim, &socket, 2);
    let _writer = spawn(&main, &sim, async move |sim| {
        socket.writable().await.unwrap();
        sim.note("room");
    });
    write_at(&sim, 3, &peer, "a");
    write_at(&sim, 9, &peer, "b");
    let drained = peer.clone();
    sim.at(6, move |_, _| drain(&drained));

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["3 a", "6 room", "9 b"]);
    Ok(())
}

#[test]
fn a_hang_up_resolves_every_reader_and_writer_now_and_later() -> TestResult {
    let (main, mut sim) = simulated();
    let (socket, peer) = watched("");
    fill(socket.io());
    let _tasks = ["reader", "reader", "writer"].map(|role| {
        let socket = socket.clone();
        spawn(&main, &sim, async move |_| {
            for _ in 0..2 {
                let wait = if role == "reader" {
                    socket.readable().await
                } else {
                    socket.writable().await
                };
                wait.unwrap();
            }
        })
    });
    sim.at(5, |_, _| drop(peer));

    sim.run_in(&main, DEFAULT);
    assert_eq!(sim.log(), ["5 Finished"]);
    Ok(())
}

#[test]
fn a_ready_descriptor_that_nobody_awaits_causes_no_pass_and_keeps_no_mode_alive() {
    let (main, mut sim) = simulated();
    note_passes(&main);
    let (socket, peer) = watched("a");
    peer.shutdown(Shutdown::Both).unwrap();
    sim.run_in(&main, DEFAULT);
    sim.run(&main);
    assert_eq!(sim.log(), ["0 Finished", "0 pass", "0 EndlessSleep"]);

    let _task = reader(&main, &sim, &socket, 1);
    sim.run_in(&main, DEFAULT);
    assert!(sim.log().ends_with(&["0 a", "0 Finished"].map(String::from)));
}

#[test]
fn an_abandoned_wait_does_not_make_the_loop_spin() {
    let (main, mut sim) = simulated();
    let (socket, peer) = watched("");
    let task = reader(&main, &sim, &socket, 1);
    sim.at(2, |_, _| drop(task));
    write_at(&sim, 5, &peer, "a");

    sim.run(&main);
    assert_eq!(sim.log(), ["5 EndlessSleep"]);
}

#[test]
fn a_wait_that_timed_out_can_be_made_again() -> TestResult {
    let (main, mut sim) = simulated();
    let (socket, peer) = watched("");
    write_at(&sim, 15, &peer, "a");
    let _task = spawn(&main, &sim, async move |sim| {
        for _ in 0..2 {
            sim.note(format!("{:?}", task::timeout(ms(10), socket.readable()).await));
        }
    });

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["10 Err(TimedOut)", "15 Ok(Ok(()))"]);
    Ok(())
}

#[test]
fn input_for_a_task_of_another_mode_is_kept_for_it_without_spinning() -> TestResult {
    let (main, mut sim) = simulated();
    let (socket, peer) = watched("");
    let _task = reader(&main, &sim, &socket, 1).with_modes([PRIVATE]);
    main.run_in(&mut sim, within(PRIVATE, 1))?;
    write_at(&sim, 5, &peer, "a");

    sim.run(&main);
    sim.run_in(&main, PRIVATE);
    assert_eq!(sim.log(), ["5 EndlessSleep", "5 a", "5 Finished"]);
    Ok(())
}

#[test]
fn neither_a_flood_nor_a_restless_future_starves_a_reader() -> TestResult {
    for is_flood in [true, false] {
        let (main, mut sim) = simulated();
        let _flood = is_flood.then(|| flood(&main, us(100)));
        let _restless = (!is_flood).then(|| restless(&main, &sim, us(100)));
        let (socket, peer) = watched("");
        write_at(&sim, 5, &peer, "a");
        let task = reader(&main, &sim, &socket, 1);

        main.run_in(&mut sim, within(DEFAULT, 7))?;
        assert!(!task.is_active());
    }
    Ok(())
}

#[test]
fn dropping_it_closes_the_descriptor() {
    let (_main, _) = simulated();
    let (socket, peer) = watched("");
    drop(socket);
    assert_eq!((&*peer).read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_descriptor_that_is_watched_already_is_given_back() {
    let (_main, _) = simulated();
    let socket = Rc::new(socket_pair("").0);
    let first = Watched::new(socket.clone()).unwrap();

    let error = Watched::new(socket).unwrap_err();
    assert!(matches!(error.reason(), Error::DescriptorInUse));
    drop(first);
    Watched::new(error.into_inner()).unwrap();
}

#[test]
fn waiting_is_refused_once_the_loop_is_gone() {
    let (main, _) = simulated();
    let (socket, _peer) = watched("a");
    drop(main);

    let refused = poll_once(&mut Box::pin(socket.readable()));
    assert!(matches!(refused, Poll::Ready(Err(Error::Refused(Refusal::LoopGone)))));
    assert_eq!(read_byte(socket.io()), 'a');
}

#[test]
fn input_ends_a_real_sleep() -> TestResult {
    let main = real::<()>();
    let (socket, peer) = socket_pair("");
    let (socket, handle) = (Watched::new(socket)?, main.handle());
    let _task = main.spawn(async move {
        socket.readable().await.unwrap();
        assert_eq!(read_byte(socket.io()), 'a');
        handle.stop();
    });
    run_and_meanwhile(&main, &mut (), || write_bytes(&peer, "a"))
}
