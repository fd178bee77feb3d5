//! Files that are compressed, or are one member of an archive.

use std::io::{self, Read};

use batch_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::InputFile;
#[cfg(feature = "compression")]
use super::unpack::Packed;

/// How many times its own size a file may unpack to, if that is more than [`ALWAYS_UNPACKED`].
const MAX_EXPANSION: u64 = 1000;
/// An honest file that repeats a long text may be packed many thousand times.
const ALWAYS_UNPACKED: u64 = 2 << 30;

/// How a file's content is wrapped. Its first bytes tell, whatever its name is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Packing {
    pub(super) method: Method,
    /// The most bytes that it may unpack to.
    pub(super) most: u64,
    pub(super) member: Option<Member>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Method {
    Gzip,
    Zstd,
    Deflate,
    Stored,
}

/// Where a member is in its zip archive, so that it can be read without seeking.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) start: u64,
    pub(super) length: u64,
    pub(super) crc: u32,
}

/// The most that a file of this length may unpack to.
pub(super) fn most_unpacked(length: u64) -> u64 {
    length.saturating_mul(MAX_EXPANSION).max(ALWAYS_UNPACKED)
}

pub(super) fn too_large() -> String {
    let gigabytes = ALWAYS_UNPACKED >> 30;
    format!(
        "it unpacks to more than {gigabytes} GB and {MAX_EXPANSION} times its size, which is the limit"
    )
}

impl Packing {
    /// A workbook is a zip archive too, but is left as it is.
    pub(super) fn of(file: &InputFile, member: Option<&str>) -> Result<Option<Self>> {
        let mut start = Vec::new();
        file.open()?.take(4).read_to_end(&mut start).map_err(file.cannot_read())?;
        let method = match start[..] {
            [0x1f, 0x8b, ..] => Method::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Method::Zstd,
            #[cfg(feature = "compression")]
            [b'P', b'K', 3, 4] | [b'P', b'K', 5, 6] => return super::zip::member(file, member),
            _ => return Ok(None),
        };
        if member.is_some() {
            return Err(Error::invalid("a member is named, but this is no zip archive"));
        }
        Ok(Some(Self { method, most: most_unpacked(file.length()), member: None }))
    }
}

/// Reads a file's content, and fails if that is cut off or damaged.
pub(crate) enum Unpacked<R> {
    Plain(R),
    #[cfg(feature = "compression")]
    Packed(Box<Packed<R>>),
}

impl<R: Read> Unpacked<R> {
    pub(super) fn new(packing: Option<&Packing>, bytes: R) -> io::Result<Self> {
        match packing {
            None => Ok(Self::Plain(bytes)),
            #[cfg(feature = "compression")]
            Some(packing) => Ok(Self::Packed(Box::new(Packed::new(packing, bytes)?))),
            #[cfg(not(feature = "compression"))]
            Some(_) => Err(io::Error::other("this build lacks the feature `compression`")),
        }
    }

    /// The file's own bytes, read to their end if the content was.
    pub(super) fn finish(self) -> io::Result<R> {
        match self {
            Self::Plain(bytes) => Ok(bytes),
            #[cfg(feature = "compression")]
            Self::Packed(packed) => packed.finish(),
        }
    }
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(bytes) => bytes.read(out),
            #[cfg(feature = "compression")]
            Self::Packed(packed) => packed.read(out),
        }
    }
}
