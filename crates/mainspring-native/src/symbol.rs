//! A name that a file defines.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::demangle::demangled;

/// A name that a file defines, with its place and size.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// Shared, since any number of words may import one long name.
    pub(crate) name: Arc<str>,
    pub(crate) value: u64,
    pub(crate) size: u64,
    pub(crate) kind: SymbolKind,
    pub(crate) table: Table,
}

impl Symbol {
    /// The name as it is stored. Bytes that are not UTF-8 become U+FFFD.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name as C++ or Rust spells it, or as it is stored if it is neither's.
    pub fn demangled(&self) -> Cow<'_, str> {
        demangled(&self.name)
    }

    /// Its address before the load bias is added. A Thumb function's has its lowest bit set.
    pub fn value(&self) -> u64 {
        self.value
    }

    /// Its size in bytes, or 0 if the file does not say.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// What it names.
    pub fn kind(&self) -> SymbolKind {
        self.kind
    }

    /// The table that it was found in.
    pub fn table(&self) -> Table {
        self.table
    }
}

/// What a [`Symbol`] names, and so what its value means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SymbolKind {
    /// Code.
    Function,
    /// A variable or a constant, such as a vtable.
    Data,
    /// A place of no stated type, such as a label in assembly.
    Label,
    /// A function that is chosen at load time. The value is that of the code which chooses.
    Indirect,
    /// A variable of each thread. The value is an offset in the thread's storage.
    ThreadLocal,
    /// A plain number, which loading does not move.
    Absolute,
}

/// A table of symbols. It is displayed as the name of its section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Table {
    /// `.dynsym`: what the file exports.
    Dynsym,
    /// `.symtab`: hidden and local symbols too, until the file is stripped.
    Symtab,
    /// `.gnu_debugdata`: a compressed table of functions, which Android's stripped libraries keep.
    DebugData,
}

impl Table {
    /// In the order of searching, which is that of cost.
    pub(crate) const ALL: [Self; 3] = [Self::Dynsym, Self::Symtab, Self::DebugData];
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Dynsym => ".dynsym",
            Self::Symtab => ".symtab",
            Self::DebugData => ".gnu_debugdata",
        })
    }
}
