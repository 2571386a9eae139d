//! Each reason why work has not run is named, with the line behind it.

use std::fs::{self, Permissions};
use std::ops::ControlFlow;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;
use std::thread;
use std::time::Duration;

use mainspring::{Hz, Mode, RunLoop, Turn};
use mainspring_inspect::Inspector;
use serde_json::{Value, json};

use super::program::{LONG, Program, VARIABLE, add_loop, mark, pause, wait_until};
use crate::run::Ran;

const HOUR: Duration = Duration::from_secs(3600);
const DIALOG: Mode = Mode::new("dialog");

/// Checks both forms of the dump, and returns the work's JSON.
#[track_caller]
fn assert_waits(program: &Program, work: &str, reason: &str, heading: &str) -> Value {
    let text = program.ask("dump", &[LONG]).success();
    let paragraph = text.split("\n\n").find(|it| it.trim_start().starts_with(heading));
    assert!(paragraph.is_some_and(|it| it.contains(work)), "no {work} under {heading}:\n{text}");

    let dump = program.json("dump", &[LONG]);
    let mut pending = dump["loops"][0]["pending"].as_array().unwrap().iter();
    let found = pending.find(|it| it["origin"] == work).unwrap();
    assert_eq!(found["reason"], reason);
    found.clone()
}

#[track_caller]
fn assert_all_say(program: &Program, state: &str) {
    let pid = &*program.pid().to_string();
    // A dump wakes the loop, so it comes last.
    for words in [&["ps"][..], &["top", pid], &["dump", pid, "--timeout=1"]] {
        let text = Ran::of(program.command().args(words)).success();
        assert!(text.contains(state), "{words:?} does not say {state}:\n{text}");
    }
}

#[test]
fn every_command_has_the_same_words_for_a_loop_that_is_not_stuck() {
    let program = Program::spawn(|| {
        let main = RunLoop::<()>::new().unwrap();
        let _inspector = Inspector::start(&main).unwrap();
        mark("step", pause)();
        while main.turn(&mut (), HOUR).unwrap() == Turn::Busy {}
        mark("step", pause)();
        main.post(|_, _| mark("step", ())).unwrap();
        main.run(&mut ()).unwrap();
    });
    for state in ["outside any recorded run", "between turns", "in mode default"] {
        program.wait_for("step");
        if state == "in mode default" {
            wait_until("it to sleep", || program.ps()[0]["loops"][0]["asleep"] == true);
        }
        assert_all_say(&program, state);
        program.resume();
    }
}

#[test]
fn a_run_that_began_before_the_inspector_is_not_taken_for_a_host() {
    let program = Program::spawn(|| {
        let main = RunLoop::<()>::new().unwrap();
        main.post(|_, main| mark("serving", Inspector::start(main).unwrap()).detach()).unwrap();
        main.run(&mut ()).unwrap();
    });
    program.wait_for("serving");
    wait_until("it to sleep", || program.ps()[0]["loops"][0]["asleep"] == true);
    assert_all_say(&program, "outside any recorded run");
}

#[test]
fn a_stall_is_named_while_it_lasts_and_in_its_trace() {
    let program = Program::with_loop::<()>(|main, _| {
        mark("stall", main.post(|_, _| mark("stuck", pause)())).unwrap();
    });
    let stall = program.wait_for("stall");
    program.wait_for("stuck");

    let text = program.ask("dump", &["--timeout=110"]).success();
    assert_all_say(&program, &format!("stuck: message from {stall}, for "));
    assert!(text.contains("pending  unknown: the loop did not answer in time"), "{text}");
    assert!(text.contains(&format!("running  message from {stall}, for ")), "{text}");
    let dump = &program.json("dump", &["--timeout=1"])["loops"][0];
    assert_eq!(
        (&dump["pending"], &dump["running"][1]["origin"]),
        (&Value::Null, &stall.clone().into())
    );
    assert_eq!(program.ps()[0]["loops"][0]["running"][1]["origin"], stall);
    assert_eq!(program.json("top", &[])["loops"][0]["lines"][0]["origin"], stall);

    let file = program.json("trace", &[])["file"].as_str().unwrap().to_owned();
    let report = Ran::of(program.command().args(["report", &file])).success();
    assert!(report.contains(&format!("100%  {stall}  message, a stall of ")), "{report}");
    assert!(report.contains("and still running"), "{report}");

    program.resume();
    assert!(program.ask("dump", &[LONG]).success().contains("pending  nothing"));
}

#[test]
fn a_forgotten_barrier_is_named_beside_what_it_holds() {
    let program = Program::with_loop::<()>(|main, _| {
        mark("barrier", main.barrier()).detach();
        (0..3).for_each(|_| _ = mark("held", main.post(|_, _| {})));
    });
    let (barrier, held) = (program.wait_for("barrier"), program.wait_for("held"));
    let work =
        assert_waits(&program, &held, "barrier", &format!("Behind a barrier, posted at {barrier}"));
    assert_eq!((&work["count"], &work["held_by"]), (&3.into(), &barrier.into()));
}

