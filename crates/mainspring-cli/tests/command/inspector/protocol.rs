//! Clients other than the command, well-behaved and not.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::chown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, thread};

use mainspring::RunLoop;
use mainspring_inspect::Inspector;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{Uid, setuid};
use serde_json::Value;

use super::program::{LONG, Program, VARIABLE, mark, pause, wait_until};

fn reply(stream: &UnixStream) -> Value {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).unwrap();
    line.parse().unwrap()
}

fn exchange(program: &Program, request: &[u8]) -> Value {
    let mut stream = program.connect();
    // The server may have answered and hung up before all of it is sent.
    _ = stream.write_all(&[request, b"\n"].concat());
    reply(&stream)
}

#[test]
fn a_bad_request_is_told_what_is_wrong() {
    let program = Program::with_loop::<()>(|_, _| {});
    let padded = |length: usize| {
        let request = r#"{"version":1,"ask":"program"}"#;
        request.to_owned() + &" ".repeat(length - request.len() - 1)
    };
    for (request, cause) in [
        (&b"\xff\0GET / HTTP/1.1"[..], "is not JSON"),
        (&[b'['; 9999], "recursion limit"),
        (br#"{"ask":"program"}"#, "missing field `version`"),
        (br#"{"version":2,"ask":"anything"}"#, "speaks protocol version 1, not 2"),
        (br#"{"version":1,"ask":"quit"}"#, "unknown variant `quit`"),
        (padded(65537).as_bytes(), "longer than 65536 bytes"),
    ] {
        let error = &exchange(&program, request)["error"];
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    assert_eq!(exchange(&program, padded(65536).as_bytes())["ok"]["pid"], program.pid());
    for (depth, is_taken) in [(127, true), (128, false)] {
        let (open, close) = ("[".repeat(depth - 1), "]".repeat(depth - 1));
        let request = format!(r#"{{"version":1,"ask":"program","more":{open}{close}}}"#);
        assert_eq!(exchange(&program, request.as_bytes())["ok"].is_object(), is_taken);
    }
    for question in [r#""dump","timeout_ms""#, r#""activity","window_ms""#] {
        let request = format!(r#"{{"version":1,"ask":{question}:{}}}"#, u64::MAX);
        assert!(exchange(&program, request.as_bytes())["ok"].is_array());
    }
}

#[test]
#[expect(unsafe_code)]
fn clients_that_stall_or_vanish_are_shed_and_never_hold_the_loop() {
    let program = Program::with_loop::<()>(|main, _| {
        // SAFETY: It installs no handler. This is how a C program that loads a Rust library has it.
        unsafe { signal(Signal::SIGPIPE, SigHandler::SigDfl) }.unwrap();
        // Enough that a trace overflows the socket's buffer.
        (0..5000).for_each(|_| _ = main.post(|_, _| {}));
        main.post(|_, _| mark("recorded", ())).unwrap();
        let handle = main.handle();
        thread::spawn(move || {
            pause();
            handle.post(|| mark("served", ()))
        });
    });
    program.wait_for("recorded");
    let clients = [(); 16].map(|()| program.connect());
    assert_eq!(reply(&program.connect())["error"]["kind"], "busy");

    let [mut deaf, mut vanishing, mut halting, silent, _others @ ..] = clients;
    for client in [&mut deaf, &mut vanishing] {
        writeln!(client, r#"{{"version":1,"ask":"trace"}}"#).unwrap();
    }
    drop(vanishing);
    write!(halting, r#"{{"version":"#).unwrap();
    program.resume();
    program.wait_for("served");

    for client in [&halting, &silent] {
        assert!(reply(client)["error"]["message"].as_str().unwrap().ends_with("within 5s"));
    }
    wait_until("all to be shed", || program.threads("mainspring-peer").is_empty());
    program.ask("dump", &[LONG]).success();
}

#[test]
fn an_idle_server_does_not_wake() {
    let program = Program::with_loop::<()>(|_, _| {});
    program.ask("dump", &[LONG]).success();
    let switches = || {
        let status = program.threads("mainspring-sock").remove(0);
        status.lines().find(|line| line.starts_with("voluntary_ctxt")).unwrap().to_owned()
    };
    wait_until("two quiet seconds", || {
        let before = switches();
        thread::sleep(Duration::from_secs(2));
        switches() == before && program.threads("mainspring-peer").is_empty()
    });
}

#[test]
fn another_user_is_refused_even_one_that_can_enter_the_folder() {
    const NOBODY: u32 = 65534;
    if !Uid::effective().is_root() {
        return io::stderr().write_all(b"skipped: only root can be two users\n").unwrap();
    }
    let program = Program::spawn(|| {
        let folder = PathBuf::from(env::var_os(VARIABLE).unwrap());
        chown(folder.parent().unwrap(), Some(NOBODY), None).unwrap();
        setuid(NOBODY.into()).unwrap();
        let main = RunLoop::<()>::new().unwrap();
        let _inspector = Inspector::start(&main).unwrap();
        mark("serving", pause)();
    });
    program.wait_for("serving");
    assert_eq!(
        exchange(&program, br#"{"version":1,"ask":"program"}"#)["error"]["kind"],
        "forbidden"
    );
    assert!(program.ask("dump", &[]).complaint(2).contains("belongs to user 65534"));
}
