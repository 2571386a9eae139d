//! Child processes.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use mainspring::RunLoop;
use mainspring::process::{self, Child, ChildEvent, Split};
use rustix::process::{Pid, test_kill_process};

use crate::support::{DEFAULT, real, wait_until};

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).stdin(Stdio::null());
    command
}

fn describe(event: ChildEvent) -> String {
    match event {
        ChildEvent::Stdout(bytes) => format!("out {}", bytes.escape_ascii()),
        ChildEvent::Stderr(bytes) => format!("err {}", bytes.escape_ascii()),
        ChildEvent::Exit(status) => {
            let status = status.unwrap();
            format!("exit {}", status.code().or(status.signal().map(|it| -it)).unwrap())
        }
    }
}

/// It stops the run after each event.
fn start(main: &RunLoop<Vec<String>>, command: &mut Command) -> Child {
    let on_event = |log: &mut Vec<_>, main: &RunLoop<_>, event| {
        log.push(describe(event));
        main.stop();
    };
    main.spawn_child(command, Split::Lines, on_event).unwrap()
}

fn next(main: &RunLoop<Vec<String>>) -> String {
    let mut log = Vec::new();
    main.run(&mut log).unwrap();
    log.concat()
}

fn events(script: &str, split: Split) -> Vec<ChildEvent> {
    let (main, mut all) = (real::<Vec<_>>(), Vec::new());
    let child = main.spawn_child(&mut shell(script), split, |all, _, it| all.push(it)).unwrap();
    main.run_in(&mut all, DEFAULT).unwrap();
    assert!(!child.is_active());
    all
}

fn lines(script: &str) -> Vec<String> {
    events(script, Split::Lines).into_iter().map(describe).collect()
}

#[test]
fn lines_come_whole_and_then_the_exit() {
    let expected = ["out one", "out ", "out t\\xffo", "out last", "exit 3"];
    assert_eq!(lines(r"printf 'on'; printf 'e\r\n\nt\377o\nlast'; exit 3"), expected);
    assert_eq!(lines("echo oh >&2; kill -9 $$"), ["err oh", "exit -9"]);
}

#[test]
fn much_output_on_both_pipes_is_neither_lost_nor_stuck() {
    let mut totals = [0, 0];
    for event in events("head -c 900000 /dev/zero >&2; head -c 700000 /dev/zero", Split::Chunks) {
        match event {
            ChildEvent::Stdout(chunk) => totals[0] += chunk.len(),
            ChildEvent::Stderr(chunk) => totals[1] += chunk.len(),
            ChildEvent::Exit(_) => assert_eq!(totals, [700_000, 900_000]),
        }
    }
    assert_eq!(totals, [700_000, 900_000]);
}

#[test]
fn an_overlong_line_comes_in_pieces() {
    let script = r"head -c 1048576 /dev/zero; printf '\r\n'; head -c 1048577 /dev/zero; echo";
    let length = |event| if let ChildEvent::Stdout(line) = event { Some(line.len()) } else { None };
    let lengths: Vec<_> = events(script, Split::Lines).into_iter().filter_map(length).collect();
    assert_eq!(lengths, [1 << 20, 1 << 20, 1]);
}

#[test]
fn a_descendant_that_keeps_the_pipes_does_not_delay_the_exit() {
    let main = real();
    let mut child = start(&main, shell("exec 3<&0; cat <&3 & printf first").stdin(Stdio::piped()));
    let input = child.take_stdin().unwrap();
    assert_eq!([next(&main), next(&main)], ["out first", "exit 0"]);
    let _write = main.spawn(async move { input.write(b"late\n").await.unwrap() });
    assert_eq!(next(&main), "out late");
    assert!(child.take_stdin().is_err());
}

#[test]
fn dropping_the_guard_kills_and_reaps_the_child() {
    let main = real();
    let child = start(&main, &mut shell("trap '' TERM; echo ready; exec sleep 1000"));
    assert_eq!(next(&main), "out ready");
    let pid = Pid::from_raw(child.id() as i32).unwrap();
    drop(child);
    // A zombie would still be found.
    wait_until(|| test_kill_process(pid).is_err());
}