#[test]
fn a_timer_in_the_wrong_mode_is_told_from_one_that_is_not_due() {
    let program = Program::with_loop::<()>(|main, _| {
        let timer = mark("misplaced", main.timer(Duration::ZERO, |_, _, _| {}));
        timer.with_modes([DIALOG]).detach();
        mark("later", main.timer(HOUR, |_, _, _| {})).detach();
    });
    let work = assert_waits(&program, &program.wait_for("misplaced"), "mode", "Not in this mode");
    assert_eq!(work["modes"][0], "dialog");
    assert!(program.ask("dump", &[LONG]).success().contains("; runs only in dialog"));
    assert_waits(&program, &program.wait_for("later"), "not_due", "Not due");
}

#[test]
fn a_message_that_waits_for_a_dialog_names_the_line_that_opened_it() {
    let program = Program::with_loop::<()>(|main, _| {
        let dialog = |state: &mut (), main: &RunLoop<()>| {
            let _open = main.timer(HOUR, |_, _, _| {}).with_modes([DIALOG]);
            main.perform(DIALOG, |_, _| mark("open", ())).unwrap();
            _ = mark("dialog", main).run_in(state, DIALOG);
        };
        main.post(dialog).unwrap();
        mark("held", main.post(|_, _| {})).unwrap();
    });
    program.wait_for("open");
    let heading = format!("Not in this mode, entered at {}", program.wait_for("dialog"));
    assert_waits(&program, &program.wait_for("held"), "mode", &heading);
    assert_eq!(program.json("dump", &[LONG])["loops"][0]["mode"], "dialog");
}

#[test]
fn a_job_and_a_thread_that_a_scene_holds_are_both_shown() {
    let program = Program::with_loop::<()>(|main, _| {
        mark("scene", main.stage().scene("launch", HOUR)).detach();
        mark("job", main.defer(HOUR, |_, _, _| ControlFlow::Break(()))).detach();
        let gate = main.stage().gate("indexing");
        thread::spawn(move || mark("worker", gate).wait(HOUR));
    });
    let (scene, worker) = (program.wait_for("scene"), program.wait_for("worker"));
    let heading = format!("Held by a scene, opened at {scene}");
    assert_waits(&program, &program.wait_for("job"), "scene", &heading);
    wait_until("the worker to be held", || {
        let text = program.ask("dump", &[LONG]).success();
        text.contains(&format!("scene    launch from {scene}"))
            && text.contains(&format!("held     indexing from {worker}"))
    });
}

#[test]
fn top_charges_each_line_its_own_time_within_the_window() {
    const MS: Duration = Duration::from_millis(1);
    let program = Program::spawn(|| {
        let (main, clock) = RunLoop::<()>::simulated().unwrap();
        let _inspector = Inspector::start(&main).unwrap();
        let frames = main.frames(Hz(100), |_, _, _| {}).unwrap();
        frames.request();
        let opener = move |state: &mut (), main: &RunLoop<()>| {
            clock.advance(30 * MS);
            let work = move |_: &mut (), _: &RunLoop<()>| clock.advance(20 * MS);
            mark("inner", main.perform(DIALOG, work)).unwrap();
            main.run_in(state, DIALOG).unwrap();
        };
        mark("opener", main.post(opener)).unwrap();
        main.run_in(&mut (), Mode::DEFAULT).unwrap();
        mark("done", pause)();
    });
    let [inner, opener, _] = ["inner", "opener", "done"].map(|name| program.wait_for(name));
    let brief = |window: &str| {
        let top = &program.json("top", &["--window", window])["loops"][0];
        assert_eq!(
            top["frames"],
            json!([{ "at_ms": -40.0, "time_ms": 40.0, "budget_ms": 10.0, "late": true }])
        );
        let [first, second] =
            [0, 1].map(|n| [&top["lines"][n]["origin"], &top["lines"][n]["self_ms"]]);
        json!([top["window_ms"], top["busy_ms"], first, second])
    };
    assert_eq!(brief("5000"), json!([50.0, 50.0, [opener, 30.0], [inner, 20.0]]));
    assert_eq!(brief("25"), json!([25.0, 25.0, [inner, 20.0], [opener, 5.0]]));
}

#[test]
fn top_shows_the_longest_that_a_lines_work_waited_in_the_queue() {
    let program = Program::spawn(|| {
        let (main, clock) = RunLoop::<()>::simulated().unwrap();
        let (_inspector, clock) = (Inspector::start(&main).unwrap(), std::rc::Rc::new(clock));
        for millis in [30, 12, 1] {
            let (clock, length) = (clock.clone(), Duration::from_millis(millis));
            mark("post", main.post(move |_, _| clock.advance(length))).unwrap();
        }
        main.run_in(&mut (), Mode::DEFAULT).unwrap();
        mark("done", pause)();
    });
    let [post, _] = ["post", "done"].map(|name| program.wait_for(name));
    assert_eq!(program.json("top", &[])["loops"][0]["lines"][0]["waited_ms"], 42.0);
    let text = program.ask("top", &[]).success();
    let table = "  BUSY      SELF   LONGEST    WAITED   CALLS  KIND     LINE\n\
                 100.0%   43.0 ms   30.0 ms   42.0 ms       3  message  ";
    assert!(text.contains(&format!("{table}{post}\n")), "{text}");
}

