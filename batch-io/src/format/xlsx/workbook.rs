//! Opens a workbook, with the checks of its parts that the library does not make.

use std::{
    fs::File,
    io::{BufReader, Read},
};

use batch_core::{Error, Result};
use calamine::{Reader, Xlsx};
use quick_xml::events::Event;
use zip::ZipArchive;

use crate::format::packing;

pub(super) type Workbook = Xlsx<BufReader<File>>;

pub(super) fn damaged(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("it is no xlsx workbook, or one that is cut off or damaged ({error})"))
}

pub(super) fn open(file: File) -> Result<(Workbook, Results)> {
    let mut room = packing::most_unpacked(file.metadata().map_err(damaged)?.len());
    let mut archive = ZipArchive::new(BufReader::new(&file)).map_err(damaged)?;
    // The library reads shared strings whole, and does not hold a part to the size that it declares.
    for at in 0..archive.len() {
        let mut part = archive.by_index(at).map_err(damaged)?.take(room + 1);
        let size = std::io::copy(&mut part, &mut std::io::sink()).map_err(damaged)?;
        room = room.checked_sub(size).ok_or_else(|| Error::failed(packing::too_large()))?;
    }
    let results =
        archive.by_name("xl/workbook.xml").map_or(Ok(Results::Calculated), Results::of)?;
    Ok((Workbook::new(BufReader::new(file)).map_err(damaged)?, results))
}

/// How far the saved results of a workbook's formulas can be trusted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Results {
    Calculated,
    /// The workbook's writer asks for the results to be calculated on opening, though they may be right.
    ToBeRecalculated,
    /// XlsxWriter and its ports calculate nothing, and save 0 unless they are given a result.
    OfXlsxWriter,
}

impl Results {
    /// Reads from the workbook's main part what the library does not tell.
    fn of(part: impl Read) -> Result<Self> {
        let mut reader = quick_xml::Reader::from_reader(BufReader::new(part));
        let (mut buffer, mut if_recalculated) = (Vec::new(), Self::ToBeRecalculated);
        loop {
            buffer.clear();
            let tag = match reader.read_event_into(&mut buffer).map_err(damaged)? {
                Event::Start(tag) | Event::Empty(tag) => tag,
                Event::Eof => return Ok(Self::Calculated),
                _ => continue,
            };
            let has = |name: &str, values: &[&str]| {
                let attribute = tag.try_get_attribute(name).ok().flatten();
                attribute.is_some_and(|it| values.contains(&&*it.value))
            };
            // XlsxWriter names this build of Excel as the workbook's author.
            if has("rupBuild", &["4505"]) {
                if_recalculated = Self::OfXlsxWriter;
            }
            if has("fullCalcOnLoad", &["1", "true"]) {
                return Ok(if_recalculated);
            }
        }
    }
}
