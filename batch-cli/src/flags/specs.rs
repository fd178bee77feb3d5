//! A flag for each option of reading and writing.

use std::{num::NonZeroU64, path::PathBuf, sync::LazyLock};

use batch_core::{Error, Limit, Result};
use batch_io::{FieldType, Format, OnConflict, OnDuplicate, Order, Pin, Quotes};
use batch_jobs::{FileSpec, ReadSpec, TableSpec, TimeSpan};
use chrono_tz::Tz;

/// Declares the flags for a spec, and their conversion into it. Each flag's help is the description
/// of the spec's field. A field that has no flag here does not compile.
macro_rules! flags {
    ($(#[$command:meta])* $flags:ident for $spec:ident {
        $($field:ident: $kind:ty $(= ($($arg:tt)*))?,)*
    }) => {
        #[derive(clap::Args)]
        $(#[$command])*
        pub(crate) struct $flags {
            $(#[arg(long, help = Self::help(stringify!($field)), $($($arg)*)?)] $field: $kind,)*
        }

        impl $flags {
            fn help(field: &str) -> String {
                static SCHEMA: LazyLock<schemars::Schema> = LazyLock::new(|| schemars::schema_for!($spec));
                let description = &SCHEMA.as_value()["properties"][field]["description"];
                description.as_str().unwrap_or_default().replace('\n', " ")
            }
        }

        impl From<$flags> for $spec {
            fn from(flags: $flags) -> Self {
                Self { $($field: flags.$field,)* }
            }
        }
    };
}

flags! {
    #[command(next_help_heading = "Reading")]
    ReadFlags for ReadSpec {
        format: Option<Format>,
        delimiter: Option<char> = (value_name = "CHAR", value_parser = character),
        quotes: Option<Quotes> = (value_name = "doubled|backslash|none"),
        encoding: Option<String> = (value_name = "NAME"),
        member: Option<String> = (value_name = "NAME"),
        sheet: Option<String> = (value_name = "NAME"),
        record_path: Option<String> = (value_name = "PATH"),
        layout: Option<PathBuf> = (value_name = "FILE"),
        header_line: Option<NonZeroU64> = (value_name = "N"),
        no_header: bool,
        footer_lines: Option<u16> = (value_name = "N"),
        fields: Vec<String> = (value_name = "A,B", value_delimiter = ','),
        types: Vec<(String, FieldType)> =
            (value_name = "A=TYPE,B=TYPE", value_delimiter = ',', value_parser = typed_field),
        null: Vec<String> = (value_name = "TEXT", allow_negative_numbers = true),
        decimal_mark: Option<char> = (value_name = "CHAR", value_parser = character),
        thousands_mark: Option<char> = (value_name = "CHAR", value_parser = character),
        date_format: Option<String> = (value_name = "FORMAT"),
        timezone: Option<Tz> = (value_name = "ZONE"),
        pin: Option<Pin> = (value_name = "verify|snapshot"),
        order: Option<Order> = (value_name = "key|source"),
        expect_sha256: Option<String> = (value_name = "HEX"),
        min_age: Option<TimeSpan> = (value_name = "TIME"),
        archive: Option<PathBuf> = (value_name = "DIR"),
    }
}

flags! {
    #[command(next_help_heading = "Writing")]
    TableFlags for TableSpec {
        key: Option<Vec<String>> = (value_name = "A,B", value_delimiter = ','),
        append: bool,
        on_conflict: Option<OnConflict> = (value_name = "update|keep|reject|fail"),
        on_duplicate: Option<OnDuplicate> = (value_name = "reject|first|last"),
        newer: Option<String> = (value_name = "COLUMN"),
        delete_missing: bool,
        atomic: bool,
        replace: bool,
        scope: Option<String> = (value_name = "EXPR"),
        max_deletes: Option<Limit> = (value_name = "N|P%"),
        ignore_extra: bool,
        add_columns: bool,
        widen: bool,
        allow_unlogged: bool,
    }
}

flags! {
    FileFlags for FileSpec {
        format: Option<Format>,
        delimiter: Option<char> = (value_name = "CHAR", value_parser = character),
        null: Option<String> = (value_name = "TEXT"),
        layout: Option<PathBuf> = (value_name = "FILE"),
        record_path: Option<String> = (value_name = "PATH"),
        sheet: Option<String> = (value_name = "NAME"),
    }
}

/// One character. A tab is hard to type, so it has names.
fn character(text: &str) -> Result<char> {
    match text {
        "\\t" | "tab" => Ok('\t'),
        _ => text.parse().map_err(|_| Error::invalid("it must be one character, or tab")),
    }
}

fn typed_field(text: &str) -> Result<(String, FieldType)> {
    let (field, kind) = text.rsplit_once('=').ok_or_else(|| Error::invalid("write FIELD=TYPE"))?;
    Ok((field.to_owned(), kind.parse()?))
}
