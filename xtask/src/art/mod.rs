//! `cargo xtask art`: builds an Android 10 runtime, and runs the Java binding's tests on it.
//!
//! It is a host build: Debian's libart on glibc, with an interpreter, and no zygote or JIT.

mod packages;

use std::path::Path;
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs, thread};

use anyhow::{Result, ensure};

use crate::command::{self, cargo, root};
use crate::{debian, folder};

const RECIPE: &str = "xtask/art";

/// `filters` choose tests by name, as for `cargo test`.
pub fn run(filters: &[&str]) -> Result<()> {
    ensure!(
        (env::consts::OS, env::consts::ARCH) == ("linux", "x86_64"),
        "ART is built only on Debian 12 for x86-64"
    );
    let (recipe, home) = (root().join(RECIPE), root().join("target/art"));
    debian::install(&debian::listed_in(&recipe)?)?;
    let built = home.join("built");
    if !built.exists() || last_change(&built)? < last_change(&recipe)? {
        build(&recipe, &home)?;
        fs::write(built, "")?;
    }
    let mut test = cargo();
    test.args(["test", "--package", "mainspring-jni"]);
    command::run(test.args(["--", "--ignored"]).args(filters).env("MAINSPRING_ART", home))
}

fn build(recipe: &Path, home: &Path) -> Result<()> {
    eprintln!("Building ART in {}", home.display());
    folder::empty(home.to_owned())?;
    packages::unpack_into(home)?;
    let mut make = Command::new("make");
    make.current_dir(home).arg("--silent").arg("--file").arg(recipe.join("Makefile"));
    command::run(make.arg(format!("--jobs={}", thread::available_parallelism()?)))
}

/// When `path`, or anything in it, was last written.
fn last_change(path: &Path) -> Result<SystemTime> {
    let mut latest = path.metadata()?.modified()?;
    if path.is_dir() {
        for entry in path.read_dir()? {
            latest = latest.max(last_change(&entry?.path())?);
        }
    }
    Ok(latest)
}
