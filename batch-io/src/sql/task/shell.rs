//! Making a step's statements mean what they mean in the database's shell.

#[cfg(feature = "sqlite")]
use crate::sql::dialect::text;

use batch_core::{Error, Result};
use batch_repository::{Backend, Connection};

use crate::{
    Cell,
    sql::dialect::{Lexeme, Statement, select},
};

/// What a script's statements so far mean for the next one.
pub(crate) struct Shell {
    backend: Backend,
    /// What the script's last `PRAGMA foreign_keys` asked for.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    foreign_keys: Option<bool>,
}

impl Shell {
    pub(crate) fn new(backend: Backend) -> Self {
        Self { backend, foreign_keys: None }
    }

    /// Makes the connection ready for the next statement, or refuses that statement.
    #[cfg_attr(not(feature = "sqlite"), allow(unused_variables))]
    pub(crate) fn admit(
        &mut self,
        connection: &mut Connection,
        lexemes: &[Lexeme<'_>],
        statement: &Statement,
    ) -> Result<()> {
        match self.backend {
            Backend::Postgres => check_backslashes(connection, lexemes),
            Backend::Sqlite => {
                #[cfg(feature = "sqlite")]
                {
                    self.switch_foreign_keys(connection, lexemes)?;
                    crate::sql::dialect::sqlite::check_quoted_names(connection, &statement.sql)?;
                }
                Ok(())
            }
        }
    }

    /// SQLite ignores `PRAGMA foreign_keys` within a transaction, so it is carried out here.
    ///
    /// Unless the script has that pragma, foreign keys are enforced for all but `DROP TABLE`. That
    /// statement would otherwise delete the rows that refer to the table, which the shell keeps.
    #[cfg(feature = "sqlite")]
    fn switch_foreign_keys(
        &mut self,
        connection: &mut Connection,
        lexemes: &[Lexeme<'_>],
    ) -> Result<()> {
        if let Some((name, Some(value))) = text::pragma(lexemes)
            && name == "FOREIGN_KEYS"
        {
            let is_on = ["ON", "YES", "TRUE"].contains(&value.as_str());
            self.foreign_keys = Some(is_on || value.parse().is_ok_and(|number: u32| number != 0));
        }
        let drops_table = text::words(lexemes).take(2).eq(["DROP", "TABLE"]);
        connection.enforce_sqlite_foreign_keys(self.foreign_keys.unwrap_or(!drops_table))
    }
}

/// A script is cut into statements by the standard's rule, in which a backslash escapes nothing.
fn check_backslashes(connection: &mut Connection, lexemes: &[Lexeme<'_>]) -> Result<()> {
    let has_backslash = |lexeme: &Lexeme<'_>| match lexeme {
        Lexeme::Code(code) => code.starts_with('\'') && code.contains('\\'),
        _ => false,
    };
    let setting = "SELECT current_setting('standard_conforming_strings')";
    if lexemes.iter().any(has_backslash)
        && select(connection, setting, &[])?.cell(0, 0) == Cell::text("off")
    {
        return Err(Error::failed(
            "a string has a backslash, and standard_conforming_strings is off",
        )
        .with_hint("write the string as E'…', which means the same under either setting"));
    }
    Ok(())
}
