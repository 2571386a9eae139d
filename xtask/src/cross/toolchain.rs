//! The compilers: the oldest Rust that the project supports, from conda-forge, and rustup's for the
//! targets that conda-forge lacks.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::folder;
use crate::command::{self, root};

pub const VERSION: &str = env!("CARGO_PKG_RUST_VERSION");

pub struct Toolchain {
    prefix: PathBuf,
}

impl Toolchain {
    /// Installs Rust with the standard library of each target, unless that has been done.
    pub fn install(targets: &[&str]) -> Result<Self> {
        let prefix = folder().join("rust");
        let mut packages = vec![format!("rust={VERSION}")];
        packages.extend(targets.iter().map(|target| format!("rust-std-{target}={VERSION}")));

        // Written last, so that an interrupted installation is not taken for a whole one.
        let (receipt, wanted) = (prefix.join("installed.txt"), packages.join("\n"));
        if fs::read_to_string(&receipt).is_ok_and(|installed| installed == wanted) {
            return Ok(Self { prefix });
        }
        ensure!(
            command::exists("micromamba"),
            "micromamba is needed, to get Rust {VERSION} from conda-forge\n\
             Install it with your package manager, such as `brew install micromamba`, or see\n\
             https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
        );
        eprintln!("Installing {}", packages.join(" "));
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        command::run(
            Command::new("micromamba")
                .args(["create", "--yes", "--quiet", "--override-channels"])
                .args(["--channel", "conda-forge", "--root-prefix"])
                .arg(folder().join("mamba"))
                .arg("--prefix")
                .arg(&prefix)
                .args(&packages),
        )?;
        fs::write(receipt, wanted)?;
        Ok(Self { prefix })
    }

    /// Its cargo, with warnings denied.
    pub fn cargo(&self) -> Command {
        let bin = self.prefix.join("bin");
        let mut cargo = Command::new(bin.join("cargo"));
        cargo
            .current_dir(root())
            .env("RUSTC", bin.join("rustc"))
            .env("RUSTDOC", bin.join("rustdoc"))
            .env("RUSTFLAGS", "-D warnings")
            .env("CARGO_TARGET_DIR", folder().join("build"));
        cargo
    }
}

/// The cargo that started this task, with the standard library of `target` and warnings denied.
pub fn rustup_cargo(target: &str) -> Result<Command> {
    command::run(Command::new("rustup").args(["--quiet", "target", "add", target]))
        .with_context(|| format!("rustup is needed, to get the standard library for {target}"))?;
    let mut cargo = command::cargo();
    cargo.env("RUSTFLAGS", "-D warnings").env("CARGO_TARGET_DIR", folder().join("build-rustup"));
    Ok(cargo)
}
