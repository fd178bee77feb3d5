//! How a file is to be written, and what stands around its records.

use std::{fmt, fs::File, path::Path};

use batch_core::{Error, Result};

use super::{FileTarget, Spooled};
use crate::{
    Cell, Format, RecordLayout,
    format::{self, Unit, applicability::FormatOption, csv::write_cell},
};

pub(crate) enum Notation {
    Delimited {
        delimiter: u8,
        null: String,
    },
    Fixed(RecordLayout),
    JsonLines,
    /// The members that lead to the array.
    Json(Vec<String>),
    /// The elements around the records, and a record's own.
    Xml {
        around: Vec<String>,
        record: String,
    },
    Xlsx {
        sheet: Option<String>,
    },
    Parquet,
}

impl FileTarget {
    fn format_at(&self, path: &Path) -> Format {
        let named = self.format.or(self.layout.as_ref().map(|_| Format::Fixed));
        named.or(Format::of_path(path)).unwrap_or(Format::Csv)
    }

    /// Fails if an option is set that does not apply to the format of the file at `path`.
    pub(super) fn check_options(&self, path: &Path) -> Result<()> {
        let options = [
            (FormatOption::Delimiter, self.delimiter.is_some()),
            (FormatOption::Null, self.null.is_some()),
            (FormatOption::Layout, self.layout.is_some()),
            (FormatOption::RecordPath, self.record_path.is_some()),
            (FormatOption::Sheet, self.sheet.is_some()),
        ];
        let mut given = options.into_iter().filter(|(_, is_given)| *is_given);
        given.try_for_each(|(option, _)| option.check_writing(self.format_at(path)))
    }
}

impl Notation {
    pub(super) fn of(target: &FileTarget, path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if Format::is_packing(&extension) || (["xls", "ods", "xlsm"].contains(&&*extension)) {
            return Err(Error::invalid(format!("files that end in .{extension} are not written"))
                .with_hint("end its name in .csv, .jsonl, .json, .xml, .xlsx or .parquet"));
        }
        let record_path = target.record_path.as_deref().unwrap_or_default();
        Ok(match target.format_at(path) {
            Format::Csv => {
                let delimiter =
                    target.delimiter.unwrap_or(if extension == "tsv" { '\t' } else { ',' });
                let null = target.null.clone().unwrap_or_default();
                if !"\t,;|:^~\x1f".contains(delimiter)
                    || null.contains([delimiter, '"', '\r', '\n'])
                {
                    return Err(Error::invalid(format!(
                        "cannot write with the delimiter {delimiter:?} and {null:?} for NULL"
                    )));
                }
                Self::Delimited { delimiter: delimiter as u8, null }
            }
            Format::Fixed => {
                let is_simple =
                    |layout: &RecordLayout| layout.lines.len() == 1 && layout.unit != Unit::Fields;
                Self::Fixed(target.layout.clone().filter(is_simple).ok_or_else(|| {
                    Error::invalid(
                        "fixed width is written by a layout with lengths and one type of line",
                    )
                    .with_hint(
                        "give --layout FILE, a CSV table with the headings column,start,length",
                    )
                })?)
            }
            Format::Jsonl => Self::JsonLines,
            Format::Json => {
                Self::Json(format::json_steps(record_path).map(str::to_owned).collect())
            }
            Format::Xml => {
                let steps = record_path.split('/').filter(|step| !step.is_empty());
                let mut around: Vec<_> = steps.map(format::xml::name::encode).collect();
                let record = around.pop().unwrap_or_else(|| "record".to_owned());
                around.extend(around.is_empty().then(|| "records".to_owned()));
                Self::Xml { around, record }
            }
            Format::Xlsx if cfg!(feature = "xlsx") => Self::Xlsx { sheet: target.sheet.clone() },
            Format::Parquet if cfg!(feature = "parquet") => Self::Parquet,
            other => return Err(other.is_not_built()),
        })
    }

    pub(super) fn header(&self, columns: &[String]) -> Vec<u8> {
        match self {
            Self::Delimited { delimiter, .. } => {
                let mut header = Vec::new();
                for column in columns {
                    write_cell(&Cell::text(column), *delimiter, "", &mut header);
                    header.push(*delimiter);
                }
                header.pop();
                header.push(b'\n');
                header
            }
            Self::Json(path) => format::json_envelope(path)[0].trim_end().into(),
            Self::Xml { around, .. } => {
                let tags: String = around.iter().map(|name| format!("<{name}>\n")).collect();
                let fields = format::xml::name::field_list(columns);
                format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{fields}\n{tags}").into()
            }
            _ => Vec::new(),
        }
    }

    /// What each record starts with, but for the file's first.
    pub(super) fn separator(&self) -> &'static [u8] {
        if matches!(self, Self::Json(_)) { b"," } else { b"" }
    }

    pub(super) fn footer(&self) -> String {
        match self {
            Self::Json(path) => format::json_envelope(path)[2].clone(),
            Self::Xml { around, .. } => {
                around.iter().rev().map(|name| format!("</{name}>\n")).collect()
            }
            _ => String::new(),
        }
    }

    /// Whether records go to a spool, from which the file is made at the end.
    pub(super) fn is_spooled(&self) -> bool {
        matches!(self, Self::Xlsx { .. } | Self::Parquet)
    }

    /// Makes the file of its spool. `scratch` is a folder for temporary files.
    #[allow(unused_variables, reason = "a build may have neither format")]
    pub(crate) fn convert(&self, rows: &Spooled<'_>, scratch: &Path, out: &File) -> Result<()> {
        match self {
            #[cfg(feature = "xlsx")]
            Self::Xlsx { sheet } => format::xlsx::write(rows, sheet.as_deref(), scratch, out),
            #[cfg(feature = "parquet")]
            Self::Parquet => format::parquet::write(rows, out),
            _ => Err(Error::invalid(format!("this build cannot make {self} of a spool"))),
        }
    }
}

impl fmt::Display for Notation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delimited { delimiter, null } => {
                write!(f, "csv, delimiter {:?}, null {null:?}", char::from(*delimiter))
            }
            Self::Fixed(layout) => write!(f, "fixed, layout {}", layout.digest()),
            Self::JsonLines => f.write_str("jsonl"),
            Self::Json(path) => write!(f, "json, record path {path:?}"),
            Self::Xml { around, record } => {
                write!(f, "xml, record path {}/{record}", around.join("/"))
            }
            Self::Xlsx { sheet } => {
                write!(f, "xlsx, sheet {:?}", sheet.as_deref().unwrap_or_default())
            }
            Self::Parquet => f.write_str("parquet"),
        }
    }
}
