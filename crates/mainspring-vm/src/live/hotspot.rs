//! Asks HotSpot which collector it runs.
//!
//! The flag `UseG1GC` is a local symbol, which stripping removes. So this reads the tables that
//! HotSpot exports for debuggers, which describe its structures and lead to the list of all flags.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};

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

/// `data` must be the symbols that HotSpot's profile names, as the probe found them in `library`.
pub(super) fn require_g1(library: &Library, data: &HashMap<&str, Symbol>) -> Result<(), Error> {
    let mut exports = HashMap::new();
    for (&name, symbol) in data {
        exports.insert(name, Record(library.address(symbol)?.as_ptr().cast_const().cast()));
    }
    // SAFETY: these are HotSpot's exports, and the library is loaded.
    let flags = unsafe { Flags::find(&exports) }?;
    if flags.is_on("UseG1GC") {
        return Ok(());
    }
    let flag = OTHER_COLLECTORS.iter().copied().find(|flag| flags.is_on(flag));
    Err(Error::OtherCollector { flag })
}

/// HotSpot's array of `JVMFlag`.
struct Flags {
    table: Table,
    value_offset: usize,
}

impl Flags {
    /// # Safety
    ///
    /// `exports` must hold the addresses of the `gHotSpotVM*` variables of a loaded HotSpot.
    unsafe fn find(exports: &HashMap<&str, Record>) -> Result<Self, Error> {
        // SAFETY: each read is of the type, and at the offset, that HotSpot's `vmStructs.hpp` and
        // these tables themselves declare. All of it is static, and constant once loaded.
        unsafe {
            let number = |name: &str| exports[name].read::<u64>(0) as usize;
            let table = |array: &str, entry: &str| Table {
                first: exports[array].read(0),
                stride: number(&format!("{entry}ArrayStride")),
                name_offset: number(&format!("{entry}TypeNameOffset")),
            };
            let fields = table("gHotSpotVMStructs", "gHotSpotVMStructEntry");
            let types = table("gHotSpotVMTypes", "gHotSpotVMTypeEntry");

            let field_name = number("gHotSpotVMStructEntryFieldNameOffset");
            let field = |path: &'static str| {
                let (class, name) = path.split_once("::").unwrap_or_default();
                let mut of_class = fields.named(class);
                let found = of_class.find(|field| field.text(field_name) == Some(name.as_bytes()));
                found.ok_or(Error::UnreadableFlags { missing: path })
            };
            let offset_offset = number("gHotSpotVMStructEntryOffsetOffset");
            let offset = |path| field(path).map(|field| field.read::<u64>(offset_offset) as usize);

            let class = types.named("JVMFlag").next();
            let class = class.ok_or(Error::UnreadableFlags { missing: "JVMFlag" })?;
            let address_offset = number("gHotSpotVMStructEntryAddressOffset");
            let table = Table {
                first: field("JVMFlag::flags")?.read::<Record>(address_offset).read(0),
                stride: class.read::<u64>(number("gHotSpotVMTypeEntrySizeOffset")) as usize,
                name_offset: offset("JVMFlag::_name")?,
            };
            Ok(Self { table, value_offset: offset("JVMFlag::_addr")? })
        }
    }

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
/// Only [`Flags::find`] makes one, from HotSpot's own description.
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

/// The address of a structure in HotSpot's static data.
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
