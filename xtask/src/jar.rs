//! `cargo xtask jar`: the jar, its javadoc and the native library that it loads.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::{self, cargo, root};
use crate::{debian, folder};

const SOURCES: &str = "crates/mainspring-jni/java";
const EXAMPLE: &str = "examples/programs/Gallery.java";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run() -> Result<()> {
    if !command::exists("javac") {
        debian::install(&["default-jdk-headless"])?;
    }
    let target = root().join("target");
    build_jar(&target)?;
    build_javadoc(&target)?;
    check_example(&target)?;
    // The folder is named, so that the library lies beside the jar whatever Cargo's settings are.
    let library = ["build", "--release", "--package", "mainspring-jni", "--target-dir"];
    command::run(cargo().args(library).arg(&target))?;
    println!("target/mainspring.jar\ntarget/release/libmainspring_jni.so\ntarget/javadoc");
    Ok(())
}

fn build_jar(target: &Path) -> Result<()> {
    let classes = folder::empty(target.join("java/classes"))?;
    // `options` only says, from JDK 21 on, that Java 8 is old.
    let mut javac = on_sources("javac", &classes)?;
    javac.args(["-Xlint:all,-options", "-Werror"]);
    // Without it, javac 21 and later write parameters with no names, on which older D8 and R8 crash.
    command::run(javac.arg("-parameters"))?;

    let manifest = target.join("java/manifest.txt");
    let entries = format!("Automatic-Module-Name: mainspring\nImplementation-Version: {VERSION}\n");
    fs::write(&manifest, entries)
        .with_context(|| format!("cannot write {}", manifest.display()))?;

    let mut jar = Command::new("jar");
    jar.args(["--create", "--file"]).arg(target.join("mainspring.jar"));
    jar.arg("--manifest").arg(manifest);
    jar.arg("-C").arg(classes).arg(".");
    command::run(jar.arg("-C").arg(root().join(SOURCES)).arg("META-INF/proguard"))
}

fn build_javadoc(target: &Path) -> Result<()> {
    let pages = folder::empty(target.join("javadoc"))?;
    command::run(on_sources("javadoc", &pages)?.args(["-quiet", "-Xdoclint:all", "-Xwerror"]))
}

fn check_example(target: &Path) -> Result<()> {
    let mut javac = Command::new("javac");
    javac.args(["-Xlint:all", "-Werror", "-cp"]).arg(target.join("mainspring.jar"));
    javac.arg("-d").arg(folder::empty(target.join("java/example"))?);
    command::run(javac.arg(root().join(EXAMPLE)))
}

/// A tool of the JDK that reads every source file as Java 8, and writes to `output`.
fn on_sources(tool: &str, output: &Path) -> Result<Command> {
    let mut command = Command::new(tool);
    command.args(["--release", "8", "-encoding", "UTF-8", "-d"]).arg(output);
    let package = root().join(SOURCES).join("mainspring");
    for file in package.read_dir().with_context(|| format!("cannot read {}", package.display()))? {
        let path = file?.path();
        if path.extension().is_some_and(|extension| extension == "java") {
            command.arg(path);
        }
    }
    Ok(command)
}
