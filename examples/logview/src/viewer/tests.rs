//! The viewer on the simulated clock. Its offloads are simulated too, but for their waits on real files.

mod scenes;

use std::io::{Cursor, Write};
use std::time::{Duration, Instant};

use mainspring_terminal::{KeyCode, Screen};

use super::finding::DEBOUNCE;
use super::*;

const MILLISECOND: Duration = Duration::from_millis(1);

/// A viewer's setup for a log of `text`.
pub fn setup(text: &str) -> Setup {
    setup_for(Cursor::new(text.to_owned()))
}

fn setup_for(stream: impl std::io::Read + Send + 'static) -> Setup {
    let input = Input::from_stream("test.log".into(), stream).unwrap();
    Setup { input, pattern: None, syntax: Syntax::Plain, follow: false, flood: 0 }
}

/// A hundred lines, `line 1` to `line 100`.
fn hundred_lines() -> Rig {
    Rig::settled(&(1..=100).map(|line| format!("line {line}\n")).collect::<String>())
}

/// A viewer on a screen with room for nine lines.
struct Rig {
    main: RunLoop<Viewer>,
    viewer: Viewer,
    screen: Screen,
}

impl Rig {
    fn new(setup: Setup) -> Self {
        let (main, _) = RunLoop::simulated().unwrap();
        let (terminal, screen) = Terminal::in_memory(&main, 100, 10).unwrap();
        Self { viewer: Viewer::new(&main, terminal, setup), main, screen }
    }

    fn settled(text: &str) -> Self {
        let mut rig = Self::new(setup(text));
        rig.wait_until(Viewer::is_settled);
        rig
    }

    fn pass(&mut self, time: Duration) {
        self.screen.run_for(&self.main, &mut self.viewer, time).unwrap();
    }

    /// Lets the offloads get on, and then draws the result.
    fn wait_until(&mut self, done: impl Fn(&Viewer) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !done(&self.viewer) {
            assert!(Instant::now() < deadline, "stuck at:\n{}", self.screen.text());
            self.pass(MILLISECOND);
            std::thread::yield_now();
        }
        self.pass(10 * MILLISECOND);
    }

    /// Presses a key for each character, with no time between them.
    fn press(&mut self, keys: &str) {
        self.screen.type_text(keys);
        // Each pass delivers one.
        keys.chars().for_each(|_| self.pass(Duration::ZERO));
    }

    /// Presses keys, and returns the screen once all that they started is done.
    fn after(&mut self, keys: &str) -> String {
        self.press(keys);
        self.pass(DEBOUNCE + MILLISECOND);
        self.wait_until(|viewer| !viewer.is_searching());
        self.screen.text()
    }

    #[track_caller]
    fn expect(&mut self, keys: &str, text: &str) {
        let screen = self.after(keys);
        assert!(screen.contains(text), "{keys:?} did not show {text:?}:\n{screen}");
    }

    fn searched_text(&self) -> Option<&[u8]> {
        self.viewer.search.as_ref().map(|search| search.pattern.text())
    }
}

#[test]
fn keys_page_and_jump() {
    let mut rig = hundred_lines();
    rig.expect(" ", "10-18 of 100");
    rig.expect("u", "5-13 of 100");
    rig.expect(":429\x7f\r", "42-50 of 100");
    rig.expect("7g", "7-15 of 100");
    rig.expect("50%", "51-59 of 100");
    rig.expect(":12\x1b", "51-59 of 100");
    rig.expect("99999999999999999999999\r", "92-100 of 100");
    rig.expect("gG", "following  92-100 of 100");
}

#[test]
fn a_search_starts_only_when_typing_pauses() {
    let mut rig = hundred_lines();
    for key in ["/", "n", "e", " ", "7"] {
        rig.press(key);
        rig.pass(DEBOUNCE - MILLISECOND);
        assert_eq!(rig.searched_text(), None);
    }
    rig.pass(2 * MILLISECOND);
    assert_eq!(rig.searched_text(), Some(&b"ne 7"[..]));
}

#[test]
fn enter_does_not_wait_for_the_pause() {
    let mut rig = hundred_lines();
    rig.press("/7\r");
    assert_eq!(rig.searched_text(), Some(&b"7"[..]));
}

#[test]
fn a_new_search_gets_none_of_the_old_hits() {
    let mut rig = hundred_lines();
    rig.expect("/line\r/line 42\r", "match 1 of 1 ");
}

