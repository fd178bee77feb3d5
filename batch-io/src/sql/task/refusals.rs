//! The statements that cannot do in a step what they do in the database's shell.

use batch_core::{Error, Result};

use crate::sql::dialect::{Lexeme, text};

/// These pragmas change SQLite for the whole process, and so would outlast their step.
const PROCESS_PRAGMAS: [&str; 4] =
    ["TEMP_STORE_DIRECTORY", "DATA_STORE_DIRECTORY", "SOFT_HEAP_LIMIT", "HARD_HEAP_LIMIT"];

/// Fails for a statement that no step can have.
pub(crate) fn check(statement: &[Lexeme<'_>]) -> Result<()> {
    let refuse = |what: &str, hint: &str| {
        Err(Error::invalid(format!("a step's SQL cannot have {what}")).with_hint(hint))
    };
    let one_transaction =
        "leave it out: all statements run in one transaction with the step's completion";
    let words: Vec<_> = text::words(statement).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let uses_client = |pair: &[&str]| matches!(pair, ["FROM", "STDIN"] | ["TO", "STDOUT"]);
    match words[..] {
        ["ROLLBACK", "TO", ..] | ["ROLLBACK", _, "TO", ..] => Ok(()),
        [word @ ("BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "ABORT"), ..]
        | [word @ "PREPARE", "TRANSACTION", ..] => refuse(word, one_transaction),
        ["COPY", ..] if words.windows(2).any(uses_client) => refuse(
            "COPY FROM STDIN or COPY TO STDOUT",
            "load or export the rows in a step that has `read` and `write`",
        ),
        _ => match text::pragma(statement) {
            Some((name, _)) if name == "WAL_CHECKPOINT" => {
                refuse("PRAGMA wal_checkpoint", one_transaction)
            }
            Some((name, Some(mode))) if name == "JOURNAL_MODE" && mode != "WAL" => {
                refuse("PRAGMA journal_mode", one_transaction)
            }
            Some((name, Some(_))) if PROCESS_PRAGMAS.contains(&name.as_str()) => refuse(
                &format!("PRAGMA {}", name.to_lowercase()),
                "leave it out: it would also change the steps that follow",
            ),
            _ => Ok(()),
        },
    }
}
