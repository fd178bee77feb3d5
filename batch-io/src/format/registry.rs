//! The list of the built-in formats. Each one's folder has its options, its reader, its writer and
//! its [`Registration`].

use std::{fs::File, io::Read, path::Path};

use batch_core::{Error, Result, Setting};
use serde::{Deserialize, Serialize};

use super::{
    Decoding, DiscoveryDepth, InputFile, Layout, ReadRequest, WriteRequest, Writer, csv, fixed,
    json,
    rejects::Rebuild,
    render::{RenderTask, Rendering},
    xlsx, xml,
};

/// A built-in file format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// Delimited text.
    #[serde(alias = "tsv")]
    Csv,
    /// Lines whose fields a [`RecordLayout`](crate::RecordLayout) places.
    #[serde(alias = "fixed-width")]
    Fixed,
    /// One JSON object a line.
    #[serde(alias = "ndjson")]
    Jsonl,
    /// A JSON document with an array of objects, or of arrays.
    #[serde(alias = "geojson")]
    Json,
    /// An XML document with an element for each record.
    Xml,
    /// A sheet of an Excel workbook.
    #[serde(alias = "xlsm")]
    Xlsx,
    /// Apache Parquet.
    Parquet,
}

crate::value::from_serde_names!(Format);

impl Format {
    /// The format that a file's name suggests, if any. An ending for compression is passed over.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        let name = path.as_ref().file_name()?.to_string_lossy().to_lowercase();
        let (_, extensions) = name.split_once('.')?;
        extensions.rsplit('.').find(|extension| !Self::is_compression(extension))?.parse().ok()
    }

    pub(crate) fn is_compression(extension: &str) -> bool {
        ["gz", "zst", "zip"].iter().any(|known| known.eq_ignore_ascii_case(extension))
    }

    pub(super) const ALL: [Self; 7] =
        [Self::Csv, Self::Fixed, Self::Jsonl, Self::Json, Self::Xml, Self::Xlsx, Self::Parquet];

    pub(crate) fn registration(self) -> &'static Registration {
        match self {
            Self::Csv => &csv::CSV,
            Self::Fixed => &fixed::FIXED,
            Self::Jsonl => &json::JSON_LINES,
            Self::Json => &json::JSON,
            Self::Xml => &xml::XML,
            Self::Xlsx => &xlsx::XLSX,
            #[cfg(feature = "parquet")]
            Self::Parquet => &super::parquet::PARQUET,
            #[cfg(not(feature = "parquet"))]
            Self::Parquet => &Registration::NONE,
        }
    }

    pub(super) fn reader(self) -> Result<Reader> {
        self.registration().reader.ok_or_else(|| self.not_built())
    }

    pub(super) fn not_built(self) -> Error {
        Error::invalid(format!("this build lacks the feature `{self}`"))
    }
}

/// All that the rest of the crate knows of a built-in format.
pub(crate) struct Registration {
    /// The reader, unless the build lacks it.
    pub(super) reader: Option<Reader>,
    /// Makes a writer, unless the build lacks it.
    pub(super) writer: Option<MakeWriter>,
    /// The options that apply to reading, among those that only some formats have.
    pub(super) read_options: &'static [Setting],
    /// The options that apply to writing.
    pub(super) write_options: &'static [Setting],
    /// How a file is made of rejects, if their text is not the file's own.
    pub(super) rebuild: Option<fn(&Layout) -> Rebuild>,
    /// Whether the first and last lines can be a lead and a trailer.
    pub(super) has_marked_lines: bool,
    /// Whether the names of the fields are in a row that looks like a record.
    pub(crate) has_header_row: bool,
    /// Whether each record names its own fields.
    pub(crate) has_names_in_records: bool,
    /// Whether numbers are stored as binary floats.
    pub(crate) has_binary_numbers: bool,
    /// Whether values are JSON, which tells a string from a number, and `null` from no value.
    pub(crate) has_json_values: bool,
}

impl Registration {
    /// A format that can do nothing, from which the others take their defaults.
    pub(super) const NONE: Self = Self {
        reader: None,
        writer: None,
        read_options: &[],
        write_options: &[],
        rebuild: None,
        has_marked_lines: false,
        has_header_row: false,
        has_names_in_records: false,
        has_binary_numbers: false,
        has_json_values: false,
    };
}

type MakeWriter = fn(&WriteRequest<'_>) -> Result<Box<dyn Writer>>;

/// How a format gets at the records of a file.
#[derive(Clone, Copy)]
pub(super) enum Reader {
    /// Finds the layout of a file whose own text is split into records, on all cores.
    InPlace(fn(&InputFile, Decoding, ReadRequest<'_>, DiscoveryDepth) -> Result<Layout>),
    /// Renders the records of a text, which it reads once from start to end.
    Document(fn(&RenderTask<'_>, &mut dyn Read) -> Result<Rendering>),
    /// Renders the records of a file in which it seeks.
    Binary(fn(&RenderTask<'_>, File) -> Result<Rendering>),
}

/// `Some` of the value in a build that has the feature, and `None` in any other.
macro_rules! with_feature {
    ($feature:literal, $value:expr) => {{
        #[cfg(feature = $feature)]
        {
            Some($value)
        }
        #[cfg(not(feature = $feature))]
        {
            None
        }
    }};
}

pub(super) use with_feature;
