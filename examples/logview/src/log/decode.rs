//! Turning a gzipped or UTF-16 log into the bytes of the plain one.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;

/// Searching these as they are would find nothing, and say nothing.
const UNREADABLE: [(&[u8], &str); 4] = [
    (b"\xfd7zXZ\0", "xzcat"),
    (b"\x28\xb5\x2f\xfd", "zstdcat"),
    (b"BZh91AY&SY", "bzcat"),
    (b"PK\x03\x04", "unzip -p"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Plain,
    Gzip,
    Utf16,
}

/// The first bytes of a log, which tell its format.
pub struct Head(Vec<u8>);

impl Head {
    /// Waits for no more than it needs, so that a pipe's first line is shown at once.
    pub fn read(log: &mut impl Read) -> io::Result<Self> {
        let mut head = vec![0; 16];
        let read = log.read(&mut head)?;
        head.truncate(read);
        if let [0x1f | 0xfe | 0xff] = head[..] {
            log.take(1).read_to_end(&mut head)?;
        }
        match UNREADABLE.iter().find(|(magic, _)| head.starts_with(magic)) {
            Some((_, tool)) => {
                Err(io::Error::other(format!("is compressed; pipe it in with {tool}")))
            }
            None => Ok(Self(head)),
        }
    }

    pub fn format(&self) -> Format {
        match self.0[..] {
            [0x1f, 0x8b, ..] => Format::Gzip,
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Format::Utf16,
            _ => Format::Plain,
        }
    }

    /// The whole of the plain log, given the `rest` of this one.
    pub fn decode<'a>(self, rest: impl Read + 'a) -> Box<dyn Read + 'a> {
        let (format, whole) = (self.format(), Cursor::new(self.0).chain(rest));
        match format {
            Format::Plain => Box::new(whole),
            Format::Utf16 => Box::new(DecodeReaderBytes::new(whole)),
            // With no byte order mark inside, the bytes pass through unchanged.
            Format::Gzip => Box::new(DecodeReaderBytes::new(MultiGzDecoder::new(whole))),
        }
    }
}
