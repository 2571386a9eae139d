//! The rows `g1-missed-frames` and `g1-peak-rss`. Each round runs a program of `java/` in a new JVM.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const SOURCES: [&str; 2] = ["java", "../../../crates/mainspring-jni/java/mainspring"];
const G1: &[&str] = &["-XX:+UseG1GC", "-XX:+ExplicitGCInvokesConcurrent"];

pub fn missed_frames<const IS_HELD: bool>() -> Result<f64> {
    let mut java = Command::new("taskset");
    java.args(["--cpu-list", &last_core()?, "java", "-Xms1g", "-Xmx1g"]);
    // The live data stands for that of a long run, so none of it is still young in the scene.
    measure(java.arg("-XX:MaxTenuringThreshold=0"), "Frames", IS_HELD)
}

pub fn peak_rss<const IS_HELD: bool>() -> Result<f64> {
    let mut java = Command::new("java");
    // All of the Java heap is resident on both sides, so only what lies outside it can differ.
    measure(java.args(["-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch"]), "Sorting", IS_HELD)
}

/// The number that `class` prints.
fn measure(java: &mut Command, class: &str, is_held: bool) -> Result<f64> {
    let program = env::current_exe()?;
    let classes = program.with_file_name("g1-classes");
    static COMPILED: Once = Once::new();
    let mut compiled = Ok(());
    COMPILED.call_once(|| compiled = compile(&classes));
    compiled?;

    // Cargo builds the shared library there, since this suite depends on its crate.
    let libraries = format!("-Djava.library.path={}", program.with_file_name("deps").display());
    java.arg(libraries).args(G1).arg("-cp").arg(classes);
    let number = output(java.args([class, if is_held { "hold" } else { "run" }]))?;
    number.trim().parse().with_context(|| format!("{number:?} is not a number"))
}

fn compile(classes: &Path) -> Result<()> {
    let mut javac = Command::new("javac");
    javac.args(["-encoding", "UTF-8", "-Xlint:all", "-Werror", "-d"]).arg(classes);
    for folder in SOURCES {
        for file in PathBuf::from_iter([env!("CARGO_MANIFEST_DIR"), folder]).read_dir()? {
            javac.arg(file?.path());
        }
    }
    output(&mut javac).map(drop)
}

/// The highest core that this process may use. The first tends to serve more interrupts.
fn last_core() -> Result<String> {
    let status = fs::read_to_string("/proc/self/status")?;
    let cores = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    let last = cores.and_then(|list| list.trim().rsplit([',', '-']).next());
    Ok(last.context("the kernel lists no cores")?.to_owned())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed ({}): {errors}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
