//! Which options apply to which formats. An option that does not apply is an error.

use batch_core::{Error, Result};

use super::{
    Format::{self, Csv, Fixed, Json, Jsonl, Parquet, Xlsx, Xml},
    FormatOptions, Header, InputFile, Unit, identify,
};

/// An option that only some formats have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FormatOption {
    Delimiter,
    Quotes,
    Encoding,
    Sheet,
    RecordPath,
    Layout,
    HeaderLine,
    NoHeader,
    FooterLines,
    Fields,
    Null,
    Lead,
    Trailer,
}

impl FormatOption {
    /// Its name, the formats that are read with it, and the formats that are written with it.
    fn row(self) -> (&'static str, &'static [Format], &'static [Format]) {
        match self {
            Self::Delimiter => ("--delimiter", &[Csv, Fixed], &[Csv]),
            Self::Quotes => ("--quotes", &[Csv], &[]),
            Self::Encoding => ("--encoding", &[Csv, Fixed, Jsonl, Json, Xml], &[]),
            Self::Sheet => ("--sheet", &[Xlsx], &[Xlsx]),
            Self::RecordPath => ("--record-path", &[Jsonl, Json, Xml], &[Json, Xml]),
            Self::Layout => ("--layout", &[Fixed], &[Fixed]),
            Self::HeaderLine => ("--header-line", &[Csv, Fixed, Json, Xlsx], &[]),
            Self::NoHeader => ("--no-header", &[Csv, Fixed, Json, Xlsx], &[]),
            Self::FooterLines => ("--footer-lines", &[Csv, Fixed, Jsonl, Xlsx], &[]),
            Self::Fields => ("--fields", &[Csv, Jsonl, Json, Xml, Xlsx, Parquet], &[]),
            Self::Null => ("--null", &[Csv, Fixed, Jsonl, Json, Xml, Xlsx, Parquet], &[Csv]),
            Self::Lead => ("a lead", &[Csv, Fixed, Jsonl], &[]),
            Self::Trailer => ("a trailer", &[Csv, Fixed, Jsonl], &[]),
        }
    }

    /// Fails unless files of this format are written with it.
    pub(crate) fn check_writing(self, format: Format) -> Result<()> {
        let (name, _, formats) = self.row();
        check(name, formats, format, "written")
    }
}

fn check(option: &str, formats: &[Format], format: Format, verb: &str) -> Result<()> {
    if formats.contains(&format) {
        return Ok(());
    }
    let formats: Vec<_> = formats.iter().map(Format::to_string).collect();
    Err(Error::invalid(format!("{option} does not apply to a file that is {verb} as {format}"))
        .with_hint(format!("leave it out; it is for {}", formats.join(", "))))
}

fn does_not_apply(option: &str, what: &str) -> Error {
    Error::invalid(format!("{option} does not apply to {what}")).with_hint("leave it out")
}

fn given(options: &FormatOptions) -> impl Iterator<Item = FormatOption> {
    let all = [
        (FormatOption::Delimiter, options.csv.delimiter.is_some()),
        (FormatOption::Quotes, options.csv.quotes.is_some()),
        (FormatOption::Encoding, options.encoding.is_some()),
        (FormatOption::Sheet, options.xlsx.sheet.is_some()),
        (FormatOption::RecordPath, options.record_path.is_some()),
        (FormatOption::Layout, options.fixed.layout.is_some()),
        (FormatOption::HeaderLine, matches!(options.header, Header::Line(_))),
        (FormatOption::NoHeader, options.header == Header::None),
        (FormatOption::FooterLines, options.footer_lines.is_some()),
        (FormatOption::Fields, !options.fields.is_empty()),
        (FormatOption::Lead, options.lead.is_some()),
        (FormatOption::Trailer, options.trailer.is_some()),
    ];
    all.into_iter().filter_map(|(option, is_given)| is_given.then_some(option))
}

/// Fails if one of the options does not apply to this piece, which has not been rendered yet.
pub(crate) fn check_reading(piece: &InputFile, options: &FormatOptions) -> Result<()> {
    let first = given(options).next().map(|option| option.row().0);
    let Some(first) = first.or(options.member.as_ref().map(|_| "--member")) else { return Ok(()) };
    if piece.layout.is_some() {
        return Err(does_not_apply(first, "the rows of a table or query"));
    }
    let (format, decoding) = identify::identify(piece, options)?;
    if options.member.is_some() && decoding.packing.is_none_or(|it| it.member.is_none()) {
        return Err(does_not_apply("--member", "a file that is no zip archive"));
    }
    // With a record path, each line is read as a document.
    let format = if format == Jsonl && options.record_path.is_some() { Json } else { format };
    for (name, formats, _) in given(options).map(FormatOption::row) {
        check(name, formats, format, "read")?;
    }
    match &options.fixed.layout {
        Some(layout) if layout.unit != Unit::Fields && options.csv.delimiter.is_some() => {
            Err(does_not_apply("--delimiter", "a layout that gives lengths"))
        }
        _ => Ok(()),
    }
}

/// Fails if a header is described for a JSON document whose records have turned out to be objects.
#[cfg(feature = "json")]
pub(super) fn check_json_objects(options: &FormatOptions) -> Result<()> {
    let header = [FormatOption::HeaderLine, FormatOption::NoHeader];
    given(options)
        .find(|option| header.contains(option))
        .map_or(Ok(()), |option| Err(does_not_apply(option.row().0, "JSON objects")))
}
