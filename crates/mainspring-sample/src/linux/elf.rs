//! An ELF file, read without the allocator.
//!
//! Its tables may be hundreds of megabytes, and an allocator keeps much of what is freed. A mapping
//! goes back to the kernel when it is dropped.

#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use memmap2::{Mmap, MmapMut};
use miniz_oxide::inflate::decompress_slice_iter_to_slice;
use object::read::elf::ElfFile64;
use object::{CompressedData, CompressionFormat, Endianness, Object, ObjectSection};
use ruzstd::decoding::FrameDecoder;

pub(super) type Elf<'a> = ElfFile64<'a, Endianness>;

/// For a program, a library or the debug information of one. Keep the mapping only for a moment.
pub(super) fn map(path: &Path) -> Option<Mmap> {
    // Opening a pipe would wait for a writer.
    let file = path.is_file().then(|| File::open(path).ok())??;
    // SAFETY: the file must not be rewritten meanwhile. The kernel refuses that for a running
    // program, and the loader's own mapping of a library relies on the same. Linkers and package
    // managers replace their files with new ones.
    unsafe { Mmap::map(&file) }.ok()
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
