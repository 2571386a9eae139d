//! The functions of some addresses, from a file's symbol tables.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;

use mainspring_native::{ElfFile, SymbolKind};
use object::{Object, ObjectSymbol};

use super::elf::Elf;

/// The mangled name of the function around each address.
pub(super) type Functions = HashMap<u64, String>;

pub(super) fn find(elf: &Elf<'_>, path: &Path, addresses: &BTreeSet<u64>, found: &mut Functions) {
    let mut offer = |code: Range<u64>, name: &str| {
        for &address in addresses.range(code) {
            // Of several names for one function, the shortest is the public one.
            if found.get(&address).is_none_or(|known| name.len() < known.len()) {
                found.insert(address, name.to_owned());
            }
        }
    };
    let code = |start: u64, size| start..start.saturating_add(size);
    for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
        let code = code(symbol.address(), symbol.size());
        if symbol.kind() == object::SymbolKind::Text
            && addresses.range(code.clone()).next().is_some()
            && let Ok(name) = symbol.name()
        {
            offer(code, name);
        }
    }
    // A stripped file may keep a small, compressed table.
    if elf.section_by_name(".gnu_debugdata").is_some() {
        let symbols = ElfFile::open(path).and_then(|it| it.symbols()).unwrap_or_default();
        for symbol in symbols.iter().filter(|it| it.kind() == SymbolKind::Function) {
            offer(code(symbol.value(), symbol.size()), symbol.name());
        }
    }
}
