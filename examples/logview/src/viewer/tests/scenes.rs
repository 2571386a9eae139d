//! When the viewer opens scenes, and which work makes way for them.

use std::io;

use mainspring_heap::Daemon;

use super::*;
use crate::log::CHUNK;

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
        while !done(&self.viewer) {
            assert!(Instant::now() < deadline, "stuck at line {}", self.viewer.lines());
            self.pass(Duration::ZERO);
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
    rig.pass(500 * MILLISECOND);
    assert_eq!(rig.scenes(), ["launch"]);
    writer.write_all("line\n".repeat(20).as_bytes()).unwrap();
    rig.freeze_until(|viewer| viewer.lines() == 20);
    rig.pass(10 * MILLISECOND);
    assert!(rig.scenes().is_empty());
}

#[test]
fn the_first_screen_is_indexed_at_launch_however_many_chunks_it_takes() {
    let mut rig = Rig::new(setup(&format!("{}\n", "x".repeat(CHUNK)).repeat(5)));
    rig.freeze_until(Viewer::is_settled);
    assert_eq!((rig.viewer.lines(), rig.scenes()), (5, vec!["launch".to_owned()]));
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
    let old_file = Arc::downgrade(&rig.viewer.log.file);

    rig.press("j");
    rig.viewer.restart(&rig.main, Log::of(b"line\n"), Restart::Rotated);
    rig.viewer.end_search();
    daemon.catch_up();
    // The index, the hits in the old file, and those in the new.
    assert_eq!((daemon.stats().backlog(), daemon.stats().drops()), (3, 0));
    assert!(old_file.strong_count() > 0);

    rig.pass(150 * MILLISECOND);
    daemon.catch_up();
    assert_eq!((daemon.stats().backlog(), daemon.stats().drops()), (0, 3));
}
