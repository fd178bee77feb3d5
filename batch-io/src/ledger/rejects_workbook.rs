//! Rejects with their reasons as a workbook, for whoever has to see to the data.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use batch_core::{
    Error, Result,
    ledger::StoredReject,
    report::{RejectGroup, Reports},
    schema::{ColumnType, Field},
};

use super::Ledger;
use crate::{
    Cell,
    output::{Notation, Spooled, spool},
    storage,
};

const COLUMNS: [&str; 6] = ["file", "line", "key", "reason", "over the limit", "record"];
const ROWS_AT_ONCE: usize = 2000;
const MOST_ROWS: u64 = (1 << 20) - 1;
/// In characters that may each count twice.
const LONGEST_TEXT: usize = 16_000;

impl Ledger<'_> {
    /// Writes the rejects, or those of one group, to `out` as xlsx. Text stays text, and what no cell
    /// can hold is cut short. `scratch` is a folder for temporary files.
    pub fn write_workbook(
        &self,
        reports: &dyn Reports,
        group: Option<u32>,
        scratch: &Path,
        out: &File,
    ) -> Result<()> {
        let mut groups = self.reject_groups(reports)?;
        groups.retain(|own| group.is_none_or(|number| number == own.number));
        let count: u64 = groups.iter().map(RejectGroup::len).sum();
        if count > MOST_ROWS {
            let message =
                format!("a sheet holds {MOST_ROWS} records, and there are {count} rejects");
            let hint = format!("`batchctl rejects {} --to FILE` writes them all", self.instance.id);
            return Err(Error::invalid(message).with_hint(hint));
        }
        let source = self.manifest().map_or("", |stored| &stored.manifest.source);
        let failed = || storage::cannot("write in", scratch);
        let spooled = tempfile::tempfile_in(scratch).map_err(failed())?;
        let (mut rows, mut after) = (BufWriter::new(&spooled), None);
        loop {
            let page = self.reject_page(reports, group, after.as_ref(), ROWS_AT_ONCE)?;
            let mut bytes = Vec::new();
            for StoredReject { reject, blocking } in &page.items {
                let key = reject.key.join(", ");
                let cells = [
                    text(reject.file.as_deref().unwrap_or(source)),
                    Cell::Integer(reject.line as i64),
                    text(&key),
                    text(&reject.reason),
                    Cell::Boolean(*blocking),
                    text(&reject.raw),
                ];
                cells.iter().for_each(|cell| spool::push_cell(cell, &mut bytes));
                bytes.extend(spool::END_OF_ROW);
            }
            rows.write_all(&bytes).map_err(failed())?;
            let Some(next) = page.next else { break };
            after = Some(next);
        }
        rows.flush().map_err(failed())?;
        let fields = COLUMNS.map(|name| Field { name: name.to_owned(), kind: ColumnType::TEXT });
        let sheet = Notation::Xlsx { sheet: Some("Rejects".into()) };
        sheet.convert(&Spooled { file: &spooled, fields: &fields }, scratch, out)
    }
}

fn text(text: &str) -> Cell<'_> {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => Cell::text(&format!("{}…", &text[..end])).to_owned(),
        None => Cell::text(text),
    }
}
