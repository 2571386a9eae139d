//! The real program in a real terminal.

mod diagnostics;
#[path = "../../../../crates/mainspring-terminal/tests/tty/tmux.rs"]
mod tmux;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use self::tmux::Tmux;

fn start() -> Option<Tmux> {
    Tmux::start("logview", Path::new(env!("CARGO_BIN_EXE_logview")))
}

/// A shell beside `app.log`, whose lines are `line 1` to `line 1000`.
fn shell() -> Option<Tmux> {
    let tmux = start()?;
    append(&tmux, &(1..=1000).map(|line| format!("line {line}\n")).collect::<String>());
    Some(tmux)
}

/// logview, showing the top of `app.log`.
fn viewer() -> Option<Tmux> {
    let tmux = shell()?;
    tmux.run("sh -c 'echo $$ > pid; exec logview app.log'");
    tmux.expect("1-23 of 1000");
    Some(tmux)
}

fn pid(tmux: &Tmux) -> i32 {
    fs::read_to_string(tmux.path("pid")).unwrap().trim().parse().unwrap()
}

fn append(tmux: &Tmux, text: &str) {
    let file = File::options().create(true).append(true).open(tmux.path("app.log"));
    file.unwrap().write_all(text.as_bytes()).unwrap();
}

#[test]
fn keys_and_the_wheel_scroll_and_quitting_restores_the_terminal() {
    let Some(tmux) = viewer() else { return };
    tmux.press(&["Down", "PageDown"]);
    tmux.expect("25-47 of 1000");
    assert_eq!(tmux.query("#{alternate_on} #{mouse_sgr_flag}"), "1 1");
    tmux.type_text("\x1b[<65;5;5M\x1b[<65;5;5M\x1b[<64;5;5M");
    tmux.expect("28-50 of 1000");
    tmux.press(&["End"]);
    tmux.expect("1000 line 1000");
    tmux.press(&["q"]);
    tmux.expect_restored();
    tmux.expect("status 0.");
}

#[test]
fn a_search_is_highlighted_as_it_is_typed() {
    let Some(tmux) = viewer() else { return };
    tmux.type_text("/ne 77");
    tmux.expect("match 1 of 11");
    let coloured = tmux.command(&["capture-pane", "-p", "-e"]);
    assert!(coloured.contains("mne 77\x1b[") || coloured.contains("mne 77\n"), "{coloured:?}");
    tmux.press(&["Enter", "n"]);
    tmux.expect("770 line 770");
}

#[test]
fn keys_work_while_the_log_comes_from_a_pipe() {
    let Some(tmux) = shell() else { return };
    tmux.run("tail -n +1 -f app.log | logview");
    tmux.expect("1-23 of 1000");
    tmux.press(&["G"]);
    append(&tmux, "fresh\n");
    tmux.expect("1001 fresh");
    // The prompt comes back only if tail is interrupted too.
    tmux.press(&["C-c"]);
    tmux.expect_restored();
}

#[test]
fn a_file_is_followed_and_searched_through_truncation_and_rotation() {
    let Some(tmux) = shell() else { return };
    tmux.run("logview --follow --search hit app.log");
    tmux.expect("978-1000 of 1000");
    append(&tmux, "hit appended\n");
    tmux.expect("1001 hit appended");
    tmux.expect("1 match");

    fs::write(tmux.path("app.log"), "hit\nhit truncated\n").unwrap();
    tmux.expect("2 hit truncated");
    tmux.expect("was truncated  /hit 2 matches");

    fs::rename(tmux.path("app.log"), tmux.path("app.log.1")).unwrap();
    append(&tmux, "hit\nhit\nhit rotated\n");
    tmux.expect("3 hit rotated");
    tmux.expect("was replaced  /hit 3 matches");
}

#[test]
fn the_help_holds_the_log_still_and_yet_is_redrawn() {
    let Some(tmux) = viewer() else { return };
    tmux.press(&["G", "?"]);
    tmux.expect("any key closes this");
    append(&tmux, "fresh\n");
    tmux.command(&["resize-window", "-x", "100", "-y", "30"]);
    tmux.expect("972-1000 of 1000");
    tmux.expect("any key closes this");
    tmux.press(&["q"]);
    tmux.expect("1001 fresh");
    assert!(!tmux.screen().contains("any key closes this"));
}

#[test]
fn escape_sequences_in_a_log_are_shown_and_not_obeyed() {
    let Some(tmux) = start() else { return };
    append(&tmux, "日本語\r\n\x1b]2;obeyed\x07\x1b[?1049l\x1b[2J");
    tmux.run("logview app.log");
    tmux.expect("1 日本語\n   2 ^[]2;obeyed^G^[[?1049l^[[2J\n");
    assert_ne!(tmux.query("#{pane_title}"), "obeyed");
}

#[test]
fn a_signal_restores_the_terminal_even_from_the_help() {
    let Some(tmux) = viewer() else { return };
    tmux.press(&["?"]);
    tmux.expect("any key closes this");
    kill_process(Pid::from_raw(pid(&tmux)).unwrap(), Signal::TERM).unwrap();
    tmux.expect_restored();
    tmux.expect("status 143.");
}

#[test]
fn wide_characters_leave_nothing_behind_when_they_scroll() {
    let Some(tmux) = start() else { return };
    append(&tmux, &"abcdef\n日本語\na\n".repeat(20));
    tmux.run("logview app.log");
    tmux.expect("1-23 of 60");
    tmux.press(&["j"]);
    tmux.expect("   2 日本語\n   3 a\n   4 abcdef\n");
    tmux.press(&["j"]);
    tmux.expect("   3 a\n   4 abcdef\n   5 日本語\n");
}

#[test]
fn a_fifo_is_shown_and_can_be_quit_before_it_has_a_writer() {
    let Some(tmux) = start() else { return };
    tmux.run("mkfifo fifo; logview fifo");
    tmux.expect("no lines");
    tmux.press(&["q"]);
    tmux.expect_restored();
    tmux.expect("status 0.");

    tmux.run("rm fifo; mkfifo fifo; logview fifo");
    tmux.expect("no lines");
    fs::write(tmux.path("fifo"), "at last\n").unwrap();
    tmux.expect("1 at last");
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_viewer_never_wakes() {
    let Some(tmux) = viewer() else { return };
    tmux.press(&["G"]);
    tmux.expect("following");
    // Each thread's time on a processor, and how often it got one.
    let activity = || -> Vec<_> {
        let threads = fs::read_dir(format!("/proc/{}/task", pid(&tmux))).unwrap().flatten();
        let read = |thread: &fs::DirEntry, name| fs::read_to_string(thread.path().join(name)).ok();
        threads.map(|thread| (read(&thread, "stat"), read(&thread, "status"))).collect()
    };
    tmux.wait_until("a second without activity", || {
        let before = activity();
        std::thread::sleep(std::time::Duration::from_secs(1));
        before == activity()
    });
}
