//! Reads a trace file, an event at a time. It must go on reading every version ever written.

mod builder;
mod error;
mod observations;
mod time;

use std::fmt;
use std::io::{BufReader, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use self::builder::TimelineBuilder;
pub use self::error::ReadError;
use crate::analysis::timeline::Timeline;
use crate::format::{EVENTS, Event, VERSION, metadata};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Reads a trace, which may be gzipped, as far as it goes. An error calls the file `name`.
pub fn read_trace(file: &mut dyn Read, name: &str) -> Result<Timeline, ReadError> {
    let mut start = Vec::new();
    let peeked = file.take(GZIP_MAGIC.len() as u64).read_to_end(&mut start);
    peeked.map_err(|error| ReadError::new(name, Some(serde_json::Error::io(error)), None))?;
    let bytes: Box<dyn Read> = match start == GZIP_MAGIC {
        true => Box::new(MultiGzDecoder::new(start.chain(file))),
        false => Box::new(start.chain(file)),
    };
    let text = BufReader::with_capacity(1 << 16, DecodeReaderBytes::new(bytes));
    let is_cut = |error: &serde_json::Error| {
        error.is_eof() || error.io_error_kind() == Some(ErrorKind::UnexpectedEof)
    };
    let (mut json, mut reader) = (serde_json::Deserializer::from_reader(text), Reader::default());
    match json.deserialize_map(Root(&mut reader)).and_then(|()| json.end()) {
        Ok(()) if reader.version.is_some() => Ok(reader.builder.finish(false)),
        Err(error) if reader.version.is_some() && is_cut(&error) => Ok(reader.builder.finish(true)),
        outcome => Err(ReadError::new(name, outcome.err(), reader.version)),
    }
}

/// What has been read so far. It outlives a failed parse, so that the error can use the version.
#[derive(Default)]
struct Reader {
    version: Option<u64>,
    builder: TimelineBuilder,
}

fn version_in(first: &Value) -> Option<u64> {
    Event::deserialize(first).ok().filter(|event| event.name == metadata::HEADER)?.args?.version
}

/// The object around the events.
struct Root<'a>(&'a mut Reader);

impl<'de> Visitor<'de> for Root<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an object with {EVENTS}")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                EVENTS => map.next_value_seed(Events(self.0))?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

struct Events<'a>(&'a mut Reader);

impl<'de> DeserializeSeed<'de> for Events<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Events<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        // As any JSON, so that another tool's trace is called foreign and not damaged.
        let Some(first) = events.next_element::<Value>()? else { return Ok(()) };
        self.0.version = version_in(&first);
        if !matches!(self.0.version, Some(1..=VERSION)) {
            return Err(de::Error::custom(
                "its first event does not give Mainspring's format version",
            ));
        }
        while let Some(event) = events.next_element()? {
            self.0.builder.add(event).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}
