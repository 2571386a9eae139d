//! Finding symbols in files.

use std::collections::BTreeSet;
use std::process::Command;

use mainspring_native::{ElfFile, Error, Machine, SymbolKind, Table};

use crate::fixture::{self, TARGETS, Workshop};

const RUN: &str = "_ZN4demo7Collect3runEi";

fn native_tasks() -> Option<(Workshop, ElfFile)> {
    let workshop = Workshop::native()?;
    let file = ElfFile::open(workshop.tasks("tasks.so", &[])).unwrap();
    Some((workshop, file))
}

#[test]
fn each_machines_symbols_are_those_that_readelf_shows() {
    let machines = [Machine::X86, Machine::X86_64, Machine::Arm, Machine::Aarch64];
    for (target, machine) in TARGETS.into_iter().zip(machines) {
        let Some(workshop) = Workshop::for_target(target) else { return };
        let file = ElfFile::open(workshop.tasks("tasks.so", &[])).unwrap();
        assert_eq!(file.machine(), machine);

        let listing = fixture::run(Command::new("readelf").arg("-sW").arg(file.path()));
        let row = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, value, size, kind, _, _, section, name] if kind != "FILE" && section != "UND" => {
                Some((name.to_owned(), u64::from_str_radix(value, 16).ok()?, size.parse().ok()?))
            }
            _ => None,
        };
        let rows = str::from_utf8(&listing).unwrap().lines().filter_map(row);
        let expected: BTreeSet<_> = rows.filter(|(name, ..)| !name.starts_with('$')).collect();
        let listed = file.symbols().unwrap().into_iter();
        assert_eq!(expected, listed.map(|it| (it.name().into(), it.value(), it.size())).collect());

        let names: Vec<_> = expected.iter().map(|(name, ..)| name).collect();
        let found = file.find_all(&names).unwrap().into_iter().map(Result::unwrap);
        assert_eq!(expected, found.map(|it| (it.name().into(), it.value(), it.size())).collect());

        let is_thumb = file.find(RUN).unwrap().value() % 2 == 1;
        assert_eq!(is_thumb, machine == Machine::Arm);
    }
}

#[test]
fn a_stripped_file_keeps_its_hidden_symbols_in_debug_data() {
    for target in TARGETS {
        let Some(workshop) = Workshop::for_target(target) else { return };
        let stripped = ElfFile::open(workshop.android_tasks("tasks.so", &[])).unwrap();
        let whole = ElfFile::open(workshop.path("unstripped.so")).unwrap();

        let (packed, plain) = (stripped.find(RUN).unwrap(), whole.find(RUN).unwrap());
        assert_eq!((packed.table(), plain.table()), (Table::DebugData, Table::Symtab));
        assert_eq!((packed.value(), packed.size()), (plain.value(), plain.size()));
        assert_eq!(stripped.find("demo::Collect::run").unwrap(), packed);
        assert_eq!(stripped.find("run_collect").unwrap().table(), Table::Dynsym);
    }
}

#[test]
fn a_demangled_name_may_leave_out_its_parameters() {
    let Some((_workshop, file)) = native_tasks() else { return };
    for (demangled, stored) in [
        ("demo::Collect::run(int)", RUN),
        ("demo::Collect::run", RUN),
        ("demo::overloaded(long)", "_ZN4demo10overloadedEl"),
        ("demo::counter", "_ZN4demo7counterE"),
        ("vtable for demo::Both", "_ZTVN4demo4BothE"),
    ] {
        assert_eq!(file.find(demangled).unwrap().name(), stored);
    }
}

#[test]
fn a_batch_answers_each_name_on_its_own() {
    let Some((_workshop, file)) = native_tasks() else { return };
    let found =
        file.find_all(&["run_both", "absent", "demo::overloaded", RUN, "twin", RUN]).unwrap();
    let [Ok(export), Err(absent), Err(overloads), Ok(hidden), Err(twins), Ok(again)] = &found[..]
    else {
        panic!("{found:?}");
    };
    assert_eq!((export.name(), hidden.name(), again), ("run_both", RUN, hidden));
    assert_eq!(absent.to_string(), "there is no symbol `absent`");
    for error in [overloads, twins] {
        assert!(
            matches!(error, Error::AmbiguousSymbol { candidates, .. } if candidates.len() == 2)
        );
    }
    assert!(file.find_all(&[""; 0]).unwrap().is_empty());
}

#[test]
fn llvms_suffixes_do_not_hide_a_function() {
    let Some((_workshop, file)) = native_tasks() else { return };
    let promoted = file.find("_ZN4demo8promotedEv").unwrap();
    assert!(promoted.name().ends_with(".llvm.42"));
    assert_eq!(file.find("demo::promoted()").unwrap(), promoted);
    let local = file.find("_ZN4demo5localEv").unwrap();
    assert_eq!(local.demangled(), "demo::local() [clone $0123456789abcdef0123456789abcdef]");
    assert_eq!(file.find("demo::local()").unwrap(), local);
    assert_eq!(file.find("twin.llvm.2").unwrap().name(), "twin.llvm.2");
}

#[test]
fn only_a_whole_defined_name_matches() {
    let Some((_workshop, file)) = native_tasks() else { return };
    assert_ne!(file.find("tail").unwrap().value(), file.find("shared_tail").unwrap().value());
    for name in ["", "shared", "ail", "split", "tail\0", "source.cpp", "_ZN4demo6Public8importedEi"]
    {
        assert!(matches!(file.find(name), Err(Error::MissingSymbol { .. })), "{name:?}");
    }
}

#[test]
fn a_symbol_says_what_it_names() {
    let Some((_workshop, file)) = native_tasks() else { return };
    let kind = |name| file.find(name).unwrap().kind();
    assert_eq!(kind(RUN), SymbolKind::Function);
    assert_eq!(kind("demo::counter"), SymbolKind::Data);
    assert_eq!(kind("demo::per_thread"), SymbolKind::ThreadLocal);
}

#[test]
fn of_an_exports_versions_the_default_is_taken() {
    let Some(workshop) = Workshop::native() else { return };
    let source = r#"
        #pragma GCC visibility push(default)
        extern "C" int earlier() { return 1; }
        extern "C" int later() { return 2; }
        asm(".symver earlier, versioned@V1\n.symver later, versioned@@V2");
    "#;
    let script =
        format!("-Wl,--version-script={}", workshop.write("map", "V1 {}; V2 {};").display());
    let file = ElfFile::open(workshop.build("versions.so", source, &["-shared", &script])).unwrap();
    assert_eq!(file.find("versioned").unwrap().value(), file.find("later").unwrap().value());
}
