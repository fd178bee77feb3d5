//! Files that are compressed, or are one member of an archive.

use std::io::{self, Read};

use batch_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::InputFile;

/// How many times its own size a file may unpack to, if that is more than [`ALWAYS_UNPACKED`].
const MAX_EXPANSION: u64 = 1000;
const ALWAYS_UNPACKED: u64 = 64 << 20;

/// How a file's content is wrapped. Its first bytes tell, whatever its name is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Packing {
    method: Method,
    /// The most bytes that it may unpack to.
    most: u64,
    pub(super) member: Option<Member>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Gzip,
    Zstd,
    Deflate,
    Stored,
}

/// Where a member is in its zip archive, so that it can be read without seeking.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Member {
    pub(super) name: String,
    start: u64,
    length: u64,
    crc: u32,
}

/// The most that a file of this length may unpack to.
pub(super) fn most_unpacked(length: u64) -> u64 {
    length.saturating_mul(MAX_EXPANSION).max(ALWAYS_UNPACKED)
}

pub(super) fn too_large() -> String {
    format!("it unpacks to more than {MAX_EXPANSION} times its size, which is the limit")
}

impl Packing {
    /// A workbook is a zip archive too, but is left as it is.
    pub(super) fn of(file: &InputFile, member: Option<&str>) -> Result<Option<Self>> {
        let mut start = Vec::new();
        let read = file.open()?.take(4).read_to_end(&mut start);
        read.map_err(file.cannot_read())?;
        let most = most_unpacked(file.length());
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
        Ok(Some(Self { method, most, member: None }))
    }

    #[cfg(feature = "compression")]
    pub(super) fn of_member<R: Read>(
        file: &zip::read::ZipFile<'_, R>,
        name: String,
    ) -> Result<Self> {
        let method = match file.compression() {
            _ if file.encrypted() => return Err(Error::failed(format!("{name} is encrypted"))),
            zip::CompressionMethod::Stored => Method::Stored,
            zip::CompressionMethod::Deflated => Method::Deflate,
            other => {
                return Err(Error::failed(format!("{name} is packed by {other}, not by deflate"))
                    .with_hint("unpack it first"));
            }
        };
        let (length, crc) = (file.compressed_size(), file.crc32());
        let (start, most) = (file.data_start().unwrap_or_default(), most_unpacked(length));
        if file.size() > most {
            return Err(Error::failed(too_large()));
        }
        Ok(Self { method, most, member: Some(Member { name, start, length, crc }) })
    }
}

/// Reads a file's content, and fails if that is cut off or damaged.
pub(crate) enum Unpacked<R> {
    Plain(R),
    #[cfg(feature = "compression")]
    Packed(Box<packed::Packed<R>>),
}

impl<R: Read> Unpacked<R> {
    pub(super) fn new(packing: Option<&Packing>, bytes: R) -> io::Result<Self> {
        match packing {
            None => Ok(Self::Plain(bytes)),
            #[cfg(feature = "compression")]
            Some(packing) => Ok(Self::Packed(Box::new(packed::Packed::new(packing, bytes)?))),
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

#[cfg(feature = "compression")]
mod packed {
    use std::io::{self, BufRead, BufReader, Read, Take};

    use flate2::{bufread::GzDecoder, read::DeflateDecoder};

    use super::{Method, Packing, too_large};

    pub(crate) struct Packed<R> {
        decoder: Decoder<Take<R>>,
        room: u64,
        /// A zip member's checksum, and that of what has been read. The other methods check their own.
        crc: Option<(u32, flate2::Crc)>,
    }

    enum Decoder<R> {
        Gzip(GzipMembers<R>),
        Zstd(zstd::Decoder<'static, BufReader<R>>),
        Deflate(DeflateDecoder<R>),
        Stored(R),
    }

    /// The members of a gzip file, one after another. Zero bytes after a member are padding, which
    /// tapes and block devices add.
    struct GzipMembers<R>(Option<GzDecoder<BufReader<R>>>);

    impl<R: Read> GzipMembers<R> {
        const PRESENT: &str = "a member's decoder is only taken to be replaced";

        fn new(bytes: R) -> Self {
            Self(Some(GzDecoder::new(BufReader::with_capacity(32 << 10, bytes))))
        }

        fn into_inner(self) -> R {
            self.0.expect(Self::PRESENT).into_inner().into_inner()
        }
    }

    impl<R: Read> Read for GzipMembers<R> {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            loop {
                let member = self.0.as_mut().expect(Self::PRESENT);
                let read = member.read(out)?;
                if read > 0 || out.is_empty() || !skip_zeros(member.get_mut())? {
                    return Ok(read);
                }
                self.0 = self.0.take().map(|member| GzDecoder::new(member.into_inner()));
            }
        }
    }

    /// Says whether any other byte follows.
    fn skip_zeros(bytes: &mut impl BufRead) -> io::Result<bool> {
        loop {
            let buffer = bytes.fill_buf()?;
            match buffer.iter().take_while(|byte| **byte == 0).count() {
                0 => return Ok(!buffer.is_empty()),
                zeros => bytes.consume(zeros),
            }
        }
    }

    impl<R: Read> Packed<R> {
        pub(super) fn new(packing: &Packing, mut bytes: R) -> io::Result<Self> {
            let member = packing.member.as_ref();
            let (start, length) = member.map_or((0, u64::MAX), |it| (it.start, it.length));
            io::copy(&mut bytes.by_ref().take(start), &mut io::sink())?;
            let bytes = bytes.take(length);
            let decoder = match packing.method {
                Method::Gzip => Decoder::Gzip(GzipMembers::new(bytes)),
                Method::Zstd => Decoder::Zstd(zstd::Decoder::new(bytes)?),
                Method::Deflate => Decoder::Deflate(DeflateDecoder::new(bytes)),
                Method::Stored => Decoder::Stored(bytes),
            };
            let crc = member.map(|member| (member.crc, flate2::Crc::new()));
            Ok(Self { decoder, room: packing.most, crc })
        }

        pub(super) fn finish(self) -> io::Result<R> {
            let mut bytes = match self.decoder {
                Decoder::Gzip(decoder) => decoder.into_inner(),
                Decoder::Zstd(decoder) => decoder.finish().into_inner(),
                Decoder::Deflate(decoder) => decoder.into_inner(),
                Decoder::Stored(bytes) => bytes,
            }
            .into_inner();
            if self.crc.is_some() {
                io::copy(&mut bytes, &mut io::sink())?;
            }
            Ok(bytes)
        }
    }

    impl<R: Read> Read for Packed<R> {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let damaged = |cause: &dyn std::fmt::Display| {
                io::Error::other(format!("it is cut off or damaged ({cause})"))
            };
            let read = match &mut self.decoder {
                Decoder::Gzip(decoder) => decoder.read(out),
                Decoder::Zstd(decoder) => decoder.read(out),
                Decoder::Deflate(decoder) => decoder.read(out),
                Decoder::Stored(bytes) => bytes.read(out),
            }
            .map_err(|error| damaged(&error))?;
            self.room =
                self.room.checked_sub(read as u64).ok_or_else(|| io::Error::other(too_large()))?;
            if let Some((expected, crc)) = &mut self.crc {
                crc.update(&out[..read]);
                if read == 0 && !out.is_empty() && crc.sum() != *expected {
                    return Err(damaged(&"its checksum is wrong"));
                }
            }
            Ok(read)
        }
    }
}