#[test]
fn the_loops_of_a_process_share_a_socket_and_a_trace() {
    let program = Program::with_loop::<()>(|main, _| {
        Inspector::start(main).unwrap().detach();
        add_loop("other");
    });
    let [listed] = &program.ps()[..] else { panic!() };
    assert_eq!(
        (listed["loops"].as_array().unwrap().len(), &listed["loops"][1]["name"]),
        (2, &"other".into())
    );
    program.ask("trace", &["-o", "both.json"]).success();
    let report = Ran::of(program.command().args(["report", "both.json"])).success();
    assert_eq!(report.matches("\nLoop ").count(), 2, "{report}");
}

#[test]
fn a_trace_replaces_only_the_file_that_it_is_told_to() {
    let program = Program::with_loop::<()>(|_, _| {});
    let (pid, files) =
        (program.pid(), [(); 2].map(|()| program.json("trace", &[])["file"].clone()));
    assert_eq!(files, [format!("trace-{pid}.json"), format!("trace-{pid}-2.json")]);

    let old = program.home.path().join("old.json");
    fs::write(&old, "old").unwrap();
    program.ask("trace", &["-o", "old.json"]).success();
    for text in [fs::read_to_string(old).unwrap(), program.ask("trace", &["-o", "-"]).success()] {
        assert!(text.parse::<Value>().unwrap()["traceEvents"].is_array());
    }
    let ran = program.ask("trace", &["-o", "absent/t.json"]);
    assert!(ran.complaint(2).starts_with("cannot write absent/t.json"));
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_a_new_one_obeys_the_umask() {
    let program = Program::with_loop::<()>(|_, _| {});
    let path = program.home.path().join("t.json");
    let mode_after_saving = || {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"umask 027 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_mainspring")]);
        shell.args(["trace", &program.pid().to_string(), "-o"]).arg(&path);
        Ran::of(shell.env(VARIABLE, program.folder())).success();
        fs::metadata(&path).unwrap().mode() & 0o777
    };
    assert_eq!(mode_after_saving(), 0o640);
    for mode in [0o666, 0o600] {
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        assert_eq!(mode_after_saving(), mode);
    }
}

#[test]
fn names_from_a_program_stay_text() {
    const NAME: &str = "a\x1b[2J\n\u{9b}\u{202e}z";
    let program = Program::with_loop::<()>(|main, _| {
        main.stage().scene(NAME, HOUR).detach();
        main.timer(HOUR, |_, _, _| {}).with_modes([Mode::new(NAME)]).detach();
        add_loop(NAME);
    });
    let pid = &*program.pid().to_string();
    program.ask("trace", &["-o", "t.json"]).success();
    for words in [&["ps"][..], &["dump", pid, LONG], &["top", pid], &["report", "t.json"]] {
        let text = Ran::of(program.command().args(words)).success();
        assert!(text.contains(r"a\u{1b}[2J\n\u{9b}\u{202e}z"), "{text}");
        let json = Ran::of(program.command().args(words).arg("--json")).success();
        assert!(json.contains(r"a\u001b[2J\n\u009b\u202ez"), "{json}");
        assert!(!(text + &json).contains(['\x1b', '\u{9b}', '\u{202e}']));
    }
}

#[test]
fn a_dump_lists_offloads_and_the_senders_that_wait_for_room() {
    let program = Program::spawn(|| {
        // The simulated pool has four cores, and here stands still once the callback pauses.
        let (main, clock) = RunLoop::<()>::simulated().unwrap();
        let _inspector = Inspector::start(&main).unwrap();
        let _stream = main.offload_stream(1, |out| while out.send(()).is_ok() {}, |_, _, _| {});
        let _busy = [(); 6].map(|()| main.offload(|it| it.simulate_work(HOUR), |_, _, _| {}));
        clock.advance(Duration::from_secs(1));
        mark("stuck", pause)();
    });
    program.wait_for("stuck");
    let text = program.ask("dump", &["--timeout=1"]).success();
    for words in
        ["running: 4 offloads", "waiting: 1 offload", "queued: 2 offloads", "for room to send"]
    {
        assert!(text.contains(&format!("{words} from {}", file!())), "no {words}:\n{text}");
    }
    let dump = &program.json("dump", &["--timeout=1"])["loops"][0];
    assert_eq!([&dump["offloads"][0]["age_ms"], &dump["senders"][0]["age_ms"]], [1000.0; 2]);
}
