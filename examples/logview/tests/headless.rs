//! The real program with no terminal, checked against grep.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;
use tempfile::NamedTempFile;

const GENERATED_LINES: u64 = 200_000;

fn logview() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_logview"));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

/// Everything that is hard to show, in a log that spans many chunks and has no last newline.
fn awkward_log() -> Vec<u8> {
    let mut log = "dos ERROR\r.\r\n\n日本語 error\n".as_bytes().to_vec();
    log.extend(b"caf\xe9 \0 a.c\n\x1b]0;title\x07\x1b[2JERROR ERROR\n");
    log.extend("x".repeat(10_000_000).bytes().chain(*b"ERROR abc\n"));
    for line in 0..30_000 {
        writeln!(log, "{} request {line}", ["INFO", "WARN", "ERROR"][line % 3]).unwrap();
    }
    log.extend(b"last ERROR");
    log
}

fn stdout(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn report(child: Child) -> Value {
    serde_json::from_str(&stdout(child)).unwrap()
}

fn grep_count(syntax: &str, text: &OsStr, file: &Path) -> u64 {
    let mut grep = Command::new("grep");
    grep.env("LC_ALL", "C").args(["-a", "-c", syntax, "-e"]).arg(text).arg(file);
    String::from_utf8(grep.output().unwrap().stdout).unwrap().trim().parse().unwrap()
}

#[track_caller]
fn assert_fails(command: &mut Command, cause: &str) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let error = String::from_utf8(stderr).unwrap();
    assert_eq!((status.code(), stdout), (Some(2), vec![]), "{error}");
    assert!(error.starts_with("logview: ") && error.contains(cause), "{error}");
    assert!(!error.strip_suffix('\n').unwrap().contains(char::is_control), "{error:?}");
}

#[test]
fn lines_and_matches_are_counted_as_grep_counts_them() {
    let file = file_of(&awkward_log());
    let plain = [&b"ERROR"[..], b"a.c", b"", b"caf\xe9", b"-"].map(|text| ("-F", text));
    let regex = [&b"ERROR$"[..], b"^x+E|^$", b"[0-9][^a]+WARN"].map(|text| ("-E", text));
    let start = |(syntax, text)| {
        let text = OsStr::from_bytes(text);
        let mut command = logview();
        command.arg(file.path()).args((syntax == "-E").then_some("--regex"));
        (syntax, text, command.args(["--json", "--search"]).arg(text).spawn().unwrap())
    };
    let runs: Vec<_> = plain.into_iter().chain(regex).map(start).collect();
    for (syntax, text, child) in runs {
        let report = report(child);
        assert_eq!(report["lines"], grep_count("-F", "".as_ref(), file.path()));
        assert_eq!(report["matches"], grep_count(syntax, text, file.path()), "{syntax} {text:?}");
    }
}

#[test]
fn a_gzipped_utf16_or_coloured_log_gives_what_the_plain_one_gives() {
    let text = "INFO café\r\nERROR disk é\r\n".repeat(50);
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    let coloured = text.replace("ERROR", "\x1b[31mERROR\x1b[0m").replace('é', "e\u{301}");
    let files =
        [utf16, gzip.finish().unwrap(), coloured.into(), text.into()].map(|it| file_of(&it));
    let start =
        |file: &NamedTempFile| logview().arg(file.path()).args(["-Es", "^ERROR disk é$"]).spawn();
    for output in files.each_ref().map(start).map(|child| stdout(child.unwrap())) {
        assert!(
            output.contains(" INFO café\n") && output.contains("lines 100, matches 50,"),
            "{output}"
        );
    }
}

#[test]
fn standard_input_is_read_whether_or_not_it_is_named() {
    let log = awkward_log();
    let file = file_of(&log);
    let start = |name: Option<&str>, stdin: Stdio| {
        let mut command = logview();
        let mut child =
            command.args(["--json", "-sERROR"]).args(name).stdin(stdin).spawn().unwrap();
        if let Some(mut pipe) = child.stdin.take() {
            pipe.write_all(&log).unwrap();
        }
        child
    };
    let redirected = start(None, File::open(&file).unwrap().into());
    let runs = [redirected, start(None, Stdio::piped()), start(Some("-"), Stdio::piped())];
    for report in runs.map(report) {
        assert_eq!((&report["lines"], &report["matches"]), (&30_007.into(), &10_004.into()));
    }
}

