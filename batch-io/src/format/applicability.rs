//! Refuses an option that does not apply to a file's format.

use std::fmt::Display;

use batch_core::{Error, Result, Setting};

use super::{
    Format, FormatOptions, Header, InputFile, ReadRequest, Registration, WriteRequest, fixed::Unit,
    identify::identify,
};

/// The options that are set, among those that only some formats have.
fn given(options: &FormatOptions, has_null: bool) -> impl Iterator<Item = Setting> {
    let all = [
        (Setting::Delimiter, options.csv.delimiter.is_some()),
        (Setting::Null, has_null),
        (Setting::Quotes, options.csv.quotes.is_some()),
        (Setting::Encoding, options.encoding.is_some()),
        (Setting::Sheet, options.xlsx.sheet.is_some()),
        (Setting::RecordPath, options.record_path.is_some()),
        (Setting::Layout, options.fixed.layout.is_some()),
        (Setting::HeaderLine, matches!(options.header, Header::Line(_))),
        (Setting::NoHeader, options.header == Header::None),
        (Setting::FooterLines, options.footer_lines.is_some()),
        (Setting::Fields, !options.fields.is_empty()),
    ];
    all.into_iter().filter_map(|(option, is_given)| is_given.then_some(option))
}

/// Fails unless `applies` is true of the format, in which a file is `verb`: read or written.
fn check(
    option: impl Display,
    format: Format,
    verb: &str,
    applies: impl Fn(&Registration) -> bool,
) -> Result<()> {
    if applies(format.registration()) {
        return Ok(());
    }
    let others = Format::ALL.iter().filter(|other| applies(other.registration()));
    let others: Vec<_> = others.map(Format::to_string).collect();
    Err(Error::invalid(format!("{option} does not apply to a file that is {verb} as {format}"))
        .with_hint(format!("leave it out; it is for {}", others.join(", "))))
}

fn does_not_apply(option: impl Display, what: &str) -> Error {
    Error::invalid(format!("{option} does not apply to {what}")).with_hint("leave it out")
}

pub(super) fn check_writing(request: &WriteRequest<'_>, format: Format) -> Result<()> {
    given(request.options, request.null.is_some()).try_for_each(|option| {
        check(option, format, "written", |format| format.write_options.contains(&option))
    })
}

/// Fails if one of the options does not apply to this file, which has not been rendered yet.
pub(crate) fn check_reading(file: &InputFile, request: ReadRequest<'_>) -> Result<()> {
    let options = request.options;
    let marked = options.lead.as_ref().map(|_| "a lead");
    let marked = marked.or(options.trailer.as_ref().map(|_| "a trailer"));
    let first = given(options, false).next().map(|option| option.to_string());
    let first = first.or(marked.map(str::to_owned));
    if let Some(custom) = request.custom {
        return first.map_or(Ok(()), |first| Err(does_not_apply(first, &custom.name())));
    }
    let member = options.member.as_ref().map(|_| Setting::Member.to_string());
    let Some(first) = first.or(member) else { return Ok(()) };
    if file.layout.is_some() {
        return Err(does_not_apply(first, "the rows of a table or query"));
    }
    let (format, decoding) = identify(file, options)?;
    if options.member.is_some() && decoding.packing.is_none_or(|packing| packing.member.is_none()) {
        return Err(does_not_apply(Setting::Member, "a file that is no zip archive"));
    }
    for option in given(options, false) {
        check(option, format, "read", |format| format.read_options.contains(&option))?;
    }
    if let Some(marked) = marked {
        check(marked, format, "read", |format| format.has_marked_lines)?;
    }
    match &options.fixed.layout {
        Some(layout) if layout.unit != Unit::Fields && options.csv.delimiter.is_some() => {
            Err(does_not_apply(Setting::Delimiter, "a layout that gives lengths"))
        }
        _ => Ok(()),
    }
}

/// Fails if a header is described for a JSON document whose records have turned out to be objects.
pub(super) fn check_json_objects(options: &FormatOptions) -> Result<()> {
    given(options, false)
        .find(|option| [Setting::HeaderLine, Setting::NoHeader].contains(option))
        .map_or(Ok(()), |option| Err(does_not_apply(option, "JSON objects")))
}
