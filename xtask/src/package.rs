//! `cargo xtask package`: packages the crates, and uses them as a user would, outside the checkout.
//!
//! Both the packages and the git URL hold the last commit, so nothing may be uncommitted.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs, process};

use anyhow::Result;

use crate::command::{self, cargo, root};
use crate::workspace::{self, Package};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMMAND: &str = "mainspring-cli";

/// It uses these libraries, and saves a trace for the command to read.
const PROGRAM: &str = "docs/all_parts.rs";
const LIBRARIES: [&str; 6] = [
    "mainspring",
    "mainspring-heap",
    "mainspring-inspect",
    "mainspring-jni",
    "mainspring-reflect",
    "mainspring-terminal",
];

pub fn run() -> Result<()> {
    let target = root().join("target/packaging");
    command::run(
        cargo().args(["package", "--workspace", "--locked", "--target-dir"]).arg(&target),
    )?;

    let outside = env::temp_dir().join(format!("mainspring-package-{}", process::id()));
    fs::create_dir(&outside)?;
    use_packages(&outside.join("packages"), &target.join("package"))?;
    use_git(&outside.join("git"))?;
    fs::remove_dir_all(&outside)?;
    println!("From the packages and from git, the command installs and a new program runs.");
    Ok(())
}

fn use_packages(folder: &Path, archives: &Path) -> Result<()> {
    // The packages ask crates.io for each other, so the unpacked ones stand in for it.
    let mut patches = String::from("[patch.crates-io]\n");
    fs::create_dir_all(folder.join(".cargo"))?;
    for Package { name, .. } in workspace::published()? {
        let archive = archives.join(format!("{name}-{VERSION}.crate"));
        command::run(Command::new("tar").arg("-xf").arg(archive).current_dir(folder))?;
        writeln!(patches, "{name} = {{ path = '{name}-{VERSION}' }}")?;
    }
    fs::write(folder.join(".cargo/config.toml"), patches)?;
    let source = ["--path", &format!("{COMMAND}-{VERSION}")];
    install_and_run(folder, &source, &format!("'{VERSION}'"))
}

fn use_git(folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    let url = format!("file://{}", root().display());
    install_and_run(folder, &["--git", &url, COMMAND], &format!("{{ git = {url:?} }}"))
}

/// Installs the command from `source`, and builds a program whose libraries are each `dependency`.
fn install_and_run(folder: &Path, source: &[&str], dependency: &str) -> Result<()> {
    let cargo = || {
        let mut cargo = cargo();
        cargo.current_dir(folder).env("CARGO_TARGET_DIR", folder.with_file_name("target"));
        cargo
    };
    command::run(cargo().args(["install", "--debug", "--root", "."]).args(source))?;

    let mut manifest = String::from("[package]\nname = 'new'\nedition = '2024'\n[dependencies]\n");
    for library in LIBRARIES {
        writeln!(manifest, "{library} = {dependency}")?;
    }
    fs::create_dir_all(folder.join("new/src"))?;
    fs::write(folder.join("new/Cargo.toml"), manifest)?;
    fs::copy(root().join(PROGRAM), folder.join("new/src/main.rs"))?;
    command::run(cargo().args(["run", "--manifest-path", "new/Cargo.toml"]))?;

    let mut report = Command::new(folder.join("bin/mainspring"));
    command::run(report.current_dir(folder).args(["report", "trace.json"]))
}