#[test]
fn with_nothing_to_read_the_log_is_generated_unless_an_input_is_named() {
    let empty = file_of(b"");
    let (silent, _kept_open) = io::pipe().unwrap();
    let runs = [
        (logview().arg("--json").spawn(), GENERATED_LINES),
        (logview().arg("--json").stdin(Stdio::piped()).spawn(), GENERATED_LINES),
        (logview().arg("--json").stdin(silent).spawn(), GENERATED_LINES),
        (logview().args(["--json", "-"]).stdin(Stdio::piped()).spawn(), 0),
        (logview().arg("--json").arg(empty.path()).spawn(), 0),
    ];
    let close_stdin = |(child, lines): (io::Result<Child>, u64)| {
        let mut child = child.unwrap();
        child.stdin = None;
        (child, lines)
    };
    for (child, lines) in runs.map(close_stdin) {
        assert_eq!(report(child)["lines"], lines);
    }
}

#[test]
fn the_last_screen_is_printed_as_harmless_text() {
    let mut file = tempfile::Builder::new().prefix("\x1b[2J").tempfile().unwrap();
    file.write_all(b"dos\r\n\x1b[3J\x1b[31mred\ncaf\xe9\n\xe6\x97\xa5\xe6\x9c\xac\tend").unwrap();
    let screen = stdout(logview().arg(file.path()).args(["-s", "\x1b[3"]).spawn().unwrap());
    let rows = "   1 dos\n   2 ^[[3Jred\n   3 caf\u{fffd}\n   4 日本    end\n";
    assert!(screen.starts_with(rows), "{screen}");
    assert!(screen.contains("^[[2J") && screen.contains("/^[[3 match 1 of 1"), "{screen}");
    assert!(screen.contains("lines 4, matches 1, frames "), "{screen}");
}

#[test]
fn a_run_lasts_for_its_flood_and_accounts_for_every_boundary() {
    let file = file_of(b"one line\n");
    let start = Instant::now();
    let child = logview().arg(file.path()).args(["--json", "--flood", "50000"]).spawn();
    let report = report(child.unwrap());
    let elapsed = start.elapsed();

    let boundaries = report["frames"].as_u64().unwrap() + report["missed"].as_u64().unwrap();
    assert!(elapsed >= 50_000 * Duration::from_micros(50), "{elapsed:?}");
    assert!((240..=(elapsed.as_secs_f64() * 120.0) as u64).contains(&boundaries), "{report}");
    assert!(report["worst_ms"].as_f64().unwrap() > 0.0, "{report}");
    assert_eq!(report.as_object().unwrap().len(), 5, "{report}");
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let file = file_of(b"one line\n");
    for argument in [file.path().as_os_str(), "--help".as_ref()] {
        let (_, closed) = io::pipe().unwrap();
        let output = logview().arg(argument).stdout(closed).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn bad_input_gets_one_line_that_names_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("no\n\x1b[2Jsuch.log");
    fs::create_dir(folder.path().join("logs")).unwrap();

    assert_fails(logview().arg(&missing), "no^J^[[2Jsuch.log: No such file");
    assert_fails(logview().arg(folder.path().join("logs")), "logs: is a directory");
    assert_fails(logview().arg(file_of(b"\xfd7zXZ\0..").path()), "pipe it in with xzcat");
    assert_fails(logview().arg(file_of(b"\x1f\x8b\x08").path()), "unexpected end of file");
    assert_fails(logview().args(["--regex", "--search", "a("]), "bad regex: unclosed group");
    assert_fails(logview().args(["--search", "a\nb"]), "cannot hold a newline");
    assert_fails(logview().args(["--flood", "-1"]), "invalid value '-1' for '--flood");
    assert_fails(logview().arg("--colour\r"), "unexpected argument '--colour");
    assert_fails(logview().env("TMPDIR", &missing), "cannot create a temporary file");
}
