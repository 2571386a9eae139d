//! Running tests that are built for Windows under Wine.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Result;

use super::{emulated, folder};
use crate::command::{self, root};
use crate::debian;

pub const TARGET: &str = "x86_64-pc-windows-gnu";

const PACKAGES: &[&str] = &["wine", "wine64", "gcc-mingw-w64-x86-64-win32"];
const COMPILER: &str = "x86_64-w64-mingw32-gcc";

/// A Windows installation of our own. Dropping it ends every program that runs there.
pub struct Wine(());

impl Wine {
    /// Installs what is missing, and boots.
    pub fn start() -> Result<Self> {
        debian::install(PACKAGES)?;
        fs::create_dir_all(prefix())?;

        let wine = Self(());
        // By default Wine would boot again for each test program. This fails if it is still up.
        _ = tool("wineserver").arg("-p60").status();
        command::run(tool("timeout").args(["600", "wineboot", "--init"]))?;
        // With this driver a program can make windows, and needs no display.
        let drivers = ["reg", "add", r"HKCU\Software\Wine\Drivers"];
        command::run(tool("wine").args(drivers).args(["/v", "Graphics", "/d", "null", "/f"]))?;
        command::run(
            Command::new(COMPILER)
                .args(["-shared", "-Wall", "-Wextra", "-Werror", "-o"])
                .arg(prefix().join("drive_c/windows/system32/bcryptprimitives.dll"))
                .arg(root().join("xtask/src/cross/bcryptprimitives.c")),
        )?;
        Ok(wine)
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        _ = tool("wineserver").arg("--kill").status();
    }
}

/// Makes `cargo` run the tests of [`TARGET`] under Wine.
pub fn configure(cargo: &mut Command) {
    emulated::configure(cargo, TARGET, COMPILER, "wine");
    cargo.envs(environment());
}

/// Wine's services outlive the program that starts them, so they must not inherit our output.
fn tool(program: &str) -> Command {
    let mut tool = Command::new(program);
    tool.envs(environment()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    tool
}

fn environment() -> [(&'static str, OsString); 3] {
    [
        ("WINEPREFIX", prefix().into()),
        ("WINEDEBUG", "-all".into()),
        // No offer to download .NET or a browser, no menu entries, and no debugger after a crash.
        ("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=".into()),
    ]
}

fn prefix() -> PathBuf {
    folder().join("wine")
}
