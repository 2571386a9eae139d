//! The files, lines and inlined functions of some addresses, from DWARF.
//!
//! This runs in the user's process. An index, such as `addr2line` builds, takes tens of megabytes
//! that the allocator then keeps. So each unit is read once for all the addresses, and only their
//! answers are stored.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::path::{Path, PathBuf};

use gimli::{AttributeValue, DwarfPackageSections, DwarfSections, RangeIter, SectionId};

use super::elf::{self, Elf, Section};

type Reader<'a> = gimli::EndianSlice<'a, gimli::NativeEndian>;
type Dwarf<'a> = gimli::Dwarf<Reader<'a>>;
type Unit<'u, 'a> = gimli::UnitRef<'u, Reader<'a>>;
type Header<'a> = gimli::UnitHeader<Reader<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// How many references are followed to a function's name. A damaged file may have a cycle.
const MOST_REFERENCES: usize = 8;

/// A function that an address is in, and the place in that function.
#[derive(Clone, Default)]
pub(super) struct Place {
    /// Mangled, or only the last part of its path.
    pub(super) function: Option<String>,
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
}

/// For each address its function, and then those that were inlined there.
pub(super) type Places = HashMap<u64, Vec<Place>>;

pub(super) fn find(elf: &Elf<'_>, path: &Path, addresses: &BTreeSet<u64>) -> Places {
    let sections = load(elf, |id| Some(id.name()));
    let (dwarf, mut places) = (sections.borrow(reader), Places::new());
    let headers = headers(&dwarf);
    let package = LazyCell::new(|| elf::copy(&path.with_added_extension("dwp")));
    for unit in headers.iter().filter_map(|header| dwarf.unit(*header).ok()) {
        let unit = unit.unit_ref(&dwarf);
        let mut wanted = within(unit.unit_ranges(), addresses);
        wanted.retain(|address| !places.contains_key(address));
        if !wanted.is_empty() {
            let mut search = Search { unit, wanted, places: &mut places };
            let split =
                unit.dwo_id.and_then(|id| search.add_split_functions(id, package.as_deref()));
            split.or_else(|| search.add_functions(unit, &headers));
            search.add_lines();
        }
    }
    places
}

fn load<'a>(
    elf: &Elf<'a>,
    name: fn(SectionId) -> Option<&'static str>,
) -> DwarfSections<Section<'a>> {
    // The locations of variables are large, and may need unpacking.
    let is_needed = |id| !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
    let read = |id| Section::read(elf, name(id).filter(|_| is_needed(id)));
    let Ok(sections) = DwarfSections::load(|id| Ok::<_, Infallible>(read(id)));
    sections
}

fn reader<'a>(section: &'a Section<'_>) -> Reader<'a> {
    Reader::new(section, gimli::NativeEndian)
}

fn headers<'a>(dwarf: &Dwarf<'a>) -> Vec<Header<'a>> {
    let mut units = dwarf.units();
    std::iter::from_fn(|| units.next().ok()?).collect()
}

fn within(ranges: gimli::Result<RangeIter<Reader<'_>>>, all: &BTreeSet<u64>) -> BTreeSet<u64> {
    let Ok(mut ranges) = ranges else { return BTreeSet::new() };
    // A linker moves the functions that it discards to zero.
    let ranges = std::iter::from_fn(|| ranges.next().ok()?);
    let ranges = ranges.filter(|it| 0 < it.begin && it.begin < it.end);
    ranges.flat_map(|it| all.range(it.begin..it.end)).copied().collect()
}

/// The addresses of one unit. Its methods stop at any damage, and keep what they have found.
struct Search<'s, 'a> {
    unit: Unit<'s, 'a>,
    wanted: BTreeSet<u64>,
    places: &'s mut Places,
}