#[test]
fn escape_cancels_the_search_and_goes_back() {
    let mut rig = hundred_lines();
    rig.expect("20g/line 77", "77 line 77");
    rig.expect("7\x1b", "20-28 of 100");
    assert_eq!(rig.searched_text(), None);
}

#[test]
fn an_arrow_key_in_two_reads_scrolls_and_keeps_the_search() {
    let mut rig = hundred_lines();
    rig.expect("/line\r", "1-9 of 100");
    rig.press("\x1b");
    rig.pass(10 * MILLISECOND);
    rig.expect("[B", "/line match 1 of 100  2-10 of 100");
}

#[test]
fn a_letter_just_after_escape_is_two_keys_and_ctrl_c_leaves_a_prompt() {
    let mut rig = hundred_lines();
    rig.expect("/line\x1bj", "2-10 of 100");
    rig.expect("/line\x03j", "3-11 of 100");
    assert_eq!(rig.searched_text(), None);
}

#[test]
fn a_paste_goes_to_a_prompt_and_is_never_taken_for_keys() {
    let mut rig = hundred_lines();
    rig.expect("\x1b[200~jjq\x1b[201~", "1-9 of 100");
    rig.expect("/\x1b[200~line 42\rq\x1b[201~\r", "/line 42 match 1 of 1 ");
}

#[test]
fn keys_typed_ahead_pass_through_the_help_in_order() {
    hundred_lines().expect("j?qj?jj", "4-12 of 100");
}

#[test]
fn next_and_previous_start_from_the_screen_and_wrap() {
    let mut rig = hundred_lines();
    rig.expect("85g/0\r", "match 9 of 10");
    rig.expect("n", "match 10 of 10");
    rig.expect("n", "wrapped around  /0 match 1 of 10");
    rig.expect("N", "wrapped around  /0 match 10 of 10");
    rig.expect("45gN", "match 5 of 10");
}

#[test]
fn control_r_switches_between_plain_and_regex() {
    let mut rig = hundred_lines();
    rig.expect("/e .$", "0 matches  plain");
    rig.expect("\x12", "match 1 of 9  regex");
    rig.expect("(", "bad regex: unclosed group");
    rig.expect("\r", "bad regex: unclosed group");
}

#[test]
fn a_hit_far_along_a_line_is_brought_into_sight() {
    for filler in ["x", "日", "\t", "\x1b", "\x1b[31mx", "e\u{301}"] {
        let mut rig = Rig::settled(&format!("{}needle{0}end\n", filler.repeat(100_000)));
        rig.expect("/nee\r", "needle");
    }
}

#[test]
fn a_long_line_pans_to_its_end_and_back() {
    let mut rig = Rig::settled(&format!("start{}end\n", "x".repeat(1_000_000)));
    rig.expect("$", "xend\n");
    rig.expect("^", "1 startx");
}

#[test]
fn following_and_searching_keep_up_with_a_pipe() {
    let (pipe, mut writer) = std::io::pipe().unwrap();
    let pattern = Some(Pattern::new(b"hit", Syntax::Plain).unwrap());
    let mut rig = Rig::new(Setup { pattern, follow: true, ..setup_for(pipe) });
    for round in 1..=3 {
        writer.write_all("miss\nhit\n".repeat(10).as_bytes()).unwrap();
        rig.wait_until(|viewer| viewer.matches() == 10 * round);
        rig.expect("", &format!("following  {}-{1} of {1}", 20 * round - 8, 20 * round));
    }
}

#[test]
fn a_screen_of_any_size_can_be_drawn() {
    let mut rig = Rig::settled("日本語 and a line that is longer than the screen\n");
    rig.after("/日本");
    for (columns, rows) in (0..24).flat_map(|columns| (0..4).map(move |rows| (columns, rows))) {
        rig.screen.send(Event::Resize(columns, rows));
        rig.pass(10 * MILLISECOND);
        let shown = rig.screen.text();
        assert_eq!(shown.contains("1 日本語"), columns >= 12 && rows >= 2, "{shown}");
        let screen = rig.screen.clone();
        let close_help =
            rig.main.timer(20 * MILLISECOND, move |_, _, _| screen.press(KeyCode::Esc));
        close_help.add_mode(HELP);
        rig.after("?");
    }
}
