//! The mappings of this process. Reading them is slow, so it is never done under the linker's lock.

use std::ffi::{OsStr, c_int};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::Error;

/// Not `/proc/thread-self`, which older kernels and emulators lack.
const PATH: &str = "/proc/self/maps";

/// The kernel formats only the lines that a read has room for, so a search can stop cheaply.
const BYTES_PER_READ: usize = 1024;

pub struct Maps(Vec<Mapping>);

#[derive(Debug, PartialEq)]
pub struct Mapping {
    addresses: Range<usize>,
    /// As `mprotect` takes it.
    pub protection: c_int,
    /// That of its file, or 0.
    pub inode: u64,
    /// Absolute for a file. The kernel adds ` (deleted)` if that is gone.
    pub name: PathBuf,
}

impl Mapping {
    /// Reads no further than its line. A VM has hundreds, and an Android app thousands.
    pub fn at(address: usize) -> Result<Option<Self>, Error> {
        for mapping in in_address_order()? {
            let mapping = mapping?;
            if address < mapping.addresses.end {
                return Ok(mapping.addresses.contains(&address).then_some(mapping));
            }
        }
        Ok(None)
    }
}

impl Maps {
    pub fn read() -> Result<Self, Error> {
        in_address_order()?.collect::<Result<_, _>>().map(Self)
    }

    pub fn at(&self, address: usize) -> Option<&Mapping> {
        self.0.iter().find(|mapping| mapping.addresses.contains(&address))
    }

    pub fn allows(&self, address: usize, access: c_int) -> bool {
        self.at(address).is_some_and(|mapping| mapping.protection & access != 0)
    }
}

fn in_address_order() -> Result<impl Iterator<Item = Result<Mapping, Error>>, Error> {
    let unreadable = |source: io::Error| Error::Io { path: PATH.into(), source };
    let text = BufReader::with_capacity(BYTES_PER_READ, File::open(PATH).map_err(unreadable)?);
    let lines = text.split(b'\n');
    Ok(lines.filter_map(move |line| line.map(|line| parse(&line)).map_err(unreadable).transpose()))
}

fn parse(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    let addresses = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    let flags = fields.next()?.iter().zip([libc::PROT_READ, libc::PROT_WRITE, libc::PROT_EXEC]);
    let protection = flags.filter(|(letter, _)| **letter != b'-').map(|(_, flag)| flag).sum();
    let inode = str::from_utf8(fields.nth(2)?).ok()?.parse().ok()?;
    let name = OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into();
    Some(Mapping { addresses, protection, inode, name })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_the_mapping_that_holds_it_or_none() {
        let code = (parse as *const ()).addr();
        let mapping = Mapping::at(code).unwrap().unwrap();
        assert_eq!(mapping.protection, libc::PROT_READ | libc::PROT_EXEC);
        assert_eq!(Maps::read().unwrap().at(code), Some(&mapping));
        assert_eq!(Mapping::at(0).unwrap(), None);
        assert_eq!(Mapping::at(usize::MAX).unwrap(), None);
    }

    #[test]
    fn a_name_may_have_spaces_or_be_absent() {
        let protection = libc::PROT_READ | libc::PROT_EXEC;
        let expected = Mapping {
            addresses: 0x1000..0x3000,
            protection,
            inode: 12,
            name: "/my app/a.so".into(),
        };
        assert_eq!(parse(b"1000-3000 r-xp 00000000 fe:00 12     /my app/a.so"), Some(expected));
        assert_eq!(parse(b"1000-3000 ---p 00000000 00:00 0").unwrap().name, PathBuf::new());
    }
}
