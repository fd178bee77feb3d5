//! Choosing a member of a zip archive.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use batch_core::{Error, Result, Setting};
use zip::{CompressionMethod, ZipArchive};

use super::{
    FileBytes, InputFile,
    packing::{Member, Method, Packing, most_unpacked, too_large},
};
use crate::schema::names;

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
