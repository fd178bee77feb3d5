//! Choosing a member of a zip archive.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use batch_core::{Error, Result};
use zip::ZipArchive;

use super::{InputFile, packing::Packing};
use crate::{schema::names, storage::Window};

/// The member that has the name or matches the glob, or else the only one. None, of a workbook.
pub(super) fn member(piece: &InputFile, wanted: Option<&str>) -> Result<Option<Packing>> {
    let damaged =
        |error| Error::failed(format!("it is a zip archive that is cut off or damaged ({error})"));
    let bytes = Seeker { whole: piece.open()?, length: piece.length(), at: 0 };
    let mut archive = ZipArchive::new(BufReader::new(bytes)).map_err(damaged)?;
    let mut members = Vec::new();
    for (at, name) in archive.file_names().enumerate() {
        let name = name.map_err(damaged)?;
        if name == "[Content_Types].xml" {
            return Ok(None);
        }
        if !name.ends_with('/') && !name.starts_with("__MACOSX/") && !name.ends_with(".DS_Store") {
            members.push((at, name.into_owned()));
        }
    }
    let pattern = wanted.and_then(|wanted| glob::Pattern::new(wanted).ok());
    let is_wanted = |name: &str| {
        wanted.is_none_or(|wanted| name == wanted)
            || pattern.as_ref().is_some_and(|pattern| pattern.matches(name))
    };
    let chosen: Vec<_> = members.iter().filter(|(_, name)| is_wanted(name)).collect();
    let [(at, name)] = chosen[..] else {
        let all: Vec<_> = members.iter().map(|(_, name)| name.as_str()).collect();
        let called = wanted.map(|wanted| format!(" called {wanted:?}")).unwrap_or_default();
        return Err(Error::invalid(format!("the archive has {} members{called}", chosen.len()))
            .with_hint(format!("name one with --member: {}", names::listed(&all))));
    };
    Packing::of_member(&archive.by_index_raw(*at).map_err(damaged)?, name.clone()).map(Some)
}

struct Seeker {
    whole: Window,
    length: u64,
    at: u64,
}

impl Read for Seeker {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut rest = self.whole.clone();
        rest.skip(self.at.min(self.length));
        rest.read(out).inspect(|read| self.at += *read as u64)
    }
}

impl Seek for Seeker {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}
