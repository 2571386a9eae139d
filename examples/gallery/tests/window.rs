//! Runs the gallery under Xvfb, and uses it with a mouse.

#![cfg(target_os = "linux")]

#[path = "../../hosts/tests/hosts/threads.rs"]
mod threads;
#[path = "../../../crates/mainspring-winit/tests/adapter/xvfb.rs"]
mod xvfb;

use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use image::{Rgb, RgbImage};
use tempfile::TempDir;

use crate::xvfb::Xvfb;

const PICTURES: u32 = 120;

/// How long anything may take before it counts as a hang.
const PATIENCE: Duration = Duration::from_secs(180);

struct Window {
    process: Child,
    xvfb: Xvfb,
    folder: TempDir,
}

impl Window {
    /// Opens a folder of pictures, one of them broken, and waits for the first screen.
    fn open() -> Option<Self> {
        let (xvfb, folder) = (Xvfb::start()?, tempfile::tempdir().unwrap());
        for number in 0..PICTURES {
            let picture = RgbImage::from_pixel(40, 30, Rgb([2 * number as u8, 100, 200]));
            let name = format!("{number:03}.{}", ["jpg", "png"][number as usize % 2]);
            picture.save(folder.path().join(name)).unwrap();
        }
        fs::write(folder.path().join("003.png"), "no picture").unwrap();

        let mut command = gallery(&xvfb);
        command.arg(folder.path()).stderr(fs::File::create(folder.path().join("errors")).unwrap());
        let window = Self { process: command.spawn().unwrap(), xvfb, folder };
        window.expect("the first screen", || {
            let title = window.title();
            title.starts_with("Gallery: 1 to ") && title.ends_with(&format!(" of {PICTURES}"))
        });
        Some(window)
    }

    fn xdotool(&self, arguments: &str) -> String {
        let mut xdotool = Command::new("xdotool");
        let output =
            xdotool.env("DISPLAY", self.xvfb.display()).args(arguments.split(' ')).output();
        String::from_utf8(output.expect("xdotool is installed").stdout).unwrap().trim().to_owned()
    }

    fn title(&self) -> String {
        self.xdotool("search --name ^Gallery getwindowname")
    }

    fn errors(&self) -> String {
        fs::read_to_string(self.folder.path().join("errors")).unwrap()
    }

    #[track_caller]
    fn expect(&self, what: &str, has_happened: impl Fn() -> bool) {
        let give_up = Instant::now() + PATIENCE;
        while !has_happened() {
            assert!(
                Instant::now() < give_up,
                "no sign of {what}: {}\n{}",
                self.title(),
                self.errors()
            );
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// A slow machine only puts this off, while a program that polls or repaints never gets there.
    #[track_caller]
    fn expect_sleep(&self) {
        self.expect("two seconds in which no thread runs", || {
            let before = threads::switches_if_asleep(self.process.id());
            before.is_some() && {
                thread::sleep(Duration::from_secs(2));
                before == threads::switches_if_asleep(self.process.id())
            }
        });
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn gallery(xvfb: &Xvfb) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gallery"));
    command.env("DISPLAY", xvfb.display()).env_remove("WAYLAND_DISPLAY");
    command
}

#[test]
fn it_decodes_what_is_scrolled_to_and_then_never_wakes() {
    let Some(window) = Window::open() else { return };
    window.expect("the last screen", || {
        window.xdotool("mousemove 400 300 click --repeat 10 --delay 10 5");
        window.title().ends_with(&format!(" to {PICTURES} of {PICTURES}"))
    });
    window.expect_sleep();
}

#[test]
fn a_freeze_in_a_click_handler_is_reported_with_its_function() {
    let Some(window) = Window::open() else { return };
    window.xdotool("mousemove 50 17");
    window.expect_sleep();
    window.xdotool("click 1");
    window.expect("a report", || {
        let errors = window.errors();
        let lines: Vec<_> = errors.lines().collect();
        lines.windows(2).any(|report| {
            report[0].starts_with("the frame from src/main.rs:")
                && report[0].contains(" held the loop for ")
                && report[1].contains("in a sleep, in gallery::view::freeze (")
        })
    });
}

#[test]
fn a_missing_folder_ends_it_with_the_cause() {
    let Some(xvfb) = Xvfb::start() else { return };
    let output = gallery(&xvfb).arg("no such folder").output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{errors}");
    assert!(errors.contains("cannot read no such folder: No such file"), "{errors}");
}
