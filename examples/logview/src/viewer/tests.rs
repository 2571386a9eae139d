//! The viewer on the simulated clock. Its offloads are simulated too, but for their waits on real files.

mod scenes;

use std::io::{Cursor, Write};
use std::time::{Duration, Instant};

use mainspring::Mode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Size;
use terminput::Event;

use super::finding::DEBOUNCE;
use super::*;
use crate::headless::text_of;

const MILLISECOND: Duration = Duration::from_millis(1);

/// A viewer's setup for a log of `text`.
pub fn setup(text: &str) -> Setup {
    setup_for(Cursor::new(text.to_owned()))
}

fn setup_for(stream: impl std::io::Read + Send + 'static) -> Setup {
    let input = Input::from_stream("test.log".into(), stream).unwrap();
    Setup { input, pattern: None, syntax: Syntax::Plain, follow: false }
}

/// A hundred lines, `line 1` to `line 100`.
fn hundred_lines() -> Rig {
    Rig::settled(&(1..=100).map(|line| format!("line {line}\n")).collect::<String>())
}

fn render(viewer: &mut Viewer, columns: u16, rows: u16) -> String {
    let mut screen = Terminal::new(TestBackend::new(columns, rows)).unwrap();
    text_of(screen.draw(|frame| viewer.draw(frame)).unwrap().buffer)
}

struct State {
    viewer: Viewer,
    screen: String,
    frames: usize,
}

impl Host for State {
    fn viewer(&mut self) -> &mut Viewer {
        &mut self.viewer
    }
}

/// A viewer on a screen with room for nine lines.
struct Rig {
    main: RunLoop<State>,
    state: State,
}

impl Rig {
    fn new(setup: Setup) -> Self {
        let (main, _) = RunLoop::<State>::simulated().unwrap();
        let frames = main.frames(FRAME_RATE, |state, _, _| {
            state.screen = render(&mut state.viewer, 100, 10);
            state.frames += 1;
        });
        let mut viewer = Viewer::new(&main, frames.unwrap(), setup);
        viewer.fit(Size::new(100, 10));
        Self { main, state: State { viewer, screen: String::new(), frames: 0 } }
    }

    fn settled(text: &str) -> Self {
        let mut rig = Self::new(setup(text));
        rig.wait_until(Viewer::is_settled);
        rig
    }

    fn pass(&mut self, time: Duration) {
        let end = self.main.timer(time, |_, main, _| main.stop());
        self.main.run_in(&mut self.state, Mode::DEFAULT).unwrap();
        assert!(!end.is_active());
    }

    /// Lets the offloads get on, and then draws the result.
    fn wait_until(&mut self, done: impl Fn(&Viewer) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !done(&self.state.viewer) {
            assert!(Instant::now() < deadline, "stuck at:\n{}", self.screen());
            self.pass(MILLISECOND);
            std::thread::yield_now();
        }
        self.pass(10 * MILLISECOND);
    }

    /// Presses a key for each character, with no time between them.
    fn press(&mut self, keys: &str) {
        for key in keys.chars() {
            let event = Event::parse_from(key.to_string().as_bytes()).unwrap().unwrap();
            assert_eq!(self.state.viewer.on_event(&self.main, &event), None);
        }
    }

    /// Presses keys, and returns the screen once all that they started is done.
    fn after(&mut self, keys: &str) -> String {
        self.press(keys);
        self.pass(DEBOUNCE + MILLISECOND);
        self.wait_until(|viewer| !viewer.is_searching());
        self.screen()
    }

    fn screen(&self) -> String {
        self.state.screen.clone()
    }

    #[track_caller]
    fn expect(&mut self, keys: &str, text: &str) {
        let screen = self.after(keys);
        assert!(screen.contains(text), "{keys:?} did not show {text:?}:\n{screen}");
    }

    fn searched_text(&self) -> Option<&[u8]> {
        self.state.viewer.search.as_ref().map(|search| search.pattern.text())
    }
}

#[test]
fn an_idle_hour_draws_nothing_and_many_keys_draw_once() {
    let mut rig = hundred_lines();
    let frames = rig.state.frames;
    rig.pass(Duration::from_secs(3600));
    assert_eq!(rig.state.frames, frames);
    rig.expect("jjjjj", "6-14 of 100");
    assert_eq!(rig.state.frames, frames + 1);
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
    for filler in ["x", "日", "\t", "\x1b"] {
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
        let shown = render(&mut rig.state.viewer, columns, rows);
        assert_eq!(shown.contains("1 日本語"), columns >= 12 && rows >= 2, "{shown}");
        Terminal::new(TestBackend::new(columns, rows)).unwrap().draw(draw_help).unwrap();
    }
}
