//! `cargo xtask cross`: type-checks the libraries for other systems, and tests them for aarch64
//! Linux under qemu and for Windows under Wine.

mod emulated;
mod libraries;
mod qemu;
mod toolchain;
mod wine;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use self::emulated::Skip;
use self::libraries::{LIBRARIES, Library, OLDEST};
use self::toolchain::Toolchain;
use self::wine::Wine;
use crate::command::{self, root};
use crate::debian;

/// A library and one of its targets: a line of the closing table.
struct Row {
    library: &'static Library,
    target: &'static str,
}

/// How a row's tests are run.
struct Emulator {
    name: &'static str,
    configure: fn(&mut Command),
    skips: &'static [Skip],
    /// How many tests must pass.
    least: u32,
}

struct Verdict {
    is_ok: bool,
    summary: String,
}

pub fn run(args: &[&str]) -> Result<()> {
    let (words, test_args) = split_at_dashes(args);
    let rows = choose(words)?;
    let has = |targets: &[&str]| rows.iter().any(|row| targets.contains(&row.target));
    let oldest = has(OLDEST).then(|| Toolchain::install(OLDEST)).transpose()?;
    if has(&[qemu::TARGET]) {
        debian::install(qemu::PACKAGES)?;
    }
    let _wine = has(&[wine::TARGET]).then(Wine::start).transpose()?;

    let mut verdicts = Vec::new();
    for row in &rows {
        eprintln!("\n==> {} for {}", row.library.package, row.target);
        let cargo = match &oldest {
            Some(oldest) if OLDEST.contains(&row.target) => oldest.cargo(),
            _ => toolchain::rustup_cargo(row.target)?,
        };
        verdicts.push(match row.emulator() {
            Some(emulator) => row.test(cargo, &emulator, test_args)?,
            None => row.check(cargo),
        });
    }
    print_table(&rows, &verdicts);
    let failures = verdicts.iter().filter(|verdict| !verdict.is_ok).count();
    ensure!(failures == 0, "{failures} of {} rows failed", rows.len());
    Ok(())
}

fn split_at_dashes<'a>(args: &'a [&'a str]) -> (&'a [&'a str], &'a [&'a str]) {
    args.iter()
        .position(|&arg| arg == "--")
        .map_or((args, &[]), |at| (&args[..at], &args[at + 1..]))
}

/// The rows of the packages and targets that `words` name. With no word of a kind, all of that kind.
fn choose(words: &[&str]) -> Result<Vec<Row>> {
    let (packages, targets): (Vec<&str>, Vec<&str>) =
        words.iter().partition(|&&word| LIBRARIES.iter().any(|library| library.package == word));
    let rows: Vec<Row> = LIBRARIES
        .iter()
        .filter(|library| packages.is_empty() || packages.contains(&library.package))
        .flat_map(|library| library.targets.iter().map(move |target| Row { library, target }))
        .filter(|row| targets.is_empty() || targets.iter().any(|part| row.target.contains(part)))
        .collect();
    for word in words {
        ensure!(
            rows.iter().any(|row| row.library.package == *word || row.target.contains(word)),
            "`{word}` is neither the package nor a part of the target of any chosen row"
        );
    }
    Ok(rows)
}

impl Row {
    fn emulator(&self) -> Option<Emulator> {
        let &Library { qemu_skips, wine_skips, least_under_wine, .. } = self.library;
        let (name, configure, skips, least): (_, fn(&mut Command), _, _) = match self.target {
            qemu::TARGET => ("qemu", qemu::configure, qemu_skips, 1),
            wine::TARGET => ("Wine", wine::configure, wine_skips, least_under_wine),
            _ => return None,
        };
        Some(Emulator { name, configure, skips, least })
    }

    fn cargo_args(&self) -> [&'static str; 5] {
        ["--package", self.library.package, "--all-features", "--target", self.target]
    }

    fn check(&self, mut cargo: Command) -> Verdict {
        let is_ok = command::run(cargo.arg("check").args(self.cargo_args()))
            .inspect_err(|error| eprintln!("error: {error:#}"))
            .is_ok();
        let summary = if is_ok { "type-checked only" } else { "does not type-check" };
        Verdict { is_ok, summary: summary.to_owned() }
    }

    fn test(&self, mut cargo: Command, emulator: &Emulator, args: &[&str]) -> Result<Verdict> {
        (emulator.configure)(&mut cargo);
        let (cargo_args, harness_args) = split_at_dashes(args);
        cargo.args(["test", "--no-fail-fast"]).args(self.cargo_args()).args(cargo_args);
        cargo.arg("--").args(harness_args);
        cargo.args(emulator.skips.iter().flat_map(|skip| ["--skip", skip.filter]));
        let (is_ok, tally) = emulated::test(&mut cargo)?;

        let least = if args.is_empty() { emulator.least } else { 1 };
        let mut summary = format!("run under {}: {tally}", emulator.name);
        if tally.passed < least {
            summary += &format!("; at least {least} must pass");
        }
        Ok(Verdict { is_ok: is_ok && tally.passed >= least, summary })
    }
}

fn print_table(rows: &[Row], verdicts: &[Verdict]) {
    let width = |cell: fn(&Row) -> &str| rows.iter().map(|row| cell(row).len()).max().unwrap_or(0);
    let (packages, targets) = (width(|row| row.library.package), width(|row| row.target));
    println!("\nWith all features, and warnings denied:\n");
    for (Row { library, target }, Verdict { is_ok, summary }) in rows.iter().zip(verdicts) {
        let verdict = if *is_ok { "ok" } else { "FAILED" };
        let rust = if OLDEST.contains(target) { toolchain::VERSION } else { "rustup" };
        let package = library.package;
        println!("{package:packages$}  {target:targets$}  {rust:6}  {verdict:6}  {summary}");
    }
    println!();
    for row in rows {
        let Some(Emulator { name, skips, .. }) = row.emulator() else { continue };
        for Skip { filter, reason } in skips {
            println!("Under {name}, {} skips `{filter}`: {reason}.", row.library.package);
        }
    }
}

/// Where the tools and all that they build are kept.
fn folder() -> PathBuf {
    root().join("target/cross")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(words: &[&str]) -> Vec<String> {
        let name = |row: &Row| format!("{} {}", row.library.package, row.target);
        choose(words).unwrap().iter().map(name).collect()
    }

    #[test]
    fn rows_are_chosen_by_whole_packages_and_parts_of_targets() {
        let expected = ["mainspring aarch64-apple-darwin", "mainspring x86_64-pc-windows-gnu"];
        assert_eq!(chosen(&["windows-gnu", "mainspring", "apple"]), expected);
        assert_eq!(chosen(&["mainspring-jni"]).len(), 2);
    }

    #[test]
    fn a_word_that_chooses_nothing_is_an_error() {
        assert!(choose(&["mainspring", "windows", "mainsprung"]).is_err());
        assert!(choose(&["mainspring-jni", "windows"]).is_err());
    }
}
