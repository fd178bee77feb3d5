//! The rejects of an earlier step, as an input.

use batch_core::{
    Context, Error, Result,
    connector::Requirements,
    ledger::{Manifest, StoredReject},
    schema::{ColumnType, Field},
};

use crate::{
    Cell, Ledger, Records,
    format::RecordBuffer,
    input::{Fetched, Provider, ReadOptions},
};

const FIELDS: [(&str, ColumnType); 5] = [
    ("line", ColumnType::INTEGER),
    ("key", ColumnType::Json),
    ("reason", ColumnType::TEXT),
    ("raw", ColumnType::TEXT),
    ("blocking", ColumnType::Boolean),
];

impl<T> Records<T> {
    /// The rejects of an earlier step of the same instance, with the fields `line`, `key` (a JSON
    /// array), `reason`, `raw` and `blocking`.
    pub fn rejects_of(step: impl Into<String>) -> Self {
        Self::new(RejectsOf(step.into()))
    }
}

struct RejectsOf(String);

impl Provider for RejectsOf {
    fn fetch(&self, cx: &Context, _: &ReadOptions, _: &Requirements) -> Result<Option<Fetched>> {
        let step = &self.0;
        let instance = cx.instance.ok_or_else(|| {
            Error::failed(format!("step {step} has not run, so it has no rejects"))
        })?;
        let fields = FIELDS.map(|(name, kind)| Field { name: name.to_owned(), kind });
        let mut dump = RecordBuffer::new(cx, &fields)?;
        let ledger = Ledger::open(&*cx.history, instance, Some(step))
            .and_then(|ledger| ledger.since(&cx.step))
            .map_err(|error| Error::failed(error.to_string()))?;
        for stored in ledger.rejects()? {
            let StoredReject { reject, blocking } = stored?;
            let key = serde_json::Value::from(reject.key).to_string();
            let (line, reason) = (Cell::Integer(reject.line as i64), Cell::text(&reject.reason));
            let (raw, blocking) = (Cell::text(&reject.raw), Cell::Boolean(blocking));
            dump.push([line, Cell::text(&key), reason, raw, blocking])?;
        }
        Ok(Some(vec![dump.finish(format!("{}{step}", Manifest::REJECTS_OF), Vec::new())?].into()))
    }

    fn is_present(&self, cx: &Context) -> Result<bool> {
        let Some(instance) = cx.instance else { return Ok(false) };
        Ok(Ledger::open(&*cx.history, instance, Some(&self.0)).is_ok())
    }
}
