//! Asks HotSpot which collector it runs, and where its heap is.
//!
//! The flag `UseG1GC` is a local symbol, which stripping removes. So this reads the tables that
//! HotSpot exports for debuggers, which describe its structures and lead to its flags and its heap.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::ops::Range;

use mainspring_native::{Library, Symbol};

use crate::Error;

const OTHER_COLLECTORS: &[&str] = &[
    "UseSerialGC",
    "UseParallelGC",
    "UseZGC",
    "UseShenandoahGC",
    "UseEpsilonGC",
    "UseConcMarkSweepGC",
];

/// The addresses that G1 has reserved for the Java heap, or an error under another collector.
///
/// `data` must be the symbols that HotSpot's profile names, as the probe found them in `library`.
pub(super) fn g1_heap(
    library: &Library,
    data: &HashMap<&str, Symbol>,
) -> Result<Range<usize>, Error> {
    let mut exports = HashMap::new();
    for (&name, symbol) in data {
        exports.insert(name, Record(library.address(symbol)?.as_ptr().cast_const().cast()));
    }
    // SAFETY: these are HotSpot's exports, and the library is loaded.
    let structs = unsafe { VmStructs::new(&exports) };
    let flags = structs.flags()?;
    if !flags.is_on("UseG1GC") {
        let flag = OTHER_COLLECTORS.iter().copied().find(|flag| flags.is_on(flag));
        return Err(Error::OtherCollector { flag });
    }
    structs.heap()
}

/// HotSpot's description of its own structures, as its `vmStructs.hpp` declares it.
///
/// Each read below is of the type, and at the offset, that this description gives. The description
/// is static, and constant once the library is loaded.
struct VmStructs {
    fields: Table,
    types: Table,
    /// Where an entry of `fields` has the field's name, its offset, and a static field's address.
    name_offset: usize,
    offset_offset: usize,
    address_offset: usize,
    /// Where an entry of `types` has the type's size.
    size_offset: usize,
}

impl VmStructs {
    /// # Safety
    ///
    /// `exports` must hold the addresses of the `gHotSpotVM*` variables of a loaded HotSpot.
    unsafe fn new(exports: &HashMap<&str, Record>) -> Self {
        // SAFETY: all of these variables are of 64 bits, but for the two pointers below.
        let number = |name: &str| unsafe { exports[name].read::<u64>(0) } as usize;
        let table = |array: &str, entry: &str| Table {
            // SAFETY: the variable points to the array.
            first: unsafe { exports[array].read(0) },
            stride: number(&format!("{entry}ArrayStride")),
            name_offset: number(&format!("{entry}TypeNameOffset")),
        };
        Self {
            fields: table("gHotSpotVMStructs", "gHotSpotVMStructEntry"),
            types: table("gHotSpotVMTypes", "gHotSpotVMTypeEntry"),
            name_offset: number("gHotSpotVMStructEntryFieldNameOffset"),
            offset_offset: number("gHotSpotVMStructEntryOffsetOffset"),
            address_offset: number("gHotSpotVMStructEntryAddressOffset"),
            size_offset: number("gHotSpotVMTypeEntrySizeOffset"),
        }
    }

    fn flags(&self) -> Result<Flags, Error> {
        let class = self.types.named("JVMFlag").next();
        let class = class.ok_or(Error::UnreadableFlags { missing: "JVMFlag" })?;
        // SAFETY: the field points to the static array of flags, and a type's entry has its size.
        let (first, size) = unsafe {
            (self.address("JVMFlag::flags")?.read(0), class.read::<u64>(self.size_offset))
        };
        let name_offset = self.offset("JVMFlag::_name")?;
        let table = Table { first, stride: size as usize, name_offset };
        Ok(Flags { table, value_offset: self.offset("JVMFlag::_addr")? })
    }

    fn heap(&self) -> Result<Range<usize>, Error> {
        let reserved = self.offset("CollectedHeap::_reserved")?;
        // SAFETY: the field is a pointer. The heap is made before any Java runs, and is never freed.
        let heap: Record = unsafe { self.address("Universe::_collectedHeap")?.read(0) };
        if heap.0.is_null() {
            return Err(Error::OtherCollector { flag: None });
        }
        // SAFETY: a `MemRegion` is a pointer and a `size_t`, and this one never changes.
        let word = |field| Ok::<usize, Error>(unsafe { heap.read(reserved + self.offset(field)?) });
        let start = word("MemRegion::_start")?;
        Ok(start..start + word("MemRegion::_word_size")? * size_of::<usize>())
    }

    /// The offset of a field in its class.
    fn offset(&self, path: &'static str) -> Result<usize, Error> {
        // SAFETY: a field's entry has that there.
        Ok(unsafe { self.field(path)?.read::<u64>(self.offset_offset) } as usize)
    }

    /// The address of a static field.
    fn address(&self, path: &'static str) -> Result<Record, Error> {
        // SAFETY: a field's entry has that there.
        Ok(unsafe { self.field(path)?.read(self.address_offset) })
    }

    fn field(&self, path: &'static str) -> Result<Record, Error> {
        let (class, name) = path.split_once("::").unwrap_or_default();
        // SAFETY: a field's entry has its name there.
        let is_it =
            |field: &Record| unsafe { field.text(self.name_offset) } == Some(name.as_bytes());
        self.fields.named(class).find(is_it).ok_or(Error::UnreadableFlags { missing: path })
    }
}

/// HotSpot's array of `JVMFlag`.
struct Flags {
    table: Table,
    value_offset: usize,
}

impl Flags {
    fn is_on(&self, name: &str) -> bool {
        self.table.named(name).next().is_some_and(|flag| {
            // SAFETY: a flag points at its value, or at nothing if it is not in this build. The
            // flags that choose a collector are booleans, and are settled before any Java runs.
            unsafe { flag.read::<*const u8>(self.value_offset).as_ref().is_some_and(|&on| on != 0) }
        })
    }
}

/// A static array of named records, which ends with one whose name is null.
///
/// Only [`VmStructs`] makes one, from HotSpot's own description.
struct Table {
    first: Record,
    stride: usize,
    name_offset: usize,
}

impl Table {
    fn named(&self, wanted: &str) -> impl Iterator<Item = Record> {
        let records = (0..).map(|index| Record(self.first.0.wrapping_add(index * self.stride)));
        // SAFETY: every record has a name there, and none is read past the one that ends the array.
        let named = records.map_while(|it| Some((it, unsafe { it.text(self.name_offset) }?)));
        named.filter_map(move |(record, name)| (name == wanted.as_bytes()).then_some(record))
    }
}

/// The address of a structure of HotSpot's.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Record(*const u8);

impl Record {
    /// # Safety
    ///
    /// The structure must have a `T` at `offset`.
    unsafe fn read<T: Copy>(self, offset: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(offset).cast::<T>().read_unaligned() }
    }

    /// # Safety
    ///
    /// The structure must have, at `offset`, a pointer that is null or leads to a string literal.
    unsafe fn text(self, offset: usize) -> Option<&'static [u8]> {
        // SAFETY: the caller's promise.
        unsafe {
            let text = self.read::<*const c_char>(offset);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_bytes())
        }
    }
}
