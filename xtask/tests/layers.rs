//! Holds the code to the tables of `docs/architecture.md`: imports point down them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use proc_macro2::{TokenStream, TokenTree};
use serde_json::Value;
use walkdir::WalkDir;

/// The row of each name, counted from the top.
type Rows = BTreeMap<String, usize>;

#[test]
fn crates_depend_only_on_those_below_them() {
    let rows = table_under("# Architecture");
    let metadata = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--format-version=1"])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let published: Vec<_> = packages.iter().filter(|it| it["publish"].is_null()).collect();
    assert_eq!(published.len(), rows.len(), "the table lists every crate");
    for package in published {
        let name = package["name"].as_str().unwrap();
        for dependency in package["dependencies"].as_array().unwrap() {
            let used = dependency["name"].as_str().unwrap();
            let is_above = rows.get(used).is_some_and(|&row| row <= rows[name]);
            assert!(!is_above || dependency["kind"] == "dev", "{name} depends on {used}");
        }
    }
}

#[test]
fn the_loops_layers_import_only_those_below_them() {
    assert_layered("mainspring", "## Inside the loop");
}

#[test]
fn the_heaps_layers_import_only_those_below_them() {
    assert_layered("mainspring-heap", "## Inside the heap");
}

#[test]
fn the_terminal_adapters_layers_import_only_those_below_them() {
    assert_layered("mainspring-terminal", "## Inside the terminal adapter");
}

#[test]
fn every_way_to_name_a_higher_layer_is_caught() {
    let rows = Rows::from([("high".to_owned(), 0), ("low".to_owned(), 1), ("base".to_owned(), 2)]);
    let upward = |code| upward_imports(&rows, &["low", "file"], code);
    assert_eq!(upward("use crate::high::Thing;"), ["high"]);
    assert_eq!(upward("use crate::{base::A, high::{B, C}};"), ["high"]);
    assert_eq!(upward("fn f() { super::super::high::g() }"), ["high"]);
    assert_eq!(upward("macro_rules! m { () => { $crate::Exported } }"), ["Exported"]);
    assert!(
        upward("/// [A](crate::high::A)\npub(crate) use {crate::base::B, super::C};").is_empty()
    );
    assert!(upward("mod tests { use super::super::Sibling; }").is_empty());
}

fn assert_layered(package: &str, heading: &str) {
    let (rows, src) = (table_under(heading), root().join("crates").join(package).join("src"));
    for name in rows.keys() {
        let exists = src.join(name).exists() || src.join(name).with_extension("rs").exists();
        assert!(exists, "{package} has no module {name}");
    }
    let mut faults = Vec::new();
    for file in WalkDir::new(&src).into_iter().map(|entry| entry.unwrap().into_path()) {
        if file.extension().is_none_or(|it| it != "rs") || file == src.join("lib.rs") {
            continue;
        }
        let path = file.strip_prefix(&src).unwrap().with_extension("");
        let module: Vec<_> =
            path.iter().filter_map(|it| it.to_str()).filter(|&it| it != "mod").collect();
        assert!(rows.contains_key(module[0]), "the table has no row for {}", file.display());
        let names = upward_imports(&rows, &module, &fs::read_to_string(&file).unwrap());
        faults.extend(names.iter().map(|name| format!("{} imports {name}", path.display())));
    }
    assert!(faults.is_empty(), "these imports point up, or hide their layer: {faults:#?}");
}

/// What the code takes from the crate's root that is in a higher row. A name that is in no row is
/// one of the root's re-exports, which counts as the highest.
fn upward_imports(rows: &Rows, module: &[&str], code: &str) -> Vec<String> {
    let mut names = Vec::new();
    collect_root_names(code.parse().unwrap(), module.len(), &mut names);
    // An exported macro has no other way to reach its own module from the user's crate.
    names.retain(|name| name != "__private");
    names.retain(|name| rows.get(name).is_none_or(|&row| row < rows[module[0]]));
    names
}

/// Finds each name that follows `crate::`, or as many `super::` as lead there from this depth.
fn collect_root_names(code: TokenStream, depth: usize, names: &mut Vec<String>) {
    let tokens: Vec<_> = code.into_iter().collect();
    let is = |index: usize, text: &str| match tokens.get(index) {
        Some(TokenTree::Ident(ident)) => ident == text,
        Some(TokenTree::Punct(punct)) => text.starts_with(punct.as_char()),
        _ => false,
    };
    let is_step = |index: usize, name: &str| is(index, name) && is(index + 1, ":");
    for (index, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = index >= 2 && is(index - 2, "mod");
            collect_root_names(group.stream(), depth + usize::from(is_module), names);
        }
        let steps = match index {
            _ if is_step(index, "crate") => 1,
            _ if (0..depth).all(|step| is_step(index + 3 * step, "super")) => depth,
            _ => continue,
        };
        match &tokens[index + 3 * steps] {
            TokenTree::Group(list) => {
                let list: Vec<_> = list.stream().into_iter().map(|it| it.to_string()).collect();
                names.extend(list.split(|it| it == ",").filter_map(|path| path.first().cloned()));
            }
            name => names.push(name.to_string()),
        }
    }
}

/// The names in backticks in the first column of the first table under a heading.
fn table_under(heading: &str) -> Rows {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let lines = page.lines().skip_while(|&line| line != heading);
    let table =
        lines.skip_while(|line| !line.starts_with('|')).take_while(|it| it.starts_with('|'));
    let rows: Rows = (table.skip(2).enumerate())
        .flat_map(|(row, line)| {
            let names = line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
            names.map(move |name| {
                (name.trim_end_matches('/').trim_end_matches(".rs").to_owned(), row)
            })
        })
        .collect();
    assert!(rows.len() > 1, "there is no table under {heading}");
    rows
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}
