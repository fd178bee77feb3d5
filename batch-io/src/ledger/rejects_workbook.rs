//! Rejects with their reasons as a workbook, for whoever has to fix the data.

use std::{fs::File, path::Path};

use batch_core::{
    Error, Remedy, Result,
    ledger::StoredReject,
    report::{RejectGroup, Reports},
    schema::{ColumnType, Field},
};

use super::Ledger;
use crate::{
    Cell,
    format::{write_whole, xlsx},
};

const COLUMNS: [&str; 6] = ["file", "line", "key", "reason", "over the limit", "record"];
const ROWS_AT_ONCE: usize = 2000;
const MOST_ROWS: u64 = (1 << 20) - 1;
/// A cell holds 32,767 UTF-16 units, and a character may take two.
const LONGEST_TEXT: usize = 16_000;

impl Ledger<'_> {
    /// Writes the rejects, or those of one group, to `out` as xlsx. Text stays text, and what no cell
    /// can hold is cut short. `reword` is applied to each reason. `scratch` is a folder
    /// for temporary files.
    pub fn write_workbook(
        &self,
        reports: &dyn Reports,
        group: Option<u32>,
        reword: impl Fn(&str) -> String,
        scratch: &Path,
        out: &File,
    ) -> Result<()> {
        let mut groups = self.reject_groups(reports)?;
        groups.retain(|known| group.is_none_or(|number| number == known.number));
        let count: u64 = groups.iter().map(RejectGroup::len).sum();
        if count > MOST_ROWS {
            let message =
                format!("a sheet holds {MOST_ROWS} records, and there are {count} rejects");
            let hint = format!("{} writes them all", Remedy::ExportRejects(self.instance.id));
            return Err(Error::invalid(message).with_hint(hint));
        }
        let source = self.manifest().map_or("", |stored| &stored.manifest.source);
        let mut after = Some(None);
        let pages = std::iter::from_fn(|| {
            let page = self.reject_page(reports, group, after.take()?.as_ref(), ROWS_AT_ONCE);
            after = page.as_ref().ok().and_then(|page| page.next.clone()).map(Some);
            Some(page.map(|page| page.items))
        });
        let row = |StoredReject { reject, blocking }| {
            Ok(vec![
                text(reject.file.as_deref().unwrap_or(source)),
                Cell::Integer(reject.line as i64),
                text(&reject.key.join(", ")),
                text(&reword(&reject.reason)),
                Cell::Boolean(blocking),
                text(&reject.raw),
            ])
        };
        let rows = pages.flat_map(|page| match page {
            Ok(rejects) => rejects.into_iter().map(row).collect(),
            Err(error) => vec![Err(error)],
        });
        let fields = COLUMNS.map(|name| Field { name: name.to_owned(), kind: ColumnType::TEXT });
        write_whole(&*xlsx::format("Rejects")?, &fields, rows, scratch, out)
    }
}

fn text(text: &str) -> Cell<'static> {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => Cell::text(&format!("{}…", &text[..end])).to_owned(),
        None => Cell::text(text).to_owned(),
    }
}
