//! Unpacks gzip, zstd and a member of a zip archive.

use std::io::{self, BufRead, BufReader, Read, Take};

use flate2::{bufread::GzDecoder, read::DeflateDecoder};

use super::packing::{Method, Packing, too_large};

pub(crate) struct Packed<R> {
    decoder: Decoder<Take<R>>,
    room: u64,
    /// A zip member's checksum, and that of what has been read. The other methods check their own.
    crc: Option<(u32, flate2::Crc)>,
}

enum Decoder<R> {
    /// The decoder of the member at hand. It is only taken to be replaced.
    Gzip(Option<GzDecoder<BufReader<R>>>),
    Zstd(zstd::Decoder<'static, BufReader<R>>),
    Deflate(DeflateDecoder<R>),
    Stored(R),
}

/// Reads the members of a gzip file, one after another. Zero bytes after a member are padding, which
/// tapes and block devices add.
fn read_members(
    decoder: &mut Option<GzDecoder<impl BufRead>>,
    out: &mut [u8],
) -> io::Result<usize> {
    loop {
        let member = decoder.as_mut().expect("there is a member");
        let read = member.read(out)?;
        if read > 0 || out.is_empty() || !skip_zeros(member.get_mut())? {
            return Ok(read);
        }
        *decoder = decoder.take().map(|member| GzDecoder::new(member.into_inner()));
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
            Method::Gzip => {
                Decoder::Gzip(Some(GzDecoder::new(BufReader::with_capacity(32 << 10, bytes))))
            }
            Method::Zstd => Decoder::Zstd(zstd::Decoder::new(bytes)?),
            Method::Deflate => Decoder::Deflate(DeflateDecoder::new(bytes)),
            Method::Stored => Decoder::Stored(bytes),
        };
        let crc = member.map(|member| (member.crc, flate2::Crc::new()));
        Ok(Self { decoder, room: packing.most, crc })
    }

    pub(super) fn finish(self) -> io::Result<R> {
        let mut bytes = match self.decoder {
            Decoder::Gzip(decoder) => decoder.expect("there is a member").into_inner().into_inner(),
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
            Decoder::Gzip(decoder) => read_members(decoder, out),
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
