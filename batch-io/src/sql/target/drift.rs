//! How an input's fields differ from those of the table's last load.

use batch_core::{Error, Result, nearest, schema::Field};

use crate::{
    schema::names,
    sql::{catalog::names_of, prepare::TargetTable},
};

/// The fields that an input has lost and gained since the last load.
#[derive(Default)]
pub(crate) struct Drift<'a> {
    /// The columns that the last load fed and this one does not, each with the field that it had.
    missing: Vec<(&'a str, &'a str)>,
    /// The fields that have no column.
    new: Vec<&'a str>,
}

impl<'a> Drift<'a> {
    pub(crate) fn of(target: &'a TargetTable, fields: &'a [Field]) -> Result<Self> {
        let (Some(table), Some(profile)) = (&target.table, &target.profile) else {
            return Ok(Self::default());
        };
        let (fields, columns) = (names_of(fields), table.writable_names());
        let pairs = names::pair(&fields, &columns)?;
        let fed: Vec<_> = pairs.iter().flatten().map(|at| columns[*at]).collect();
        let new = fields.into_iter().zip(&pairs).filter(|(_, column)| column.is_none());
        Ok(Self {
            missing: profile.last_load().filter(|(column, _)| !fed.contains(column)).collect(),
            new: new.map(|(field, _)| field).collect(),
        })
    }

    /// The summary's warning, if fields are missing.
    pub(super) fn warning(&self) -> Option<String> {
        let fields: Vec<_> = self.missing.iter().map(|(_, field)| *field).collect();
        let rename = self.suggestion().map(|advice| format!("; {advice}")).unwrap_or_default();
        (!fields.is_empty()).then(|| {
            format!(
                "warning: this input lacks {}, which the last load had, so stored rows keep their \
                 old values there and new rows get none{rename}",
                names::listed(&fields)
            )
        })
    }

    /// If a field may have been renamed, puts that advice first in the hint of a refusal.
    pub(super) fn explain(&self, error: Error) -> Error {
        let Some(suggestion) = self.suggestion() else { return error };
        let other = error.hint().map(|hint| format!("; if not, {hint}")).unwrap_or_default();
        error.with_hint(format!("{suggestion}{other}"))
    }

    fn suggestion(&self) -> Option<String> {
        let new = *self.new.first()?;
        let near = nearest(new, self.missing.iter().map(|(_, field)| *field));
        let likeliest = self.missing.iter().find(|(_, field)| Some(*field) == near);
        let (column, old) = likeliest.or(self.missing.first())?;
        Some(format!(
            "if {new:?} is the field that was called {old:?}, give {}",
            names::rename_option(new, column)
        ))
    }
}
