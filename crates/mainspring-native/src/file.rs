//! An ELF file, and the lookup of its symbols.

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use crate::elf::{Elf, SymbolTable};
use crate::{Error, Machine, Symbol, Table};

/// A little-endian ELF file for x86 or Arm, of 32 or 64 bits, whatever this machine is.
///
/// [`open`](Self::open) does not map the file, so another program that truncates or rewrites it meanwhile
/// causes an [`Error::FileChanged`] and not a crash. `.gnu_debugdata` may unpack to 64 MiB, and
/// any other table that is read whole may have 1 GiB.
///
/// ```
/// # #[cfg(target_os = "linux")] {
/// use mainspring_native::{ElfFile, SymbolKind};
///
/// let file = ElfFile::open("/proc/self/exe")?;
/// assert_eq!(file.find("main")?.kind(), SymbolKind::Function);
/// # }
/// # Ok::<(), mainspring_native::Error>(())
/// ```
pub struct ElfFile {
    pub(crate) elf: Elf,
    debug_data: OnceLock<Option<Elf>>,
}

impl ElfFile {
    /// Opens the file, and reads its headers.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self { elf: Elf::open(path.as_ref())?, debug_data: OnceLock::new() })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        self.elf.source.path()
    }

    /// The processor that it was built for.
    pub fn machine(&self) -> Machine {
        self.elf.machine
    }

    /// All that each table defines, in the file's order. A name may be in several tables.
    ///
    /// Imports, the names of source files and sections, and Arm's mapping symbols are left out.
    pub fn symbols(&self) -> Result<Vec<Symbol>, Error> {
        self.elf.source.unless_changed(|| {
            let mut symbols = Vec::new();
            for table in Table::ALL {
                if let Some(table) = self.table(table)? {
                    symbols.extend(table.symbols()?.into_iter().map(|(_, symbol)| symbol));
                }
            }
            Ok(symbols)
        })
    }

    /// The symbol called `name`, from the first table that has it.
    ///
    /// A name that has `::`, a parenthesis or a space is taken as demangled, and may leave out the
    /// parameters: `Task::run(int)`, `Task::run`, `vtable for Task`. Any other is taken as stored,
    /// which is much quicker. Both forms also match a symbol to which LLVM has added `.llvm.N`,
    /// `.__uniq.N`, or `$` and 32 hex digits. Of an export's versions, the default one is taken.
    ///
    /// # Errors
    ///
    /// [`Error::MissingSymbol`], or [`Error::AmbiguousSymbol`] if the name stands for several
    /// addresses, as that of overloads or of two `static` functions does.
    pub fn find(&self, name: &str) -> Result<Symbol, Error> {
        self.find_all(&[name])?.remove(0)
    }

    /// What [`find`](Self::find) gives for each of `names`, from one scan of each table.
    ///
    /// The outer error is the file's. `.gnu_debugdata` is unpacked only if a name is in neither
    /// other table, and is then kept. That takes tens of milliseconds: keep it off a main thread.
    pub fn find_all(&self, names: &[impl AsRef<str>]) -> Result<Vec<Result<Symbol, Error>>, Error> {
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let found = self.elf.source.unless_changed(|| self.candidates(&names))?;
        Ok(names.into_iter().zip(found).map(|(name, found)| only_one(name, found)).collect())
    }

    fn candidates(&self, names: &[&str]) -> Result<Vec<Vec<Symbol>>, Error> {
        let mut found = vec![Vec::new(); names.len()];
        for table in Table::ALL {
            let (missing, places): (Vec<&str>, Vec<_>) =
                names.iter().zip(&mut found).filter(|(_, found)| found.is_empty()).unzip();
            if missing.is_empty() {
                break;
            }
            if let Some(table) = self.table(table)? {
                for (place, symbols) in places.into_iter().zip(table.look_up(&missing)?) {
                    *place = symbols;
                }
            }
        }
        Ok(found)
    }

    fn table(&self, table: Table) -> Result<Option<SymbolTable<'_>>, Error> {
        let (elf, section) = match table {
            Table::DebugData => (self.debug_data()?, Table::Symtab),
            Table::Dynsym | Table::Symtab => (Some(&self.elf), table),
        };
        elf.and_then(|elf| Some(SymbolTable::new(elf, elf.section_of(section)?, table))).transpose()
    }

    fn debug_data(&self) -> Result<Option<&Elf>, Error> {
        if let Some(unpacked) = self.debug_data.get() {
            return Ok(unpacked.as_ref());
        }
        let unpacked = self.elf.unpack_debug_data()?;
        Ok(self.debug_data.get_or_init(|| unpacked).as_ref())
    }
}

fn only_one(name: &str, mut candidates: Vec<Symbol>) -> Result<Symbol, Error> {
    candidates.sort_by_key(Symbol::value);
    candidates.dedup_by_key(|symbol| symbol.value);
    match candidates.len() {
        0 => Err(Error::MissingSymbol { name: name.to_owned() }),
        1 => Ok(candidates.remove(0)),
        _ => Err(Error::AmbiguousSymbol { name: name.to_owned(), candidates }),
    }
}

impl fmt::Debug for ElfFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ElfFile")
            .field("path", &self.path())
            .field("machine", &self.machine())
            .finish_non_exhaustive()
    }
}
