//! Running tests that are built for aarch64 Linux under qemu-user.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

pub const TARGET: &str = "aarch64-unknown-linux-gnu";
pub const PACKAGES: &[&str] = &["qemu-user", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"];

const EMULATOR: &str = "qemu-aarch64";

/// Tests that cannot work under the emulator.
pub struct Skip {
    /// A part of their names.
    pub filter: &'static str,
    pub reason: &'static str,
}

/// Runs a `cargo test` for [`TARGET`] and shows its output. Returns whether it succeeded.
pub fn test(mut cargo: Command, skips: &[Skip]) -> Result<(bool, Tally)> {
    let mut child = cargo
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc")
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", EMULATOR)
        .env("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu")
        // Debian 12's qemu can deadlock in GLib's slice allocator when a test starts a child.
        .env("G_SLICE", "always-malloc")
        // For the tests that start their own binary again.
        .env("MAINSPRING_TEST_EMULATOR", EMULATOR)
        // Emulation is slow, so the model gets a tenth of its usual random programs.
        .env("MAINSPRING_SEEDS", "400")
        .args(["--no-fail-fast", "--"])
        .args(skips.iter().flat_map(|skip| ["--skip", skip.filter]))
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start cargo")?;

    let mut tally = Tally::default();
    for line in BufReader::new(child.stdout.take().expect("it was piped")).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        println!("{line}");
        tally.add(&line);
    }
    Ok((child.wait()?.success() && tally.passed > 0, tally))
}

/// The sum of the test binaries' closing lines.
#[derive(Default)]
pub struct Tally {
    passed: u32,
    failed: u32,
    skipped: u32,
}

impl Tally {
    fn add(&mut self, line: &str) {
        let Some(counts) = line.strip_prefix("test result: ") else { return };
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
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}

#[cfg(test)]
mod tests {
    use super::Tally;

    #[test]
    fn only_closing_lines_are_summed() {
        let mut tally = Tally::default();
        tally.add("test result: ok. 7 passed; 0 failed; 1 ignored; 0 measured; 2 filtered out");
        tally.add("the child said: 1 passed");
        tally.add("test result: FAILED. 3 passed; 4 failed; 0 ignored; 0 measured; 0 filtered out");
        assert_eq!(tally.to_string(), "10 passed, 4 failed, 3 skipped");
    }
}
