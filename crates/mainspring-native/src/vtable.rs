//! Vtables, and the slot that holds a method.

use std::ops::Range;

use object::elf::{PT_GNU_RELRO, PT_LOAD, SHT_FINI_ARRAY, SHT_INIT_ARRAY};

use crate::elf::{RawWord, SymbolTable};
use crate::{ElfFile, Error, Symbol, Table};

/// The word of a vtable that holds a method. [`ElfFile::slot`] finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(u64);

impl Slot {
    /// Its address before the load bias is added.
    pub fn address(self) -> u64 {
        self.0
    }
}

/// What a word of a vtable holds once the file is loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Word {
    /// An offset within the object, or 0 for a pointer that is left out.
    Number(i64),
    /// An address in this file, as a [`Symbol::value`] is.
    Address(u64),
    /// A symbol of another file. Its value and size are 0.
    Import(Symbol),
    /// Something that is only worked out at load time.
    Unknown,
}

impl ElfFile {
    /// The words of `vtable`, as many as its size says, with the file's relocations applied.
    pub fn vtable(&self, vtable: &Symbol) -> Result<Vec<Word>, Error> {
        self.elf.source.unless_changed(|| {
            let raw_words = self.elf.relocated(extent(vtable))?;
            let imports = match self.elf.section_of(Table::Dynsym) {
                Some(section) => SymbolTable::new(&self.elf, section, Table::Dynsym)?.imports()?,
                None => Vec::new(),
            };
            let word = |raw| match raw {
                RawWord::Number(number) => Word::Number(number),
                RawWord::Address(address) => Word::Address(address),
                RawWord::Import(index) => imports
                    .binary_search_by_key(&(index as usize), |(index, _)| *index)
                    .map_or(Word::Unknown, |found| Word::Import(imports[found].1.clone())),
                RawWord::Unknown => Word::Unknown,
            };
            Ok(raw_words.into_iter().map(word).collect())
        })
    }

    /// The one slot that holds `method`.
    ///
    /// It is sought in `vtable` or, with no symbol for that, in all the data that is read-only
    /// after relocation (`PT_GNU_RELRO`). The relocations are applied to a copy from the file, so
    /// the answer is the same whether the file is loaded, hooked already or for another machine.
    ///
    /// Calls through a second base class use another slot, which holds a thunk. Pass the thunk's
    /// symbol to find that one.
    ///
    /// # Errors
    ///
    /// [`Error::MissingSlot`], or [`Error::AmbiguousSlot`] if several slots hold the method.
    pub fn slot(&self, method: &Symbol, vtable: Option<&Symbol>) -> Result<Slot, Error> {
        let slots = self.elf.source.unless_changed(|| match vtable {
            Some(vtable) => self.slots_in(extent(vtable), method),
            None => self.scan_relro(method),
        })?;
        let method = || method.demangled().into_owned();
        match slots[..] {
            [slot] => Ok(slot),
            [] => Err(Error::MissingSlot { method: method() }),
            _ => Err(Error::AmbiguousSlot { method: method(), count: slots.len() }),
        }
    }

    fn scan_relro(&self, method: &Symbol) -> Result<Vec<Slot>, Error> {
        let Some(relro) = self.relro() else { return Ok(Vec::new()) };
        // These hold addresses of functions too, but are no vtables.
        let others = [
            self.elf.section_named(".got"),
            self.elf.section_named(".got.plt"),
            self.elf.section_of_kind(SHT_INIT_ARRAY),
            self.elf.section_of_kind(SHT_FINI_ARRAY),
        ];
        let mut slots = self.slots_in(relro, method)?;
        slots.retain(|slot| {
            !others.iter().flatten().any(|other| other.addresses().contains(&slot.0))
        });
        Ok(slots)
    }

    /// The whole words of `PT_GNU_RELRO` that come from the file. Linkers pad it with zeroes.
    fn relro(&self) -> Option<Range<u64>> {
        let relro = self.elf.segments_of_kind(PT_GNU_RELRO).next()?.addresses();
        let load = self
            .elf
            .segments_of_kind(PT_LOAD)
            .find(|load| load.addresses().contains(&relro.start))?;
        let start = relro.start.checked_next_multiple_of(self.machine().word_size())?;
        Some(start..relro.end.min(load.addresses().end))
    }

    fn slots_in(&self, addresses: Range<u64>, method: &Symbol) -> Result<Vec<Slot>, Error> {
        let slots = addresses.clone().step_by(self.machine().word_size() as usize).map(Slot);
        let words = slots.zip(self.elf.relocated(addresses)?);
        Ok(words
            .filter(|(_, raw)| *raw == RawWord::Address(method.value))
            .map(|(slot, _)| slot)
            .collect())
    }
}

fn extent(symbol: &Symbol) -> Range<u64> {
    symbol.value..symbol.value.saturating_add(symbol.size)
}
