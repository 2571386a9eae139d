//! When the viewer opens scenes, and which work makes way for them.

use std::io::{self, BufWriter};
use std::path::Path;

use mainspring::Run;
use mainspring_heap::Daemon;
use terminput::{KeyModifiers, MouseEvent, MouseEventKind, ScrollDirection};

use super::*;
use crate::log::CHUNK;
use crate::scenes::{LAUNCH_LIMIT, SCROLL_LIMIT};

impl Rig {
    fn scenes(&self) -> Vec<String> {
        self.main.stage().open_scenes().iter().map(|scene| scene.name().to_owned()).collect()
    }

    /// For each unfinished offload, oldest first, whether it is urgent.
    fn urgency(&self) -> Vec<bool> {
        self.main.record(64).unwrap().read().offloads().iter().map(|it| it.is_urgent()).collect()
    }

    /// Lets the offloads get on while the clock stands still.
    fn freeze_until(&mut self, done: impl Fn(&Viewer) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !done(&self.state.viewer) {
            assert!(Instant::now() < deadline, "stuck at line {}", self.state.viewer.lines());
            self.main
                .run_in(&mut self.state, Run::new(Mode::DEFAULT).limit(Duration::ZERO))
                .unwrap();
            std::thread::yield_now();
        }
    }
}

/// Lines of eight bytes that fill `count` chunks.
fn chunks(count: usize) -> String {
    "a line.\n".repeat(count * CHUNK / 8)
}

#[test]
fn the_launch_lasts_until_a_full_screen_is_drawn() {
    let (pipe, mut writer) = io::pipe().unwrap();
    let mut rig = Rig::new(setup_for(pipe));
    rig.pass(LAUNCH_LIMIT / 2);
    assert_eq!(rig.scenes(), ["launch"]);
    writer.write_all("line\n".repeat(20).as_bytes()).unwrap();
    rig.freeze_until(|viewer| viewer.lines() == 20);
    assert_eq!(rig.scenes(), ["launch"]);
    rig.pass(10 * MILLISECOND);
    assert!(rig.scenes().is_empty());
}

#[test]
fn each_key_and_turn_of_the_wheel_renews_the_scroll() {
    let mut rig = hundred_lines();
    let kind = MouseEventKind::Scroll(ScrollDirection::Down);
    let wheel = MouseEvent { kind, column: 0, row: 0, modifiers: KeyModifiers::NONE };
    let keys = ["j", " ", "k", "\x1b[C"].map(|key| Event::parse_from(key.as_bytes()).unwrap());
    for event in keys.into_iter().chain([Some(Event::Mouse(wheel))]) {
        rig.state.viewer.on_event(&rig.main, &event.unwrap());
        rig.pass(SCROLL_LIMIT - MILLISECOND);
        assert_eq!(rig.scenes(), ["scroll"]);
    }
    rig.pass(MILLISECOND);
    assert!(rig.scenes().is_empty());
}

#[test]
fn the_first_screen_is_indexed_at_launch_however_many_chunks_it_takes() {
    let mut rig = Rig::new(setup(&format!("{}\n", "x".repeat(CHUNK)).repeat(5)));
    rig.freeze_until(Viewer::is_settled);
    assert_eq!((rig.state.viewer.lines(), rig.scenes()), (5, vec!["launch".to_owned()]));
}

#[test]
fn indexing_is_urgent_only_while_the_screen_reaches_the_end_of_the_index() {
    let (pipe, mut writer) = io::pipe().unwrap();
    let mut rig = Rig::new(setup_for(pipe));
    assert_eq!(rig.urgency(), [true]);
    writer.write_all("line\n".repeat(100).as_bytes()).unwrap();
    rig.freeze_until(|viewer| viewer.lines() == 100);
    assert_eq!(rig.urgency(), [false]);
    rig.press("G");
    assert_eq!(rig.urgency(), [true]);
}

#[test]
fn a_search_is_urgent_only_until_the_hit_that_the_user_asked_for() {
    let mut rig = Rig::settled(&format!("{0}needle\n{0}", chunks(4)));
    rig.press("j/needle\r");
    assert_eq!(rig.urgency().last(), Some(&true));
    rig.freeze_until(|viewer| viewer.current_hit.is_some());
    assert_eq!(rig.urgency().last(), Some(&false));
}

#[test]
fn old_hits_and_a_rotated_files_index_are_left_to_the_heap_daemon_until_the_scroll_ends() {
    let mut rig = hundred_lines();
    let daemon = Daemon::new(rig.main.stage()).unwrap();
    let _entered = daemon.enter();
    rig.expect("/line\r", "line 1");
    let old_file = Arc::downgrade(&rig.state.viewer.log.file);

    rig.press("j");
    rig.state.viewer.restart(&rig.main, Log::of(b"line\n"), Restart::Rotated);
    rig.state.viewer.end_search();
    daemon.catch_up();
    // The index, the hits in the old file, and those in the new.
    assert_eq!((daemon.stats().backlog(), daemon.stats().drops()), (3, 0));
    assert!(old_file.strong_count() > 0);

    rig.pass(SCROLL_LIMIT);
    daemon.catch_up();
    assert_eq!((daemon.stats().backlog(), daemon.stats().drops()), (0, 3));
}

/// How long indexing and searching take on the real clock.
fn time_to_settle(log: &Path, search: Option<(&str, Syntax)>, scrolls: bool) -> Duration {
    let main = RunLoop::<State>::new().unwrap();
    let frames = main.frames(FRAME_RATE, move |state, _, _| {
        state.screen = render(&mut state.viewer, 120, 40);
        if scrolls {
            state.viewer.scroll_around(3);
        }
    });
    let pattern = search.map(|(text, syntax)| Pattern::new(text.as_bytes(), syntax).unwrap());
    let input = Input::open(log).unwrap().unwatched();
    let setup = Setup { input, pattern, syntax: Syntax::Plain, follow: false };

    let start = Instant::now();
    let viewer = Viewer::new(&main, frames.unwrap(), setup);
    let mut state = State { viewer, screen: String::new(), frames: 0 };
    while !state.viewer.is_settled() {
        main.run_in(&mut state, Run::new(Mode::DEFAULT).limit(MILLISECOND)).unwrap();
    }
    start.elapsed()
}

#[test]
#[ignore = "a measurement, for a release build on a quiet machine"]
fn endless_scrolling_less_than_triples_the_time_for_two_million_lines() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut writer = BufWriter::new(&log);
    for line in 0..2_000_000 {
        let level = if line % 10 == 0 { "ERROR" } else { "INFO " };
        writeln!(writer, "{line:08} {level} {:-<77}", "request served").unwrap();
    }
    writer.flush().unwrap();

    for search in [None, Some(("ERROR", Syntax::Plain)), Some((r"\d0 E\w+", Syntax::Regex))] {
        let pairs =
            [(); 15].map(|()| [false, true].map(|it| time_to_settle(log.path(), search, it)));
        let [usual, scrolling] = [0, 1].map(|side| {
            let mut times = pairs.map(|pair| pair[side]);
            times.sort();
            times[times.len() / 2]
        });
        let ratio = scrolling.div_duration_f64(usual);
        println!(
            "{search:?}: {usual:.0?} usually, {scrolling:.0?} while scrolling, {ratio:.2} times"
        );
        assert!(ratio < 3.0);
    }
}
