//! The project's chores, run as `cargo xtask`.

#![forbid(unsafe_code)]

mod art;
mod bench;
mod command;
mod cross;
mod debian;
mod features;
mod folder;
mod gallery;
mod hosts;
mod jar;
mod package;
mod sanitize;
mod soak;
mod test;
mod workspace;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, bail};

const USAGE: &str = "\
Usage: cargo xtask TASK

Tasks:
  test                    Install the tools that the tests need, then run every test
  gallery                 Lint the egui example, and test it under Xvfb
  cross [ROWS] [-- ARGS]  Type-check the libraries for other systems, and test them under qemu and
                          Wine. ROWS are packages and parts of targets; ARGS go to `cargo test`
  jar                     Build target/mainspring.jar and target/release/libmainspring_jni.so
  art [FILTER...]         Build an Android 10 runtime in target/art, and run the jar's tests on it
  features                Lint each feature alone, and check that the loop's default build is light
  package                 Package the crates, and use the packages and a git URL outside the checkout
  sanitize                Run the heap's tests under AddressSanitizer and ThreadSanitizer
  soak [OPTIONS]          Stress the crates together: --seconds N (10), --seed N, --release
  bench SUITE [ARGS...]   Measure a suite beside its peers; `bench SUITE --help` lists ARGS
  setup [PACKAGE...]      Install these Debian packages and all that tests and suites need";

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    match run(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[&str]) -> Result<()> {
    match args {
        ["test"] => test::run(),
        ["gallery"] => gallery::run(),
        ["jar"] => jar::run(),
        ["features"] => features::run(),
        ["package"] => package::run(),
        ["sanitize"] => sanitize::run(),
        [] | ["help" | "-h" | "--help"] | [_, "-h" | "--help"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["art", filters @ ..] => art::run(filters),
        ["bench", args @ ..] => bench::run(args),
        ["cross", args @ ..] => cross::run(args),
        ["soak", args @ ..] => soak::run(args),
        ["setup", packages @ ..] => setup(packages),
        _ => bail!("`{}` is not a task\n\n{USAGE}", args.join(" ")),
    }
}

fn setup(extra: &[&str]) -> Result<()> {
    let mut packages =
        [test::packages()?, bench::all_packages()?, hosts::all_packages()?, gallery::packages()?]
            .concat();
    packages.extend(extra.iter().map(|&package| package.to_owned()));
    debian::install(&packages)
}
