//! Unpacks gzip, zstd and a member of a zip archive.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};

use batch_core::{Error, Result, Setting};
use flate2::{bufread::GzDecoder, read::DeflateDecoder};
use zip::{CompressionMethod, ZipArchive};

use super::{
    FileBytes, InputFile,
    packing::{Member, Method, Packing, most_unpacked, too_large},
};
use crate::schema::names;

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

/// The member that has the name or matches the glob, or else the only one. None, of a workbook.
pub(super) fn member(file: &InputFile, wanted: Option<&str>) -> Result<Option<Packing>> {
    let damaged =
        |error| Error::failed(format!("it is a zip archive that is cut off or damaged ({error})"));
    let bytes = Seeker { file, rest: None, at: 0 };
    let mut archive = ZipArchive::new(BufReader::new(bytes)).map_err(damaged)?;
    let mut members = Vec::new();
    for (at, name) in archive.file_names().enumerate() {
        let name = name.map_err(damaged)?;
        if name == "[Content_Types].xml" {
            return Ok(None);
        }
        if !name.ends_with('/') && !name.starts_with("__MACOSX/") && !name.ends_with(".DS_Store") {
            members.push((name.into_owned(), at));
        }
    }
    let pattern = wanted.and_then(|wanted| glob::Pattern::new(wanted).ok());
    let is_wanted = |name: &str| {
        wanted.is_none_or(|wanted| name == wanted)
            || pattern.as_ref().is_some_and(|pattern| pattern.matches(name))
    };
    let chosen: Vec<_> = members.iter().filter(|(name, _)| is_wanted(name)).collect();
    let [(name, at)] = chosen[..] else {
        let called = wanted.map(|wanted| format!(" called {wanted:?}")).unwrap_or_default();
        return Err(Error::invalid(format!("the archive has {} members{called}", chosen.len()))
            .with_hint(format!("name one with {}: {}", Setting::Member, names::listed(&members))));
    };
    let packed = archive.by_index_raw(*at).map_err(damaged)?;
    let method = match packed.compression() {
        _ if packed.encrypted() => return Err(Error::failed(format!("{name} is encrypted"))),
        CompressionMethod::Stored => Method::Stored,
        CompressionMethod::Deflated => Method::Deflate,
        other => {
            return Err(Error::failed(format!("{name} is packed by {other}, not by deflate"))
                .with_hint("unpack it first"));
        }
    };
    let (start, length) = (packed.data_start().unwrap_or_default(), packed.compressed_size());
    let most = most_unpacked(length);
    if packed.size() > most {
        return Err(Error::failed(too_large()));
    }
    let member = Some(Member { name: name.clone(), start, length, crc: packed.crc32() });
    Ok(Some(Packing { method, most, member }))
}

/// Seeks in a file by opening it again.
struct Seeker<'a> {
    file: &'a InputFile,
    /// The bytes from `at` on, if they have been opened.
    rest: Option<FileBytes>,
    at: u64,
}

impl Read for Seeker<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let rest = match &mut self.rest {
            Some(rest) => rest,
            None if self.at >= self.file.length() => return Ok(0),
            none => none.insert(self.file.open_at(self.at).map_err(io::Error::other)?),
        };
        rest.read(out).inspect(|read| self.at += *read as u64)
    }
}

impl Seek for Seeker<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.file.length().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        let at = at.ok_or(io::ErrorKind::InvalidInput)?;
        self.rest.take_if(|_| at != self.at);
        self.at = at;
        Ok(at)
    }
}
