//! A program to inspect: the current test again, in a child process with a folder of its own.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Lines, PipeReader, Write};
use std::os::unix::net::UnixStream;
use std::panic::Location;
use std::path::PathBuf;
use std::process::{self, Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use mainspring::{LoopThread, RunLoop};
use mainspring_inspect::Inspector;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use crate::run::{Ran, mainspring};

pub const VARIABLE: &str = "MAINSPRING_INSPECT_DIR";
const IS_CHILD: &str = "MAINSPRING_TEST_CHILD";
/// A `--timeout` for what should not time out.
pub const LONG: &str = "--timeout=50000";

pub struct Program {
    child: Child,
    output: RefCell<Lines<BufReader<PipeReader>>>,
    /// The lines that came before they were waited for.
    passed: RefCell<Vec<String>>,
    pub home: TempDir,
}

/// In the child: tells the test that it has got here, and on which line.
#[track_caller]
pub fn mark<T>(name: &str, value: T) -> T {
    let here = Location::caller();
    println!("\n@{name} {}:{}", here.file(), here.line());
    value
}

/// In the child: blocks until the test calls [`Program::resume`], and ends with the test.
pub fn pause() {
    if io::stdin().read_line(&mut String::new()).unwrap() == 0 {
        process::exit(0);
    }
}

/// In the child: starts another inspected loop.
pub fn add_loop(name: &str) {
    let set_up = |main: &RunLoop<()>| {
        Inspector::start(main).unwrap().detach();
        Ok(((), ()))
    };
    LoopThread::spawn(name, set_up).unwrap().0.detach();
}

#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_done() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

impl Program {
    /// Runs `main` in the child, where this does not return.
    pub fn spawn(main: impl FnOnce()) -> Self {
        if env::var_os(IS_CHILD).is_some() {
            main();
            process::exit(0);
        }
        let (home, (output, writer)) = (TempDir::new().unwrap(), io::pipe().unwrap());
        let child = Command::new(env::current_exe().unwrap())
            .args(["--nocapture", "--exact", thread::current().name().unwrap()])
            .env(IS_CHILD, "1")
            .env("RUST_BACKTRACE", "0")
            .env(VARIABLE, home.path().join("sockets"))
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        let output = BufReader::new(output).lines().into();
        Self { child, output, passed: RefCell::default(), home }
    }

    /// A program with one inspected loop, which runs once `set_up` has returned.
    pub fn with_loop<S: Default + 'static>(
        set_up: impl FnOnce(&RunLoop<S>, &Inspector<S>),
    ) -> Self {
        let program = Self::spawn(|| {
            let main = RunLoop::new().unwrap();
            let inspector = Inspector::start(&main).unwrap();
            main.post(|_, _| mark("running", ())).unwrap();
            set_up(&main, &inspector);
            main.run(&mut S::default()).unwrap();
        });
        program.wait_for("running");
        program
    }

    /// Waits for the next [`mark`] of this name, and returns its `file:line`.
    #[track_caller]
    pub fn wait_for(&self, name: &str) -> String {
        let (prefix, mut passed) = (format!("@{name} "), self.passed.borrow_mut());
        loop {
            if let Some(index) = passed.iter().position(|line| line.starts_with(&prefix)) {
                return passed.remove(index).split_off(prefix.len());
            }
            let line = self.output.borrow_mut().next();
            let line = line.unwrap_or_else(|| panic!("the program has ended: {passed:#?}"));
            passed.push(line.unwrap());
        }
    }

    /// Whether this mark came before one that has been waited for.
    pub fn has_printed(&self, name: &str) -> bool {
        self.passed.borrow().iter().any(|line| line.starts_with(&format!("@{name} ")))
    }

    pub fn resume(&self) {
        writeln!(self.child.stdin.as_ref().unwrap()).unwrap();
    }

    /// Leaves its standard input open, for any child of its own.
    pub fn kill(&mut self) {
        let input = self.child.stdin.take();
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.child.stdin = input;
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).unwrap();
    }

    pub fn suspend(&self) {
        wait_until("the server", || !self.threads("mainspring-sock").is_empty());
        self.signal(Signal::SIGSTOP);
        wait_until("it to stop", || self.threads("mainspring-sock")[0].contains("(stopped)"));
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The `status` files of its threads of this name.
    pub fn threads(&self, name: &str) -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap();
        let all = threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("status")).ok());
        all.filter(|status| status.starts_with(&format!("Name:\t{name}\n"))).collect()
    }

    pub fn folder(&self) -> PathBuf {
        self.home.path().join("sockets")
    }

    pub fn connect(&self) -> UnixStream {
        let stream =
            UnixStream::connect(self.folder().join(format!("{}.sock", self.pid()))).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    }

    pub fn command(&self) -> Command {
        let mut command = mainspring();
        command.env(VARIABLE, self.folder()).current_dir(&self.home);
        command
    }

    /// Runs `mainspring SUBCOMMAND PID REST...`.
    pub fn ask(&self, subcommand: &str, rest: &[&str]) -> Ran {
        Ran::of(self.command().args([subcommand, &self.pid().to_string()]).args(rest))
    }

    #[track_caller]
    pub fn json(&self, subcommand: &str, rest: &[&str]) -> Value {
        self.ask(subcommand, &[&["--json"], rest].concat()).success().parse().unwrap()
    }

    #[track_caller]
    pub fn ps(&self) -> Vec<Value> {
        let output = Ran::of(self.command().args(["ps", "--json"])).success();
        output.lines().map(|line| line.parse().unwrap()).collect()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.kill();
    }
}
