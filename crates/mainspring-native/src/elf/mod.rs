//! The ELF format. `object` parses the structures; past this module, 32 and 64 bits look alike.

mod debug_data;
mod headers;
mod lookup;
mod machine;
mod packed;
mod prefilter;
mod relocate;
mod source;
mod table;

use std::ops::Range;

use object::elf::{FileType, ProgramType, SHT_DYNSYM, SHT_NOBITS, SHT_SYMTAB, SectionType};

pub use self::machine::Machine;
pub use self::relocate::RawWord;
use self::source::Source;
pub use self::table::SymbolTable;
use crate::Table;

/// The headers of a file, and the means to read the rest.
pub struct Elf {
    pub source: Source,
    pub machine: Machine,
    kind: FileType,
    segments: Vec<Segment>,
    sections: Vec<Section>,
    section_names: Vec<u8>,
}

/// Where some bytes are in the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Segment {
    pub kind: ProgramType,
    pub flags: u32,
    pub address: u64,
    pub span: Span,
    pub memory_size: u64,
}

pub struct Section {
    name: u32,
    kind: SectionType,
    is_loaded: bool,
    link: u32,
    pub address: u64,
    pub span: Span,
}

impl Segment {
    /// The addresses that get their bytes from the file.
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.span.size)
    }

    /// Where the bytes at `addresses` are in the file, if they are all in this segment.
    pub fn span_of(&self, addresses: &Range<u64>) -> Option<Span> {
        let offset = self.span.offset.checked_add(addresses.start.checked_sub(self.address)?)?;
        let size = addresses.end.checked_sub(addresses.start)?;
        (addresses.end <= self.addresses().end).then_some(Span { offset, size })
    }
}

impl Section {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.span.size)
    }
}

impl Elf {
    pub fn segments_of_kind(&self, kind: ProgramType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }

    pub fn section_of(&self, table: Table) -> Option<&Section> {
        match table {
            Table::Dynsym => self.section_of_kind(SHT_DYNSYM),
            Table::Symtab => self.section_of_kind(SHT_SYMTAB),
            Table::DebugData => self.section_named(".gnu_debugdata"),
        }
    }

    pub fn section_of_kind(&self, kind: SectionType) -> Option<&Section> {
        self.sections.iter().find(|section| section.kind == kind)
    }

    /// The section of that name, if its bytes are in the file.
    pub fn section_named(&self, name: &str) -> Option<&Section> {
        self.sections.iter().filter(|section| section.kind != SHT_NOBITS).find(|section| {
            let names = self.section_names.get(section.name as usize..).unwrap_or_default();
            matches!(names.strip_prefix(name.as_bytes()), Some([0, ..]))
        })
    }
}
