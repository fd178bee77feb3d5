//! The rows that manifests of version 0.1 mark as rejects. No new layout has these marks: they are
//! only applied, so that an unfinished instance resumes with the rejects that it was pinned with.

use serde::{Deserialize, Serialize};

use super::{NonRecord, Tokens, guess::says_total};
use crate::schema::looks_typed;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LegacyMarks {
    /// The text of each row of units.
    units: Vec<String>,
    subtotal: Option<Subtotal>,
}

/// What tells a file's subtotals from its records.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Subtotal {
    /// The column that says `Total`, if any does.
    label: Option<usize>,
    /// The columns that only records fill.
    gaps: Vec<usize>,
}

impl LegacyMarks {
    /// Why a row that has been split into `tokens` is a reject, if it is one.
    #[inline(never)]
    pub(super) fn judge(&self, raw: &str, tokens: &Tokens) -> Option<NonRecord> {
        if self.units.iter().any(|units| units == raw) {
            return Some(NonRecord::Units);
        }
        self.subtotal.as_ref()?.matches(raw, tokens).then_some(NonRecord::Subtotal)
    }
}

impl Subtotal {
    fn matches(&self, raw: &str, tokens: &Tokens) -> bool {
        let cell = |at: &usize| tokens.get(raw, *at).unwrap_or_default().trim();
        let is_value = |cell: &str| cell.is_empty() || looks_typed(cell);
        // The grand total may have its label in one of the gaps.
        let mut filled = self.label.iter().chain(&self.gaps).map(cell).filter(|it| !it.is_empty());
        match (filled.next(), filled.next()) {
            (Some(label), None) => says_total(label),
            (None, _) => self.label.is_none() && tokens.texts(raw).map(str::trim).all(is_value),
            (Some(_), Some(_)) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use batch_core::ledger::LeftOutAs;

    use crate::format::{Layout, Shape, Tokens};

    const STORED: &str = r#"{
        "decoding": {"encoding": "UTF-8", "mark": 0},
        "syntax": {"delimited": {"delimiter": 44}},
        "preamble": "Sales\n\nregion,shop,n\n--,--,---\n",
        "header": "region,shop,n",
        "asides": {"units": [",name,kg"], "subtotal": {"label": 0, "gaps": [1]}},
        "names": ["region", "shop", "n"]
    }"#;

    #[test]
    fn a_layout_of_the_first_version_rejects_and_leaves_out_the_same_rows() {
        let layout: Layout = serde_json::from_str(STORED).expect("it is a layout");
        let is_record = |row| layout.split(row, &mut Tokens::default()).shape == Shape::Record;
        let rows = ["N,a,1", "Total,b,2", "region,shop,n", ",name,kg", "Total Wine,,9"];
        assert_eq!(rows.map(is_record), [true, true, false, false, false]);
        let runs = layout.left_out(0, false, ("By us\n\nToday\n", None));
        let runs: Vec<_> = runs.iter().map(|it| (it.first_line, it.lines, it.reason)).collect();
        let (title, underline) =
            ((Some(1), 1, LeftOutAs::Title), (Some(4), 1, LeftOutAs::Underline));
        assert_eq!(runs, [title, underline, (None, 2, LeftOutAs::Footer)]);
    }
}
