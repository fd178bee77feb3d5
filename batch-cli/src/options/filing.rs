//! How a file is written.

use std::path::PathBuf;

use batch_core::Result;
use batch_io::{FileTarget, Format, RecordLayout};
use serde::{Deserialize, Serialize};

use super::values::character;
use crate::job_file::schema;

#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Filing {
    /// csv, fixed, jsonl, json, xml, xlsx or parquet [default: by the file's name]
    #[arg(long)]
    #[schemars(schema_with = "schema::choice::<Format>")]
    pub(crate) format: Option<Format>,
    /// What separates fields [default: a comma]
    #[arg(long, value_name = "CHAR", value_parser = character)]
    pub(crate) delimiter: Option<char>,
    /// The text for NULL [default: an empty cell]
    #[arg(long, value_name = "TEXT")]
    pub(crate) null: Option<String>,
    /// For fixed width: a CSV table with the headings column,start,length
    #[arg(long, value_name = "FILE")]
    pub(crate) layout: Option<PathBuf>,
    /// Where the records go in JSON or XML [default: an array; records/record]
    #[arg(long, value_name = "PATH")]
    pub(crate) record_path: Option<String>,
    /// The sheet's name in a workbook
    #[arg(long, value_name = "NAME")]
    pub(crate) sheet: Option<String>,
}

impl Filing {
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