#[test]
fn terminating_the_leader_of_a_group_ends_its_children_too() {
    let main = real();
    let child = start(&main, shell("sleep 1000 & echo ready; wait").process_group(0));
    assert_eq!(next(&main), "out ready");
    child.terminate();
    assert_eq!(next(&main), "exit -15");
    // This ends once `sleep` has closed the pipes.
    main.run_in(&mut Vec::new(), DEFAULT).unwrap();
    assert!(!child.is_active());
}

/// A group's leader that exits at once. It leaves a `cat` that alone reads from the returned pipe.
fn leader(redirection: &str) -> (Command, io::PipeWriter) {
    let (reader, writer) = io::pipe().unwrap();
    let mut command = shell(&format!("exec 3<&0; cat <&3 {redirection} & exit 7"));
    command.stdin(reader).process_group(0);
    (command, writer)
}

#[test]
fn a_group_is_ended_although_its_leader_has_exited() {
    for redirection in ["", ">/dev/null 2>&1"] {
        for is_dropped in [false, true] {
            let (main, (mut command, input)) = (real(), leader(redirection));
            let child = start(&main, &mut command);
            let pid = Pid::from_raw(child.id() as i32).unwrap();
            drop(command);
            assert_eq!(next(&main), "exit 7");
            let kept = (!is_dropped).then_some(child).inspect(Child::terminate);
            wait_until(|| (&input).write(b"x").is_err());
            drop(kept);
            assert!(test_kill_process(pid).is_err(), "the leader is reaped");
        }
    }
}

#[test]
fn a_group_outlives_its_leader_while_the_guard_is_kept_and_once_that_is_detached() {
    let main = real();
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let mut command = shell("exec 3<&0; cat <&3 >&3 2>&3 & exit 7");
    let child = start(&main, command.stdin(OwnedFd::from(theirs)).process_group(0));
    let pid = Pid::from_raw(child.id() as i32).unwrap();
    drop(command);
    let mut echo = || ours.write_all(b"x").and_then(|()| ours.read_exact(&mut [0])).unwrap();
    while child.is_active() {
        main.run_in(&mut Vec::new(), DEFAULT).unwrap();
    }
    echo();
    child.detach();
    assert!(test_kill_process(pid).is_err(), "the leader is reaped");
    drop(main);
    echo();
}

#[test]
fn a_task_talks_to_a_child() {
    let main = real::<Vec<String>>();
    let app = main.local_poster();
    let _task = main.spawn(async move {
        let mut cat =
            process::spawn(Command::new("cat").stdin(Stdio::piped()), Split::Lines).unwrap();
        cat.take_stdin().unwrap().write(b"a\nb\n").await.unwrap();
        while let Some(event) = cat.next().await {
            app.post(|log, _| log.push(describe(event))).unwrap();
        }
    });
    let mut log = Vec::new();
    main.run_in(&mut log, DEFAULT).unwrap();
    assert_eq!(log, ["out a", "out b", "exit 0"]);
}

#[test]
fn a_program_that_cannot_start_is_named() {
    let main = real::<()>();
    let error = main.spawn_child(&mut Command::new("no-such"), Split::Lines, |(), _, _| {});
    assert!(error.unwrap_err().to_string().starts_with("cannot start \"no-such\": No such file"));
}

#[test]
fn a_missing_folder_is_named() {
    let _main = real::<()>();
    let error = process::spawn(shell("").current_dir("/no/such"), Split::Lines).unwrap_err();
    assert!(error.to_string().starts_with(r#"cannot start "sh" in "/no/such": "#), "{error}");
}

#[test]
fn an_output_that_the_command_sends_elsewhere_goes_there() {
    for (is_stdout, there, here) in [(true, "one\n", "err two"), (false, "two\n", "out one")] {
        let (main, (reader, writer)) = (real(), io::pipe().unwrap());
        let mut command = shell("echo one; echo two >&2");
        command.arg("\n    stdout: Some(\n    stderr: Some(");
        _ = if is_stdout { command.stdout(writer) } else { command.stderr(writer) };
        let _child = start(&main, &mut command);
        drop(command);
        assert_eq!([next(&main), next(&main)], [here, "exit 0"]);
        assert_eq!(io::read_to_string(reader).unwrap(), there);
    }
}
