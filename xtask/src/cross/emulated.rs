//! Running another system's tests on this one, with a time limit, and counting the results.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

/// For each test program.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Tests that cannot work under an emulator.
pub struct Skip {
    /// A part of their names.
    pub filter: &'static str,
    pub reason: &'static str,
}

/// Makes `cargo` build for `target`, and start each test program with `emulator`.
pub fn configure(cargo: &mut Command, target: &str, linker: &str, emulator: &str) {
    let prefix = format!("CARGO_TARGET_{}", target.to_uppercase().replace('-', "_"));
    cargo.env(format!("{prefix}_LINKER"), linker);
    cargo.env(format!("{prefix}_RUNNER"), runner(emulator, TIME_LIMIT));
    // Emulation is slow, so the random tests try fewer programs.
    cargo.env("MAINSPRING_SEEDS", "400").env("MAINSPRING_FLOODS", "6");
}

/// `timeout` kills the whole process group. A child that was left would hold our pipe open.
fn runner(emulator: &str, limit: Duration) -> String {
    format!("timeout --verbose --signal=KILL {} {emulator}", limit.as_secs_f32())
}

/// Runs tests and shows their output. Returns whether the command succeeded.
pub fn test(command: &mut Command) -> Result<(bool, Tally)> {
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = command.spawn().context("cannot start the tests")?;
    let mut tally = Tally::default();
    for line in BufReader::new(child.stdout.take().expect("it was piped")).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        println!("{line}");
        tally.add(&line);
    }
    Ok((child.wait()?.success(), tally))
}

/// The sum of the test programs' closing lines.
#[derive(Default)]
pub struct Tally {
    pub passed: u32,
    failed: u32,
    skipped: u32,
    /// Programs with an opening line and no closing one.
    unfinished: u32,
}

impl Tally {
    fn add(&mut self, line: &str) {
        if let ["running", _, "test" | "tests"] = line.split_whitespace().collect::<Vec<_>>()[..] {
            self.unfinished += 1;
        }
        let Some(counts) = line.strip_prefix("test result: ") else { return };
        self.unfinished = self.unfinished.saturating_sub(1);
        let words: Vec<_> = counts.split([' ', ';']).collect();
        for pair in words.windows(2) {
            match (pair[0].parse::<u32>(), pair[1]) {
                (Ok(count), "passed") => self.passed += count,
                (Ok(count), "failed") => self.failed += count,
                (Ok(count), "ignored" | "filtered") => self.skipped += count,
                _ => {}
            }
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)?;
        if self.unfinished > 0 {
            write!(f, "; programs that crashed or ran out of time: {}", self.unfinished)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_lines_are_summed_and_a_missing_one_is_noticed() {
        let mut tally = Tally::default();
        tally.add("running 8 tests");
        tally.add("test result: ok. 7 passed; 0 failed; 1 ignored; 0 measured; 2 filtered out");
        tally.add("running 7 tests");
        tally.add("the child said: 1 passed");
        tally.add("test result: FAILED. 3 passed; 4 failed; 0 ignored; 0 measured; 0 filtered out");
        assert_eq!(tally.to_string(), "10 passed, 4 failed, 3 skipped");
        tally.add("running 1 test");
        assert!(tally.to_string().ends_with("ran out of time: 1"));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_program_that_hangs_is_killed_with_its_child() {
        let runner = runner("sh", Duration::from_millis(200));
        let words: Vec<_> = runner.split(' ').collect();
        // If either process survived, this line would be counted.
        let script = "(sleep 60; echo 'test result: ok. 1 passed') & wait";
        let mut command = Command::new(words[0]);
        let (is_ok, tally) = test(command.args(&words[1..]).args(["-c", script])).unwrap();
        assert_eq!((is_ok, tally.passed), (false, 0));
    }
}