impl Search<'_, '_> {
    /// From the program's `.dwp` file or the unit's `.dwo` file, if the compiler put them there.
    fn add_split_functions(&mut self, id: gimli::DwoId, package: Option<&[u8]>) -> Option<()> {
        let skeleton = self.unit;
        let mut search = |dwarf: Dwarf<'_>| {
            let headers = headers(&dwarf);
            let mut units = headers.iter().filter_map(|header| dwarf.unit(*header).ok());
            let mut unit = units.find(|it| it.dwo_id == Some(id))?;
            (unit.low_pc, unit.addr_base) = (skeleton.low_pc, skeleton.addr_base);
            if unit.header.version() < 5 {
                unit.rnglists_base = skeleton.rnglists_base;
            }
            self.add_functions(unit.unit_ref(&dwarf), &headers)
        };
        let mut in_package = || {
            let elf = Elf::parse(package?).ok()?;
            let read = |id: SectionId| Ok::<_, gimli::Error>(Section::read(&elf, id.dwo_name()));
            let sections = DwarfPackageSections::load(read).ok()?;
            let package = sections.borrow(reader, Reader::default()).ok()?;
            search(package.find_cu(id, skeleton.dwarf).ok()??)
        };
        in_package().or_else(|| {
            let name = skeleton.attr_string(skeleton.dwo_name().ok()??).ok()?;
            let bytes = elf::copy(&joined([skeleton.comp_dir, Some(name)]))?;
            let sections = load(&Elf::parse(&*bytes).ok()?, SectionId::dwo_name);
            let mut dwarf = sections.borrow(reader);
            dwarf.make_dwo(skeleton.dwarf);
            search(dwarf)
        })
    }

    /// `unit` has the functions, and `headers` are those of its file.
    fn add_functions<'b>(&mut self, unit: Unit<'_, 'b>, headers: &[Header<'b>]) -> Option<()> {
        // The functions around the next entry, each with its depth and its wanted addresses.
        let mut open = Vec::<(isize, BTreeSet<u64>)>::new();
        let (mut entries, mut left) = (unit.entries_raw(None).ok()?, self.wanted.clone());
        while !(entries.is_empty() || left.is_empty() && open.is_empty()) {
            let (depth, offset) = (entries.next_depth(), entries.next_offset());
            while open.pop_if(|(outer, _)| *outer >= depth).is_some() {}
            let Some(shape) = entries.read_abbreviation().ok()? else { continue };
            entries.skip_attributes(shape.attributes()).ok()?;
            let has = |name| shape.attributes().iter().any(|it| it.name() == name);
            let candidates = match (shape.tag(), open.last()) {
                (gimli::DW_TAG_subprogram, _) => &left,
                (gimli::DW_TAG_inlined_subroutine, Some((_, outer))) => outer,
                _ => continue,
            };
            if !has(gimli::DW_AT_low_pc) && !has(gimli::DW_AT_ranges) {
                continue;
            }
            let entry = unit.entry(offset).ok()?;
            let inside = within(unit.die_ranges(&entry), candidates);
            if inside.is_empty() {
                continue;
            }
            let function = name(unit, headers, &entry, MOST_REFERENCES);
            let number = |name| entry.attr(name)?.udata_value();
            let file = number(gimli::DW_AT_call_file).and_then(|it| self.file(it));
            let line = number(gimli::DW_AT_call_line).and_then(line_number);
            for address in &inside {
                let places = self.places.entry(*address).or_default();
                if let Some(caller) = places.last_mut() {
                    (caller.file, caller.line) = (file.clone(), line);
                }
                places.push(Place { function: function.clone(), ..Place::default() });
                left.remove(address);
            }
            // Of two entries that claim an address at one depth, the first has it.
            if let Some((_, outer)) = open.last_mut() {
                outer.retain(|address| !inside.contains(address));
            }
            open.push((depth, inside));
        }
        Some(())
    }

    /// Gives the innermost function of each address its place.
    fn add_lines(mut self) -> Option<()> {
        let mut rows = self.unit.line_program.clone()?.rows();
        let (mut last, mut is_discarded) = (None::<gimli::LineRow>, false);
        while !self.wanted.is_empty() {
            let (_, &row) = rows.next_row().ok()??;
            match last {
                None => is_discarded = row.address() == 0,
                Some(last) if !is_discarded && last.address() < row.address() => {
                    while let Some(&address) =
                        self.wanted.range(last.address()..row.address()).next()
                    {
                        self.wanted.remove(&address);
                        let file = self.file(last.file_index());
                        let line = last.line().and_then(|it| line_number(it.get()));
                        let places = self.places.entry(address).or_default();
                        let function = places.pop().and_then(|it| it.function);
                        places.push(Place { function, file, line });
                    }
                }
                Some(_) => {}
            }
            last = Some(row).filter(|it| !it.end_sequence());
        }
        Some(())
    }

    fn file(&self, index: u64) -> Option<String> {
        let header = self.unit.line_program.as_ref()?.header();
        let (file, text) = (header.file(index)?, |value| self.unit.attr_string(value).ok());
        // The first folder is the compiler's own.
        let folder = file.directory(header).filter(|_| file.directory_index() != 0);
        let parts = [self.unit.comp_dir, folder.and_then(text), Some(text(file.path_name())?)];
        Some(joined(parts).to_string_lossy().into_owned())
    }
}

fn line_number(number: u64) -> Option<u32> {
    number.try_into().ok().filter(|&it| it != 0)
}

fn joined<const N: usize>(parts: [Option<Reader<'_>>; N]) -> PathBuf {
    parts.into_iter().flatten().map(|it| it.to_string_lossy().into_owned()).collect()
}

/// An inlined function, or the body of a method, refers to the entry that has its name.
fn name<'a>(
    unit: Unit<'_, 'a>,
    headers: &[Header<'a>],
    entry: &Entry<'a>,
    references: usize,
) -> Option<String> {
    let any_of = |names: &[_]| names.iter().find_map(|&it| entry.attr_value(it));
    let names = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name];
    if let Some(name) = any_of(&names) {
        return Some(unit.attr_string(name).ok()?.to_string_lossy().into_owned());
    }
    let follow = |unit: Unit<'_, 'a>, offset| {
        name(unit, headers, &unit.entry(offset).ok()?, references.checked_sub(1)?)
    };
    match any_of(&[gimli::DW_AT_abstract_origin, gimli::DW_AT_specification])? {
        AttributeValue::UnitRef(offset) => follow(unit, offset),
        AttributeValue::DebugInfoRef(offset) => {
            let before = headers.partition_point(|it| it.offset().0 <= offset.0);
            let header = headers[..before].last()?;
            let other = unit.dwarf.unit(*header).ok()?;
            follow(other.unit_ref(unit.dwarf), offset.to_unit_offset(header)?)
        }
        _ => None,
    }
}
