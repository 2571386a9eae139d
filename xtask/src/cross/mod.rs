//! `cargo xtask cross`: type-checks the libraries for other systems, and tests them on aarch64.

mod qemu;
mod toolchain;

use anyhow::{Result, ensure};

use self::qemu::Skip;
use self::toolchain::Toolchain;
use crate::{command, debian};

const ANDROID: &str = "aarch64-linux-android";
const LINUX: &str = qemu::TARGET;
const MACOS: &str = "aarch64-apple-darwin";
const WINDOWS: &str = "x86_64-pc-windows-msvc";
const TARGETS: &[&str] = &[ANDROID, LINUX, MACOS, WINDOWS];

struct Library {
    package: &'static str,
    /// With [`LINUX`] among them, its tests are run too.
    targets: &'static [&'static str],
    skips: &'static [Skip],
}

/// A crate joins by adding its row.
const LIBRARIES: &[Library] = &[
    Library { package: "mainspring-scene", targets: TARGETS, skips: &[] },
    Library { package: "mainspring-resources", targets: TARGETS, skips: &[] },
    Library {
        package: "mainspring",
        targets: TARGETS,
        skips: &[
            Skip { filter: "epoll::", reason: "strace would count the emulator's system calls" },
            Skip {
                filter: "the_programs_reach_every_case",
                reason: "it is slow there, and checks the model rather than the library",
            },
        ],
    },
    Library { package: "mainspring-heap", targets: TARGETS, skips: &[] },
    Library { package: "mainspring-inspect", targets: TARGETS, skips: &[] },
    Library { package: "mainspring-sample", targets: TARGETS, skips: &[] },
    Library { package: "mainspring-native", targets: TARGETS, skips: &[] },
    // Its tests need a JVM for the target.
    Library { package: "mainspring-jni", targets: &[ANDROID], skips: &[] },
    Library {
        package: "mainspring-reflect",
        targets: TARGETS,
        skips: &[Skip {
            filter: "kernel_policy::",
            reason: "the emulator passes on no seccomp filter, prctl or madvise",
        }],
    },
    Library {
        package: "mainspring-vm",
        targets: TARGETS,
        skips: &[
            Skip { filter: "art::", reason: "the machine's libart is not for aarch64" },
            Skip { filter: "imitations::", reason: "they are built for the machine itself" },
        ],
    },
];

/// A line of the closing table.
struct Row {
    package: &'static str,
    target: &'static str,
    is_ok: bool,
    summary: String,
}

pub fn run() -> Result<()> {
    let toolchain = Toolchain::install(TARGETS)?;
    debian::install(qemu::PACKAGES)?;

    let mut rows = Vec::new();
    for library in LIBRARIES {
        for target in library.targets {
            eprintln!("\n==> {} for {target}", library.package);
            rows.push(verify(&toolchain, library, target)?);
        }
    }
    print_table(&rows);
    let failures = rows.iter().filter(|row| !row.is_ok).count();
    ensure!(failures == 0, "{failures} of {} rows failed", rows.len());
    Ok(())
}

fn verify(toolchain: &Toolchain, library: &Library, target: &'static str) -> Result<Row> {
    let cargo = |subcommand| {
        let mut cargo = toolchain.cargo();
        cargo.args([subcommand, "--package", library.package, "--all-features"]);
        cargo.args(["--target", target]);
        cargo
    };
    let (is_ok, summary) = if let Err(error) = command::run(&mut cargo("check")) {
        eprintln!("error: {error:#}");
        (false, "does not type-check".to_owned())
    } else if target == LINUX {
        let (is_ok, tally) = qemu::test(cargo("test"), library.skips)?;
        (is_ok, format!("run under qemu: {tally}"))
    } else {
        (true, "type-checked only".to_owned())
    };
    Ok(Row { package: library.package, target, is_ok, summary })
}

fn print_table(rows: &[Row]) {
    let width = |cell: fn(&Row) -> &str| rows.iter().map(|row| cell(row).len()).max().unwrap_or(0);
    let (packages, targets) = (width(|row| row.package), width(|row| row.target));
    println!("\nWith Rust {}, all features and warnings denied:\n", toolchain::VERSION);
    for Row { package, target, is_ok, summary } in rows {
        let verdict = if *is_ok { "ok" } else { "FAILED" };
        println!("{package:packages$}  {target:targets$}  {verdict:6}  {summary}");
    }
    for Library { package, skips, .. } in LIBRARIES {
        for Skip { filter, reason } in *skips {
            println!("\nUnder qemu, {package} skips `{filter}`: {reason}.");
        }
    }
}
