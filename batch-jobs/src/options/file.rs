//! How a file is written.

use std::path::PathBuf;

use batch_core::Result;
use batch_io::{FileTarget, Format, RecordLayout};
use serde::{Deserialize, Serialize};

use super::schema;

/// How records are written to a file.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FileSpec {
    /// csv, fixed, jsonl, json, xml, xlsx or parquet [default: by the file's name]
    #[schemars(schema_with = "schema::choice::<Format>")]
    pub format: Option<Format>,
    /// What separates fields [default: a comma]
    pub delimiter: Option<char>,
    /// The text for NULL [default: an empty cell]
    pub null: Option<String>,
    /// For fixed width: a CSV table with the headings column,start,length
    pub layout: Option<PathBuf>,
    /// Where the records go in JSON or XML [default: an array; records/record]
    pub record_path: Option<String>,
    /// The sheet's name in a workbook
    pub sheet: Option<String>,
}

impl FileSpec {
    pub(crate) fn apply(&self, mut file: FileTarget) -> Result<FileTarget> {
        file = self.format.into_iter().fold(file, FileTarget::format);
        file = self.delimiter.into_iter().fold(file, FileTarget::delimiter);
        file = self.null.iter().fold(file, FileTarget::null);
        file = self.record_path.iter().fold(file, FileTarget::record_path);
        file = self.sheet.iter().fold(file, FileTarget::sheet);
        let layout = self.layout.as_ref().map(RecordLayout::read).transpose()?;
        Ok(layout.into_iter().fold(file, FileTarget::layout))
    }
}
