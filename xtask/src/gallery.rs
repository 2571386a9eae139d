//! `cargo xtask gallery`: lints and tests the egui example, which is a workspace of its own.

use std::path::PathBuf;

use anyhow::Result;

use crate::command::{self, cargo, root};
use crate::debian;

pub fn packages() -> Result<Vec<String>> {
    debian::listed_in(&folder())
}

pub fn run() -> Result<()> {
    debian::install_or_warn(&packages()?);
    command::run(cargo().current_dir(folder()).args(["fmt", "--check"]))?;

    // Clippy compiles the example itself, since `cargo clippy` would go through eframe a second time.
    let mut test = cargo();
    test.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver").env("CLIPPY_ARGS", "-Dwarnings");
    command::run(test.current_dir(folder()).arg("test"))
}

fn folder() -> PathBuf {
    root().join("examples/gallery")
}
