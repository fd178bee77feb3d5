//! Whether partitions can write to a table side by side.

use batch_core::{connector::Parallelism, ledger::Manifest};

use super::Survey;
use crate::sql::later::has_table_key;

impl Survey {
    pub(crate) fn spread(&self, manifest: &Manifest) -> Parallelism {
        let why = match &self.table {
            _ if self.key.is_empty() => "has no key, so rows are added in order",
            _ if !has_table_key(manifest) => "has a computed key, which may come twice",
            Some(table) if table.traits.triggers || table.traits.indirect => {
                "has triggers or rules, or is not a plain table"
            }
            Some(table) if !table.references.is_empty() => "refers to itself",
            Some(table) if !table.is_orderless(&self.key) => "has a second unique index",
            Some(_) | None => return self.dialect().capabilities().parallelism(),
        };
        Parallelism::InOrder(format!("{} {why}", self.name))
    }
}
