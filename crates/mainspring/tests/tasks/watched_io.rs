//! Reading and writing a watched descriptor.

use mainspring::task::Watched;

use crate::fixtures::*;
use crate::support::*;

fn watched_pair() -> [Watched<Stream>; 2] {
    <[_; 2]>::from(stream_pair().unwrap()).map(|socket| Watched::new(socket).unwrap())
}

/// More than a socket holds, so that the writer has to wait.
fn megabyte() -> Vec<u8> {
    (0..1 << 20).map(|index| (index % 251) as u8).collect()
}

#[test]
fn a_reader_whose_input_is_always_ready_yields_and_does_not_wait_for_a_backlog() -> TestResult {
    let (main, mut sim) = simulated();
    let socket = Watched::new(socket_pair(&"x".repeat(20)).0)?;
    let _reader = spawn(&main, &sim, async move |sim| {
        while socket.read(&mut [0]).await.unwrap() == 1 {
            sim.work(1);
        }
        sim.note("read");
    });
    let _timer = main.timer(ms(1), |sim, _, _| sim.note("timer"));
    (0..1000).for_each(|_| _ = main.post(|sim, _| sim.work(1)).unwrap());

    main.run_in(&mut sim, within(DEFAULT, 100))?;
    let log = sim.log();
    assert!(log.len() == 2 && log[0] == "2 timer", "{log:?}");
    Ok(())
}

#[test]
fn reads_that_take_no_time_yield_too() -> TestResult {
    let (main, mut sim) = simulated();
    let socket = Watched::new(socket_pair(&"x".repeat(1000)).0)?;
    let _reader = spawn(&main, &sim, async move |sim| {
        while socket.read(&mut [0]).await.unwrap() == 1 {}
        sim.note("read");
    });
    main.post(note("message"))?;

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["0 message", "0 read"]);
    Ok(())
}

#[test]
fn blocking_sockets_carry_a_megabyte_through_the_traits_of_futures_io() -> TestResult {
    use futures_lite::{AsyncReadExt, AsyncWriteExt};

    let (main, mut sim) = simulated();
    let [mut writer, mut reader] = watched_pair();
    let _writer = main.spawn(async move {
        writer.write_all(&megabyte()).await.unwrap();
        writer.close().await.unwrap();
        writer
    });
    let _reader = spawn(&main, &sim, async move |sim| {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).await.unwrap();
        sim.note(bytes == megabyte());
    });

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["0 true"]);
    Ok(())
}

#[cfg(feature = "tokio")]
#[test]
fn a_shared_socket_echoes_a_megabyte_through_the_traits_of_tokio() -> TestResult {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};

    let (main, mut sim) = simulated();
    let [client, server] = watched_pair();
    let _server = main.spawn(async move { copy(&mut &server, &mut &server).await.unwrap() });
    let _client = spawn(&main, &sim, async move |sim| {
        let (mut input, mut output, mut bytes) = (&client, &client, Vec::new());
        let write = async {
            output.write_all(&megabyte()).await.unwrap();
            output.shutdown().await
        };
        futures_lite::future::try_zip(write, input.read_to_end(&mut bytes)).await.unwrap();
        sim.note(bytes == megabyte());
    });

    main.run_in(&mut sim, DEFAULT)?;
    assert_eq!(sim.log(), ["0 true"]);
    Ok(())
}

#[test]
fn a_read_after_the_loop_is_gone_is_an_error_that_says_so() {
    let (main, _sim) = simulated();
    let [socket, _peer] = watched_pair();
    drop(main);
    let error = futures_lite::future::block_on(socket.read(&mut [0])).unwrap_err();
    assert_eq!(error.to_string(), "the loop is gone");
}
