//! The reader on a real loop, and real files.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use mainspring::pool::{Offload, Streamed};
use mainspring::{Mode, Run, RunLoop};
use tempfile::TempDir;

use super::Restart::{Copied, Rotated, Truncated};
use super::reader::Update;
use super::*;

impl Log {
    /// A log of `bytes`, wholly indexed.
    pub fn of(bytes: &[u8]) -> Self {
        let mut log = Self::new(temporary_file().unwrap());
        log.file.write_all_at(bytes, 0).unwrap();
        log.index.append(index::Chunk::scan(bytes, 0));
        log
    }
}

/// What a reader's updates have built.
struct Seen {
    log: Log,
    restarts: Vec<Restart>,
    is_caught_up: bool,
    failure: Option<String>,
}

struct Reading {
    main: RunLoop<Seen>,
    seen: Seen,
    _offload: Offload,
}

impl Reading {
    fn new(Input { file, feed, .. }: Input) -> Self {
        let main = RunLoop::<Seen>::new().unwrap();
        let log = Log::new(file.clone());
        let seen = Seen { log, restarts: Vec::new(), is_caught_up: false, failure: None };
        let _offload = main.offload_stream(
            BACKLOG,
            |outlet| reader::read(file, feed, outlet),
            |seen, _, updates| match updates {
                Streamed::Items(updates) => updates.into_iter().for_each(|it| seen.apply(it)),
                Streamed::End(end) => {
                    seen.failure = end.unwrap().err().map(|error| error.to_string());
                    seen.is_caught_up = true;
                }
            },
        );
        Self { main, seen, _offload }
    }

    fn of(path: &Path) -> Self {
        Self::new(Input::open(path).unwrap())
    }

    #[track_caller]
    fn wait_until(&mut self, done: impl Fn(&Seen) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !done(&self.seen) {
            let Seen { restarts, failure, .. } = &self.seen;
            assert!(Instant::now() < deadline, "{:?} {restarts:?} {failure:?}", self.seen.lines());
            let run = Run::new(Mode::DEFAULT).once().limit(Duration::from_secs(1));
            self.main.run_in(&mut self.seen, run).unwrap();
        }
    }

    #[track_caller]
    fn wait_for(&mut self, lines: &[&str], restarts: &[Restart]) {
        self.wait_until(|it| it.is_caught_up && it.lines() == lines && it.restarts == restarts);
    }
}

impl Seen {
    fn apply(&mut self, update: Update) {
        self.is_caught_up = matches!(update, Update::CaughtUp);
        match update {
            Update::Grew { chunk, .. } => self.log.index.append(chunk),
            Update::CaughtUp => {}
            Update::Restarted { file, cause } => {
                self.log = Log::new(file);
                self.restarts.push(cause);
            }
        }
    }

    fn lines(&self) -> Vec<String> {
        let read = |line| String::from_utf8_lossy(&self.log.read(line, 0..99).unwrap()).into();
        (0..self.log.index.lines()).map(read).collect()
    }
}

/// `logs/today/app.log`, with these contents.
fn log_file(contents: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("logs/today/app.log");
    append(&path, contents);
    (folder, path)
}

/// A file with the one line `old`, which has been read.
fn followed_file() -> (TempDir, PathBuf, Reading) {
    let (folder, path) = log_file("old\n");
    let mut reading = Reading::of(&path);
    reading.wait_for(&["old"], &[]);
    (folder, path, reading)
}

fn append(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(bytes.as_ref()).unwrap();
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(order).collect()
}

#[test]
fn a_part_of_a_line_reaches_neither_into_the_next_nor_past_a_truncation() {
    let log = Log::of(b"first\nsecond\n");
    assert_eq!([1..3, 4..9, 7..9].map(|part| log.read(0, part).unwrap()), [&b"ir"[..], b"t", b""]);
    log.file.set_len(3).unwrap();
    assert_eq!([0, 1].map(|line| log.read(line, 0..100).unwrap()), [&b"fir"[..], b""]);
}

#[test]
fn a_line_written_in_halves_is_one_line() {
    let (_folder, path, mut reading) = followed_file();
    append(&path, "ha");
    reading.wait_for(&["old", "ha"], &[]);
    append(&path, "lf\n");
    reading.wait_for(&["old", "half"], &[]);
}

#[test]
fn a_truncated_file_starts_again_even_if_it_has_grown_back() {
    let (_folder, path, mut reading) = followed_file();
    fs::write(&path, "").unwrap();
    reading.wait_for(&[], &[Truncated]);
    append(&path, "new\n");
    reading.wait_for(&["new"], &[Truncated]);
    File::options().write(true).open(path).unwrap().write_all(b"longer than before\n").unwrap();
    reading.wait_for(&["longer than before"], &[Truncated; 2]);
}

