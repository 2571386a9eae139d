//! An ELF file, read without the allocator.
//!
//! Its tables may be hundreds of megabytes, and an allocator keeps much of what is freed. A mapping
//! goes back to the kernel when it is dropped.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::ops::Deref;
use std::path::Path;

use memmap2::{Mmap, MmapMut};
use miniz_oxide::inflate::decompress_slice_iter_to_slice;
use object::read::elf::ElfFile64;
use object::{CompressedData, CompressionFormat, Endianness, Object, ObjectSection};
use ruzstd::decoding::FrameDecoder;

pub(super) type Elf<'a> = ElfFile64<'a, Endianness>;

/// For a program or a library that is loaded. Keep the mapping only for a moment.
pub(super) fn map(path: &Path) -> Option<Mmap> {
    // SAFETY: the file must not be rewritten meanwhile. The kernel refuses that for a running
    // program, and the loader's own mapping of a library relies on the same.
    unsafe { Mmap::map(&open(path)?) }.ok()
}

/// For any other file. A build may rewrite that, and reading its mapping would then raise `SIGBUS`.
pub(super) fn copy(path: &Path) -> Option<Mmap> {
    let mut file = open(path)?;
    let mut bytes = MmapMut::map_anon(file.metadata().ok()?.len().try_into().ok()?).ok()?;
    file.read_exact(&mut bytes).ok()?;
    bytes.make_read_only().ok()
}

/// Opening a pipe would wait for a writer.
fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

/// The contents of a section. One that is missing or damaged is empty.
pub(super) enum Section<'a> {
    Plain(&'a [u8]),
    Unpacked(MmapMut),
}

impl<'a> Section<'a> {
    pub(super) fn read(elf: &Elf<'a>, name: Option<&str>) -> Self {
        let found = || Self::unpack(elf.section_by_name(name?)?.compressed_data().ok()?);
        found().unwrap_or(Self::Plain(&[]))
    }

    fn unpack(stored: CompressedData<'a>) -> Option<Self> {
        let CompressedData { format, data, uncompressed_size } = stored;
        if format == CompressionFormat::None {
            return Some(Self::Plain(data));
        }
        let mut bytes = MmapMut::map_anon(uncompressed_size.try_into().ok()?).ok()?;
        let length = match format {
            CompressionFormat::Zlib => {
                decompress_slice_iter_to_slice(&mut bytes, [data].into_iter(), true, true).ok()?
            }
            CompressionFormat::Zstandard => {
                FrameDecoder::new().decode_all(data, &mut bytes).ok()?
            }
            _ => return None,
        };
        (length == bytes.len()).then_some(Self::Unpacked(bytes))
    }
}

impl Deref for Section<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Plain(bytes) => bytes,
            Self::Unpacked(bytes) => bytes,
        }
    }
}
