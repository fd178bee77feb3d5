//! Catching a mistyped name in double quotes, which SQLite would take for a string.
//!
//! SQLite's own switch for this would also break existing views and triggers that have strings in
//! double quotes. So only the user's statement is checked, with its double quotes changed to
//! backticks, which never make a string.

use batch_core::{Error, Result};
use batch_repository::{Backend, Connection};

use super::raw::StatementCache;
use crate::sql::dialect::{Lexeme, text};

/// Fails if the statement has a word in double quotes that names nothing. It runs nothing.
pub(super) fn check_quoted_names(connection: &mut Connection, sql: &str) -> Result<()> {
    let lexemes = text::lexemes(sql, Backend::Sqlite);
    // To prepare a pragma is to run it.
    if !sql.contains('"') || text::pragma(&lexemes).is_some() {
        return Ok(());
    }
    let strict = lexemes.iter().map(|lexeme| match lexeme {
        Lexeme::Code(code) => match code.strip_prefix('"').and_then(|end| end.strip_suffix('"')) {
            Some(name) => format!(" `{}` ", name.replace("\"\"", "\"").replace('`', "``")),
            None => (*code).to_owned(),
        },
        other => text::one_line(std::slice::from_ref(other)),
    });
    let mut statements = StatementCache::new(connection);
    statements.statement("as written", || sql.to_owned())?;
    match statements.statement("strict", || strict.collect()) {
        Err(error @ Error::Failed(_)) => {
            Err(error.with_hint("double quotes are for names; write a string in single quotes"))
        }
        prepared => prepared.map(drop),
    }
}