#[test]
fn the_late_lines_of_a_rotated_file_are_kept_before_and_after_its_successor_has_any() {
    let (_folder, path, mut reading) = followed_file();
    let rotated = path.with_extension("1");
    fs::rename(&path, &rotated).unwrap();
    append(&path, "");
    append(&rotated, "late\n");
    reading.wait_for(&["old", "late"], &[]);
    append(&path, "new\n");
    reading.wait_for(&["new"], &[Rotated]);
    append(&rotated, "later\nha");
    reading.wait_for(&["new", "later"], &[Rotated, Copied]);
    append(&path, "newer\n");
    reading.wait_for(&["new", "later", "newer"], &[Rotated, Copied]);
    append(&rotated, "lf\n");
    reading.wait_for(&["new", "later", "newer", "half"], &[Rotated, Copied]);
}

#[test]
fn a_file_that_is_deleted_or_renamed_over_gives_way() {
    let (_folder, path, mut reading) = followed_file();
    fs::remove_file(&path).unwrap();
    append(&path, "second\n");
    reading.wait_for(&["second"], &[Rotated]);
    append(&path.with_extension("new"), "third\n");
    fs::rename(path.with_extension("new"), &path).unwrap();
    reading.wait_for(&["third"], &[Rotated; 2]);
}

#[test]
fn the_name_is_followed_when_any_folder_in_it_is_swapped() {
    for swapped in ["logs", "logs/today"] {
        let (folder, path, mut reading) = followed_file();
        // Once this is seen, the reader is waiting for the system.
        append(&path, "more\n");
        reading.wait_for(&["old", "more"], &[]);
        fs::rename(folder.path().join(swapped), folder.path().join("archive")).unwrap();
        append(&path, "new\n");
        reading.wait_for(&["new"], &[Rotated]);
    }
}

#[test]
fn the_name_is_followed_when_any_link_in_it_is_repointed() {
    // The path, the link that is repointed, and that link's two targets.
    for (name, link, old, new) in [
        ("current", "current", "logs/today/app.log", "next/app.log"),
        ("current/app.log", "current", "logs/today", "next"),
        ("outer/app.log", "inner", "logs/today", "next"),
    ] {
        let (folder, path) = log_file("old\n");
        let at = |name| folder.path().join(name);
        symlink("inner", at("outer")).unwrap();
        symlink(old, at(link)).unwrap();
        let mut reading = Reading::of(&at(name));
        append(&path, "more\n");
        reading.wait_for(&["old", "more"], &[]);
        append(&at("next/app.log"), "new\n");
        fs::remove_file(at(link)).unwrap();
        symlink(new, at(link)).unwrap();
        reading.wait_for(&["new"], &[Rotated]);
    }
}

#[test]
fn gzip_and_utf16_give_the_plain_lines_from_a_file_or_a_slow_pipe() {
    /// Gives a byte at a time.
    struct Slow(std::vec::IntoIter<u8>);
    impl io::Read for Slow {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            Ok(buffer.iter_mut().zip(&mut self.0).take(1).map(|(to, byte)| *to = byte).count())
        }
    }
    let text = "né\n🦀";
    let (little, big) = (utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes));
    for bytes in [gzip(text), [gzip("né\n"), gzip("🦀")].concat(), gzip(&little), little, big] {
        let (_folder, path) = log_file(&bytes);
        Reading::of(&path).wait_for(&["né", "🦀"], &[Copied]);
        let pipe = Input::from_stream(String::new(), Slow(bytes.into_iter())).unwrap();
        Reading::new(pipe).wait_for(&["né", "🦀"], &[]);
    }
}

#[test]
fn a_utf16_file_is_followed_from_empty_through_half_characters_and_truncation() {
    let (_folder, path) = log_file("");
    let mut reading = Reading::of(&path);
    reading.wait_for(&[], &[]);
    let bytes = utf16("a\n🦀\n", u16::to_le_bytes);
    append(&path, &bytes[..2]);
    reading.wait_for(&[], &[Copied]);
    append(&path, &bytes[2..9]);
    reading.wait_for(&["a"], &[Copied]);
    append(&path, &bytes[9..]);
    reading.wait_for(&["a", "🦀"], &[Copied]);
    fs::write(&path, "plain\n").unwrap();
    reading.wait_for(&["plain"], &[Copied, Truncated]);
}

#[test]
fn a_gzip_that_is_cut_short_gives_its_lines_and_an_error() {
    let bytes = gzip("one\ntwo\n");
    let (_folder, path) = log_file(&bytes[..bytes.len() - 4]);
    let mut reading = Reading::of(&path);
    reading.wait_for(&["one", "two"], &[Copied]);
    assert_eq!(reading.seen.failure.as_deref(), Some("unexpected end of file"));
}

#[test]
fn a_pipe_is_shown_before_it_ends() {
    let (pipe, mut writer) = io::pipe().unwrap();
    let mut reading = Reading::new(Input::from_stream(String::new(), pipe).unwrap());
    writer.write_all(b"1").unwrap();
    reading.wait_until(|seen| seen.lines() == ["1"]);
    writer.write_all(b"\ntwo").unwrap();
    reading.wait_until(|seen| seen.lines() == ["1", "two"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_differs_at_every_read_is_read_once() {
    let mut reading = Reading::of(Path::new("/proc/self/status"));
    reading.wait_until(|seen| seen.is_caught_up);
    assert_eq!(reading.seen.restarts, [Copied]);
    assert!(reading.seen.lines()[0].starts_with("Name:"));
}
