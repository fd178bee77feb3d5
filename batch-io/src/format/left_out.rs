//! The lines of a file that are neither its header nor its records.

use std::ops::Range;

use batch_core::ledger::{LeftOut, LeftOutAs};

use super::{Format, Layout, Syntax, count_lines, marked};

impl Layout {
    /// The lines that the header is on, if the text above the records ends in one.
    pub(super) fn header_lines(&self) -> Range<u64> {
        let lines: Vec<_> = numbered(&self.preamble, 1).collect();
        let is_dashes =
            |text: &str| !text.contains(char::is_alphanumeric) && text.contains(['-', '=']);
        let is_underlined = matches!(self.syntax, Syntax::Delimited(_))
            && matches!(lines[..], [.., _, (_, last)] if is_dashes(last))
            && self.names.iter().any(|name| name.contains(char::is_alphanumeric));
        let lines = &lines[..lines.len() - usize::from(is_underlined)];
        let Some(&(last, _)) = lines.last() else { return 1..1 };
        // A name in quotes may have line ends, but in a sheet each row is one line.
        let breaks = self.names.iter().map(|name| count_lines(name.as_bytes())).sum::<u64>();
        let breaks = if matches!(self.syntax, Syntax::Delimited(_)) { breaks } else { 0 };
        last.saturating_sub(breaks).max(1)..last + 1
    }

    /// The lines above the records and in `ending`, which is the footer or the trailer and starts on
    /// `ending_line`. `part` is the file's position in its input.
    pub(crate) fn left_out(
        &self,
        part: usize,
        has_lead: bool,
        (ending, ending_line): (&str, Option<u64>),
    ) -> Vec<LeftOut> {
        let header = self.header_lines();
        let names_delimiter = self.format() == Format::Csv
            && super::csv::announced_delimiter(&self.preamble).is_some();
        let above = numbered(&self.preamble, 1).filter_map(|(line, text)| {
            let is_comment =
                ["#", "//"].iter().any(|it| text.trim_start_matches('"').starts_with(it));
            let reason = match line {
                1 if has_lead => LeftOutAs::Lead,
                1 if names_delimiter => LeftOutAs::Delimiter,
                _ if header.contains(&line) => return None,
                _ if line >= header.end => LeftOutAs::Underline,
                _ if is_comment => LeftOutAs::Comment,
                _ => LeftOutAs::Title,
            };
            Some((Some(line), reason))
        });
        let reason = if self.trailer.is_some() { LeftOutAs::Trailer } else { LeftOutAs::Footer };
        let below = numbered(ending, 0).map(|(at, _)| (ending_line.map(|line| line + at), reason));
        let mut runs: Vec<LeftOut> = Vec::new();
        for (line, reason) in above.chain(below) {
            match runs.last_mut() {
                Some(run)
                    if run.reason == reason && run.first_line.map(|it| it + run.lines) == line =>
                {
                    run.lines += 1;
                }
                _ => runs.push(LeftOut { part, first_line: line, lines: 1, reason }),
            }
        }
        runs
    }
}

/// The lines that are not empty rows, with their numbers.
fn numbered(text: &str, first: u64) -> impl Iterator<Item = (u64, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let is_content = |byte: u8| marked::is_content(&byte) && !b"\"\x1a".contains(&byte);
    (first..).zip(lines).filter(move |(_, line)| line.bytes().any(is_content))
}
