//! `cargo xtask features`: each feature builds alone, and the loop's default build stays light.

use anyhow::{Context, Result, ensure};

use crate::command::{self, cargo};
use crate::workspace;

/// What `cargo tree` shows for a proc macro, a C compiler and a serializer.
const HEAVY: [&str; 3] = ["(proc-macro)", "cc v", "serde"];

/// What it shows for a toolkit, and for any of tokio's drivers. Those belong to the adapters.
const HOSTS: [&str; 3] = ["winit v", "glib v", "mio v"];

/// On Linux, winit itself does not build with no feature.
const NEEDS_A_FEATURE: &str = "mainspring-winit";

pub fn run() -> Result<()> {
    for package in workspace::published()? {
        let features = package.features.iter().filter(|&name| name != "default");
        let none = (package.name != NEEDS_A_FEATURE).then_some("");
        for feature in features.map(String::as_str).chain(none) {
            eprintln!("{} with [{feature}]", package.name);
            let mut check = cargo();
            check.args(["clippy", "--quiet", "--package", &package.name, "--no-default-features"]);
            command::run(check.args(["--features", feature, "--", "-D", "warnings"]))?;
        }
    }
    check_the_loop_is_light()
}

fn check_the_loop_is_light() -> Result<()> {
    let mut tree = cargo();
    tree.args(["tree", "--package", "mainspring", "--edges", "normal,build", "--prefix", "none"]);
    let tree = command::output(&mut tree).context("cannot list the loop's dependencies")?;
    let is_heavy = |line: &&str| HEAVY.iter().chain(&HOSTS).any(|sign| line.contains(sign));
    let heavy: Vec<_> = tree.lines().filter(is_heavy).collect();
    ensure!(heavy.is_empty(), "the loop's default build pulls in {}", heavy.join(", "));
    Ok(())
}
