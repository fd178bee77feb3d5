//! The only way to standard output and standard error, so that no control character gets there raw.

use std::{
    fmt::Display,
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use batch_core::{ErrorKind, ErrorReport, Result};
use batch_io::StandardOutput;
use batch_jobs::report::{Wording, error_document};
use serde::Serialize;

use crate::{
    failure::exit_code,
    logging::{log, log_error},
    render::{Table, safe, safe_json},
    wording::Adviser,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Text,
    Json,
}

/// A command gives its result both as lines and as a document, and one of the two is printed.
pub(crate) struct Output {
    pub(crate) style: Style,
    stdout: BufWriter<ResultStream>,
    /// The first error in writing. Nothing is written after it.
    write_error: Option<io::Error>,
    has_document: bool,
    /// The kind of the first error that was shown, which decides the exit code.
    failure: Option<ErrorKind>,
    pub(crate) adviser: Adviser,
}

/// Standard output, or standard error once standard output is reserved for records.
struct ResultStream;

impl Write for ResultStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if StandardOutput::is_reserved() {
            io::stderr().write(bytes)
        } else {
            io::stdout().write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

impl Output {
    pub(crate) fn new(style: Style, program: &str) -> Self {
        let adviser = Adviser { program: program.to_owned(), flags: String::new() };
        let stdout = BufWriter::new(ResultStream);
        Self { style, stdout, write_error: None, has_document: false, failure: None, adviser }
    }

    /// Adds a flag to every command that the operator is told to type.
    pub(crate) fn repeat_in_commands(&mut self, flag: &str, value: &str) {
        if let Ok(value) = shlex::try_quote(value) {
            self.adviser.flags += &format!(" {flag} {value}");
        }
    }

    /// How reports are to word their remedies.
    pub(crate) fn wording(&self) -> Wording {
        let adviser = self.adviser.clone();
        Wording::new(move |text| adviser.advice(text))
    }

    pub(crate) fn line(&mut self, text: impl Display) {
        self.fields([text.to_string()]);
    }

    pub(crate) fn lines(&mut self, text: &str) {
        text.split('\n').for_each(|line| self.line(line));
    }

    pub(crate) fn table(&mut self, indent: &str, table: &Table) {
        table.lines().iter().for_each(|line| self.line(format_args!("{indent}{line}")));
    }

    /// A line for other programs, with a tab between its fields.
    pub(crate) fn fields(&mut self, fields: impl IntoIterator<Item = impl AsRef<str>>) {
        if self.style == Style::Text {
            let fields: Vec<_> = fields.into_iter().map(|field| safe(field.as_ref())).collect();
            self.write(&(fields.join("\t") + "\n"));
        }
    }

    /// The command's one JSON document.
    pub(crate) fn document(&mut self, document: &impl Serialize) {
        if self.style == Style::Json && !std::mem::replace(&mut self.has_document, true) {
            self.write_json("", document);
            self.write("\n");
        }
    }

    /// Prints items as they come, since there may be millions, and says how many there were.
    pub(crate) fn each<T: Serialize>(
        &mut self,
        items: impl IntoIterator<Item = Result<T>>,
        as_text: impl Fn(&mut Self, T),
    ) -> Result<u64> {
        let (mut count, mut failure) = (0, None);
        for item in items {
            match item {
                Ok(item) if self.style == Style::Text => as_text(self, item),
                Ok(item) => self.write_json(if count == 0 { "[\n" } else { ",\n" }, &item),
                Err(error) if count == 0 => return Err(error),
                Err(error) => failure = Some(error),
            }
            count += 1;
            if self.write_error.is_some() || failure.is_some() {
                break;
            }
        }
        if self.style == Style::Json {
            self.has_document = true;
            self.write(if count == 0 { "[]\n" } else { "\n]\n" });
        }
        failure.map_or(Ok(count), Err)
    }

    /// Tells the operator something that is no part of the result.
    pub(crate) fn remark(&mut self, text: impl Display) {
        self.flush();
        log(&text.to_string());
    }

    /// Puts an error on standard error, whatever the style, and makes the command fail. A command
    /// calls it for an error that its document already has, and returns any other.
    pub(crate) fn fail(&mut self, error: &ErrorReport) {
        self.flush();
        log_error(&error.message, error.hint.as_deref().filter(|hint| !hint.is_empty()));
        self.failure.get_or_insert(error.kind);
    }

    pub(crate) fn flush(&mut self) {
        if self.write_error.is_none() {
            self.write_error = self.stdout.flush().err();
        }
    }

    /// Shows what is left to show, and gives the exit code.
    pub(crate) fn finish(mut self, result: Result<()>) -> ExitCode {
        if let Err(error) = result {
            let mut error = error.report();
            self.wording().error(&mut error);
            self.document(&error_document(&error));
            self.fail(&error);
        }
        self.flush();
        // A reader that has closed the pipe has all that it wants.
        if let Some(error) =
            self.write_error.filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
        {
            log_error(&format!("cannot write to standard output: {error}"), None);
            self.failure.get_or_insert(ErrorKind::Failed);
        }
        self.failure.map_or(0, exit_code).into()
    }

    fn write_json(&mut self, before: &str, value: &impl Serialize) {
        match serde_json::to_string(value) {
            Ok(text) => self.write(&(before.to_owned() + &safe_json(&text))),
            Err(error) => self.write_error = Some(error.into()),
        }
    }

    fn write(&mut self, text: &str) {
        if self.write_error.is_none() {
            self.write_error = self.stdout.write_all(text.as_bytes()).err();
        }
    }
}
