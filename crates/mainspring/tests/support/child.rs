//! Runs a test again in a process of its own, where it may change what a whole process shares.

use std::ffi::OsString;
use std::process::Command;
use std::{env, thread};

use super::TestResult;

const IS_CHILD: &str = "MAINSPRING_TEST_CHILD";
/// Names the program that runs this binary, if it was built for another processor.
pub(super) const EMULATOR: &str = "MAINSPRING_TEST_EMULATOR";

/// Calls `test` in a child process, and fails if it fails there.
pub fn in_child_process(test: impl FnOnce() -> TestResult) -> TestResult {
    if is_child() {
        return test();
    }
    run_child(&mut child_command());
    Ok(())
}

/// Runs the current test alone, as a child.
pub fn child_command() -> Command {
    let line: Vec<_> = env::var_os(EMULATOR).into_iter().chain(this_test()).collect();
    let mut command = Command::new(&line[0]);
    command.args(&line[1..]).env(IS_CHILD, "1");
    command
}

pub fn is_child() -> bool {
    env::var_os(IS_CHILD).is_some()
}

/// The command line that runs the current test alone. The harness names a thread after its test.
pub fn this_test() -> [OsString; 3] {
    let program = env::current_exe().expect("the test binary has a path");
    let name = thread::current().name().expect("called on a test's thread").into();
    [program.into(), "--exact".into(), name]
}

/// Runs a command that ends in [`this_test`], and checks that the test ran and passed.
pub fn run_child(command: &mut Command) {
    let output = command.env(IS_CHILD, "1").output().expect("the child starts");
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(
        output.status.success() && stdout.contains(" 1 passed"),
        "the child ended with {}:\n{stdout}\n{stderr}",
        output.status
    );
}
