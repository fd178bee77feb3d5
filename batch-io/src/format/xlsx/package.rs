//! What the library does not tell of a workbook's parts.

use std::{
    fs::File,
    io::{BufReader, Read},
};

use batch_core::{Error, Result};
use quick_xml::{Reader, events::Event};

use super::read::damaged;
use crate::format::packing;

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
    pub(super) fn of(file: &File) -> Result<Self> {
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        let Ok(part) = archive.by_name("xl/workbook.xml") else { return Ok(Self::Calculated) };
        let (mut reader, mut buffer) = (Reader::from_reader(BufReader::new(part)), Vec::new());
        let mut claims_excel_2007 = false;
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
            claims_excel_2007 |= has("rupBuild", &["4505"]);
            if has("fullCalcOnLoad", &["1", "true"]) {
                return Ok(if claims_excel_2007 {
                    Self::OfXlsxWriter
                } else {
                    Self::ToBeRecalculated
                });
            }
        }
    }
}

/// The library reads shared strings whole, and does not hold a part to the size that it declares.
pub(super) fn check_expansion(file: &File) -> Result<()> {
    let mut room = packing::most_unpacked(file.metadata().map_err(damaged)?.len());
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    for at in 0..archive.len() {
        let part = archive.by_index(at).map_err(damaged)?;
        let size =
            std::io::copy(&mut part.take(room + 1), &mut std::io::sink()).map_err(damaged)?;
        room = room.checked_sub(size).ok_or_else(|| Error::failed(packing::too_large()))?;
    }
    Ok(())
}
