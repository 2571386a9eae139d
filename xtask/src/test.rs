//! `cargo xtask test`: every test, with the tools that it needs.

use std::process::Command;

use anyhow::Result;

use crate::command::{self, cargo, root};
use crate::{debian, hosts};

/// A test that lacks one of these skips itself, or fails if the variable `CI` is set.
pub fn packages() -> Result<Vec<String>> {
    let mut packages = debian::listed_in(&root().join("examples/logview"))?;
    for folder in root().join("crates").read_dir()? {
        packages.extend(debian::listed_in(&folder?.path())?);
    }
    Ok(packages)
}

pub fn run() -> Result<()> {
    debian::install_or_warn(&packages()?);
    let left_out = hosts::install()?;
    run_workspace(&left_out)?;
    run_portable()?;
    run_loom()?;
    run_heap_models("loom")?;
    run_heap_models("shuttle")?;
    if !left_out.is_empty() {
        eprintln!("warning: these hosts were not tested: {}", left_out.join(", "));
    }
    Ok(())
}

fn run_workspace(hosts_left_out: &[String]) -> Result<()> {
    let everything = ["test", "--workspace", "--all-features"];
    if hosts_left_out.is_empty() {
        // In one command, the packages share one build of their dependencies.
        return command::run(cargo().args(everything));
    }
    let adapters = hosts_left_out.iter().map(|host| format!("--exclude=mainspring-{host}"));
    command::run(cargo().args(everything).args(["--exclude", hosts::PACKAGE]).args(adapters))?;
    let features = hosts::features_without(hosts_left_out)?;
    command::run(cargo().args(["test", "--package", hosts::PACKAGE, "--features", &features]))
}

fn run_portable() -> Result<()> {
    let mut test = test_variant("portable");
    // The random programs run on the simulated backend, which the flag does not change.
    test.env("MAINSPRING_SEEDS", "100");
    command::run(test.args(["--package", "mainspring", "--all-features"]))
}

fn run_loom() -> Result<()> {
    command::run(test_variant("loom").args(["--release", "--test", "loom"]).args([
        "--package",
        "mainspring",
        "--package",
        "mainspring-scene",
    ]))?;
    let keeper = ["--package", "mainspring-resources", "model::"];
    command::run(test_variant("loom").args(["--release", "--lib"]).args(keeper))
}

fn run_heap_models(checker: &str) -> Result<()> {
    let heap = ["--package", "mainspring-heap", "--no-default-features"];
    command::run(test_variant(checker).args(["--release", "--lib"]).args(heap))
}

/// `cargo test` under `--cfg mainspring_NAME`.
fn test_variant(name: &str) -> Command {
    let flags = format!("--cfg mainspring_{name}");
    let mut cargo = cargo();
    cargo.env("RUSTFLAGS", &flags).env("RUSTDOCFLAGS", &flags);
    // In a shared folder, each change of flags would rebuild everything.
    cargo.args(["test", "--target-dir", &format!("target/{name}")]);
    cargo
}
