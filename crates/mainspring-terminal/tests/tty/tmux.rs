//! A shell in a real terminal: a tmux server that belongs to one test.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;

const PROMPT: &str = "ready>";

pub struct Tmux {
    folder: TempDir,
}

impl Tmux {
    /// Starts a shell on 80 by 24 cells, in an empty folder, with `program` on its path as `name`.
    pub fn start(name: &str, program: &Path) -> Option<Self> {
        if Command::new("tmux").arg("-V").output().is_err() {
            assert!(env::var_os("CI").is_none(), "tmux is missing, and CI skips no test");
            // Not `eprintln!`, which the harness hides when a test passes.
            io::stderr().write_all(b"skipped: this test needs tmux\n").unwrap();
            return None;
        }
        let tmux = Self { folder: TempDir::new().unwrap() };
        let programs = tmux.path("bin");
        fs::create_dir(&programs).unwrap();
        std::os::unix::fs::symlink(program, programs.join(name)).unwrap();
        let path = format!("PATH={}:{}", programs.display(), env::var("PATH").unwrap());
        let shell = ["env", &path, &format!("PS1={PROMPT} "), "ENV=", "sh", "-i"];
        tmux.command(&[&["new-session", "-d", "-x", "80", "-y", "24"][..], &shell].concat());
        tmux.expect(PROMPT);
        tmux.run("stty -g > modes.before; echo saved $?");
        tmux.expect("saved 0");
        Some(tmux)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> String {
        let output = self.client().args(arguments).output().unwrap();
        assert!(output.status.success(), "tmux {arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Presses keys by their tmux names.
    pub fn press(&self, keys: &[&str]) {
        self.command(&[&["send-keys"], keys].concat());
    }

    pub fn type_text(&self, text: &str) {
        self.press(&["-l", "--", text]);
    }

    /// Gives the shell a command.
    pub fn run(&self, line: &str) {
        self.type_text(&format!("{line}\r"));
    }

    pub fn screen(&self) -> String {
        self.command(&["capture-pane", "-p"])
    }

    /// Expands a tmux format, such as `#{pane_title}`.
    pub fn query(&self, format: &str) -> String {
        self.command(&["display-message", "-p", format]).trim().into()
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut done: impl FnMut() -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !done() {
            assert!(Instant::now() < deadline, "waited in vain for {what}:\n{}", self.screen());
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Waits for `text` to be on the screen.
    #[track_caller]
    pub fn expect(&self, text: &str) {
        self.wait_until(text, || self.screen().contains(text));
    }

    /// Waits for the shell, and checks that it has the terminal as it was at the start.
    #[track_caller]
    pub fn expect_restored(&self) {
        self.wait_until("the prompt", || self.screen().trim_end().ends_with(PROMPT));
        assert_eq!(self.query("#{alternate_on} #{mouse_any_flag} #{cursor_flag}"), "0 0 1");
        self.run("status=$?; stty -g > modes.after; echo status $status.");
        self.wait_until("the status", || {
            self.screen()
                .lines()
                .rev()
                .find(|row| row.contains("status"))
                .is_some_and(|row| row.starts_with("status "))
        });
        let [before, after] = ["modes.before", "modes.after"].map(|it| fs::read(self.path(it)));
        assert_eq!(before.unwrap(), after.unwrap());
    }

    fn client(&self) -> Command {
        let mut client = Command::new("tmux");
        client.current_dir(&self.folder).env_remove("TMUX").env("LC_ALL", "C.UTF-8");
        client.args(["-u", "-f", "/dev/null", "-S"]).arg(self.path("socket"));
        client
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        let _ = self.client().arg("kill-server").output();
    }
}
