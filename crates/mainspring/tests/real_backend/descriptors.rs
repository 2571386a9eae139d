//! Readiness, hang-up and error, as the system reports them to a sleeping loop.

use std::io::{self, BufRead, Read, Write};
use std::net::Shutdown;
use std::rc::Rc;

use mainspring::Outcome;

use crate::support::*;

#[test]
fn input_wakes_the_loop_and_is_no_hang_up() -> TestResult {
    let main = real::<String>();
    let (socket, peer) = socket_pair("");
    let _input = main.readable(socket, |input, main, ready| {
        assert!(ready.is_readable() && !ready.is_hung_up() && !ready.is_error());
        input.push(read_byte(ready.io()));
        main.stop();
    })?;

    let mut input = String::new();
    run_and_meanwhile(&main, &mut input, || write_bytes(&peer, "x"))?;
    assert_eq!(input, "x");
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_pipe_whose_writer_closes_hangs_up_with_its_input_still_there() -> TestResult {
    let main = real::<String>();
    let (reader, mut writer) = io::pipe()?;
    let _input = main.readable(reader, |input, main, ready| {
        if ready.is_hung_up() {
            ready.io().read_to_string(input).unwrap();
            main.stop();
        }
    })?;

    let mut input = String::new();
    run_and_meanwhile(&main, &mut input, move || writer.write_all(b"last words").unwrap())?;
    assert_eq!(input, "last words");
    Ok(())
}

#[test]
fn a_socket_whose_peer_stops_writing_hangs_up() -> TestResult {
    let main = real::<()>();
    let (socket, peer) = socket_pair("");
    let _input = main.readable(socket, |_, main, ready| {
        assert!(ready.is_hung_up() && ready.is_readable() && !ready.is_error());
        main.stop();
    })?;

    run_and_meanwhile(&main, &mut (), || peer.shutdown(Shutdown::Write).unwrap())
}

#[cfg(unix)]
#[test]
fn a_pipe_whose_reader_closes_has_an_error_which_the_next_write_returns() -> TestResult {
    let main = real::<()>();
    let (reader, writer) = io::pipe()?;
    // A writing end never has input, so only the error can bring the call.
    let _output = main.readable(writer, |_, main, ready| {
        assert!(ready.is_error());
        assert_eq!(ready.io().write(b"x").unwrap_err().kind(), io::ErrorKind::BrokenPipe);
        main.stop();
    })?;

    run_and_meanwhile(&main, &mut (), move || drop(reader))
}

#[test]
fn a_socket_whose_peer_stops_writing_still_has_room() -> TestResult {
    let main = real::<()>();
    let (mut socket, peer) = socket_pair("");
    peer.shutdown(Shutdown::Write)?;
    wait_until(|| matches!(socket.read(&mut [0]), Ok(0)));
    let _output = main.writable(socket, |_, main, ready| {
        assert!(ready.is_writable());
        main.stop();
    })?;

    assert_eq!(main.run(&mut ())?, Outcome::Stopped);
    Ok(())
}

#[test]
fn input_that_other_code_has_read_is_not_reported() -> TestResult {
    let main = real::<()>();
    let (socket, peer) = socket_pair("");
    let socket = Rc::new(socket);
    let _input = main.readable(socket.clone(), |_, _, _| panic!("a read would block"))?;
    main.run_in(&mut (), within(DEFAULT, 1))?;

    write_bytes(&peer, "x");
    wait_until(|| (&*socket).read(&mut [0]).is_ok());
    assert_eq!(main.run_in(&mut (), within(DEFAULT, 1))?, Outcome::TimedOut);
    Ok(())
}

#[test]
fn a_writer_that_waits_for_room_is_told_of_a_hang_up() -> TestResult {
    let main = real::<()>();
    let (mut socket, peer) = socket_pair("");
    while socket.write(&[0; 4096]).is_ok() {}
    let _output = main.writable(socket, |_, main, ready| {
        if ready.is_hung_up() {
            main.stop();
        }
    })?;

    run_and_meanwhile(&main, &mut (), move || drop(peer))
}

#[test]
fn a_stream_larger_than_the_systems_buffers_arrives_whole() -> TestResult {
    struct Transfer {
        unsent: io::Cursor<Vec<u8>>,
        received: Vec<u8>,
    }
    let main = real::<Transfer>();
    let (input, output) = socket_pair("");
    output.set_nonblocking(true)?;
    let _output = main.writable(output, |transfer, _, ready| {
        let unsent = transfer.unsent.fill_buf().unwrap();
        match ready.io().write(unsent).unwrap() {
            0 => _ = ready.descriptor().cancel(),
            count => transfer.unsent.consume(count),
        }
    })?;
    let _input = main.readable(input, |transfer, _, ready| {
        let mut bytes = [0; 8192];
        match ready.io().read(&mut bytes).unwrap() {
            0 => _ = ready.descriptor().cancel(),
            count => transfer.received.extend(&bytes[..count]),
        }
    })?;

    let stream: Vec<u8> = (0..=250).cycle().take(1 << 20).collect();
    let mut transfer = Transfer { unsent: io::Cursor::new(stream.clone()), received: Vec::new() };
    assert_eq!(main.run_in(&mut transfer, DEFAULT)?, Outcome::Finished);
    assert!(transfer.received == stream);
    Ok(())
}
