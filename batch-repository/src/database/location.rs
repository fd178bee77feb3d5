//! Where a database is.

use std::path::PathBuf;

use batch_core::{Error, Result};
use derive_more::Display;

/// A database's path or URL. It displays without any password.
#[derive(Clone, Display)]
pub(crate) enum Location {
    #[cfg(feature = "sqlite")]
    #[display("{}", _0.display())]
    Sqlite(PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(super::url::Url),
}

impl Location {
    /// No error repeats `text`: a password cannot be told from the rest of a malformed URL.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let url = ["postgres://", "postgresql://"].iter().find_map(|it| text.strip_prefix(it));
        match url {
            #[cfg(feature = "postgres")]
            Some(rest) => super::url::Url::parse(rest).map(Self::Postgres),
            #[cfg(not(feature = "postgres"))]
            Some(_) => Err(Error::invalid("this program was built without PostgreSQL")),
            #[cfg(feature = "sqlite")]
            None => resolve(text).map(Self::Sqlite),
            #[cfg(not(feature = "sqlite"))]
            None => resolve(text).and(Err(Error::invalid("this program was built without SQLite"))),
        }
    }
}

/// Whether this is a connection string such as `host=db port=5432`. A path such as
/// `day=2031-01-31/batch.db` or `./host=a.db` is none.
fn is_keyword_string(text: &str) -> bool {
    const KEYWORDS: [&str; 11] = [
        "host", "hostaddr", "port", "dbname", "user", "password", "passfile", "service", "sslmode",
        "options", "server",
    ];
    text.match_indices('=').any(|(at, _)| {
        let word = text[..at].trim_end().rsplit([' ', '\t', '\n', ';']).next().unwrap_or_default();
        KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
    })
}

/// Makes a path canonical, whether or not its file exists yet.
fn resolve(text: &str) -> Result<PathBuf> {
    let url_like = text.contains("://")
        || text.contains("password=")
        || text.contains("dbname=")
        || is_keyword_string(text)
        || text.split_once(':').is_some_and(|(scheme, _)| {
            ["postgres", "postgresql", "sqlite"].contains(&scheme.trim().to_lowercase().as_str())
        });
    if text.is_empty() || text == ":memory:" || url_like {
        return Err(Error::invalid("the database is neither a file's path nor a PostgreSQL URL")
            .with_hint("write it like batch.db or postgres://user@host:5432/name"));
    }
    let path = std::path::absolute(text)
        .map_err(|error| Error::invalid(format!("cannot find {text}: {error}")))?;
    let resolved = path.ancestors().find_map(|existing| {
        let mut resolved = existing.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(existing).ok()?);
        Some(resolved)
    });
    Ok(resolved.unwrap_or(path))
}
