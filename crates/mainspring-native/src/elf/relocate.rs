//! What the dynamic linker would make of a stretch of the file's data.

use std::borrow::Cow;
use std::ops::Range;

use object::elf::{self, FileHeader32, FileHeader64, RelocationType};
use object::read::elf::{FileHeader, Rel, Rela, RelrIterator};
use object::{LittleEndian as LE, pod};

use super::table::Entry;
use super::{Elf, Section, packed};
use crate::{Error, SymbolKind, Table};

/// A word of data after relocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RawWord {
    Number(i64),
    /// Before the load bias is added.
    Address(u64),
    /// The address of the symbol at this index of `.dynsym`, which another file defines.
    Import(u32),
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Relocation {
    pub address: u64,
    pub kind: RelocationType,
    pub symbol: u32,
    /// `None` if the word itself holds it.
    pub addend: Option<i64>,
}

const RELOCATION_SECTIONS: [elf::SectionType; 6] = [
    elf::SHT_REL,
    elf::SHT_RELA,
    elf::SHT_RELR,
    elf::SHT_ANDROID_REL,
    elf::SHT_ANDROID_RELA,
    elf::SHT_ANDROID_RELR,
];

impl Elf {
    /// The whole words at `addresses`.
    pub fn relocated(&self, addresses: Range<u64>) -> Result<Vec<RawWord>, Error> {
        let stored = self.stored_words(&addresses)?;
        let mut raw_words: Vec<RawWord> =
            stored.iter().map(|&word| self.unrelocated(word)).collect();
        let exports = match self.section_of(Table::Dynsym) {
            Some(section) => self.source.read(section.span, "a symbol table")?,
            None => Cow::default(),
        };
        let word_size = self.machine.word_size();
        self.for_each_relocation(|relocation| {
            // Every machine numbers the relocation that does nothing 0.
            if relocation.kind.0 != 0
                && let Some(offset) = relocation.address.checked_sub(addresses.start)
                && offset.is_multiple_of(word_size)
                && let Ok(index) = usize::try_from(offset / word_size)
                && let Some(&word) = stored.get(index)
            {
                raw_words[index] = self.apply(&relocation, word, &exports);
            }
        })?;
        Ok(raw_words)
    }

    fn stored_words(&self, addresses: &Range<u64>) -> Result<Vec<i64>, Error> {
        if ![elf::ET_DYN, elf::ET_EXEC].contains(&self.kind) {
            return Err(self.source.unsupported("not a linked program or library"));
        }
        if addresses.is_empty() {
            return Ok(Vec::new());
        }
        let span = self.segments_of_kind(elf::PT_LOAD).find_map(|load| load.span_of(addresses));
        let span = span.ok_or_else(|| {
            self.source.corrupt(format_args!("it does not hold the data at {:#x}", addresses.start))
        })?;
        let bytes = self.source.read(span, "a segment")?;
        Ok(if self.machine.is_64() {
            bytes.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word)).collect()
        } else {
            bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word).into()).collect()
        })
    }

    /// A program with a fixed place needs no relocations, so only their values tell its pointers.
    fn unrelocated(&self, word: i64) -> RawWord {
        let address = self.machine.wrap(word as u64);
        // Linkers put the code and constants in the first few segments.
        let mut loads = self.segments.iter().take(32).filter(|it| it.kind == elf::PT_LOAD);
        if self.kind == elf::ET_EXEC && loads.any(|load| load.addresses().contains(&address)) {
            RawWord::Address(address)
        } else {
            RawWord::Number(word)
        }
    }

    fn apply(&self, relocation: &Relocation, word: i64, exports: &[u8]) -> RawWord {
        let (machine, addend) = (self.machine, relocation.addend.unwrap_or(word));
        let from = |base: u64| RawWord::Address(machine.wrap(base.wrapping_add_signed(addend)));
        if relocation.kind == machine.relative() {
            return from(0);
        }
        if relocation.kind != machine.absolute() {
            return RawWord::Unknown;
        }
        let entry = exports.chunks(Entry::size_on(machine)).nth(relocation.symbol as usize);
        match entry.and_then(|bytes| Entry::parse(machine, bytes)) {
            Some(Entry { is_defined: false, .. }) if addend == 0 => {
                RawWord::Import(relocation.symbol)
            }
            Some(Entry {
                is_defined: true,
                kind: Some(SymbolKind::Function | SymbolKind::Data | SymbolKind::Label),
                value,
                ..
            }) => from(value),
            _ => RawWord::Unknown,
        }
    }

    fn for_each_relocation(&self, mut visit: impl FnMut(Relocation)) -> Result<(), Error> {
        let is_dynamic = |it: &&Section| it.is_loaded && RELOCATION_SECTIONS.contains(&it.kind);
        // The work is bounded by the file's size, whatever its headers claim.
        let mut bytes_left = self.source.size();
        let mut packed_left = self.source.size() / self.machine.word_size();
        for section in self.sections.iter().filter(is_dynamic) {
            let corrupt = || self.source.corrupt("its relocations are not valid");
            bytes_left = bytes_left.checked_sub(section.span.size).ok_or_else(corrupt)?;
            let bytes = self.source.read(section.span, "the relocations")?;
            let decoded = match section.kind {
                elf::SHT_ANDROID_REL | elf::SHT_ANDROID_RELA => {
                    let has_addends = section.kind == elf::SHT_ANDROID_RELA;
                    packed::decode(&bytes, self.machine, has_addends, &mut packed_left, &mut visit)
                }
                kind if self.machine.is_64() => {
                    self.decode::<FileHeader64<LE>>(kind, &bytes, &mut visit)
                }
                kind => self.decode::<FileHeader32<LE>>(kind, &bytes, &mut visit),
            };
            decoded.ok_or_else(corrupt)?;
        }
        Ok(())
    }

    fn decode<H: FileHeader<Endian = LE>>(
        &self,
        kind: elf::SectionType,
        bytes: &[u8],
        visit: impl FnMut(Relocation),
    ) -> Option<()> {
        let rel = |it: &H::Rel| Relocation {
            address: it.r_offset(LE).into(),
            kind: it.r_type(LE),
            symbol: it.r_sym(LE),
            addend: None,
        };
        let rela = |it: &H::Rela| Relocation {
            address: it.r_offset(LE).into(),
            kind: it.r_type(LE, false),
            symbol: it.r_sym(LE, false),
            addend: Some(it.r_addend(LE).into()),
        };
        let relr = |address: H::Word| Relocation {
            address: address.into(),
            kind: self.machine.relative(),
            symbol: 0,
            addend: None,
        };
        match kind {
            elf::SHT_REL => pod::slice_from_all_bytes(bytes).ok()?.iter().map(rel).for_each(visit),
            elf::SHT_RELA => {
                pod::slice_from_all_bytes(bytes).ok()?.iter().map(rela).for_each(visit)
            }
            _ => RelrIterator::<H>::new(LE, pod::slice_from_all_bytes(bytes).ok()?)
                .map(relr)
                .for_each(visit),
        }
        Some(())
    }
}
