//! A user's SQL: where its statements end, and which `:name`s it binds. No value is ever spliced in.

use std::collections::BTreeSet;

use batch_core::{Context, Error, Result};
use batch_repository::Backend;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use crate::{Cell, Values};

/// One statement, with `$1`, `$2` and so on for its values.
#[derive(Clone)]
pub(crate) struct Statement {
    pub(crate) sql: String,
    pub(crate) values: Vec<Cell<'static>>,
}

/// A stretch of SQL.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Lexeme<'a> {
    /// Spaces and comments.
    Gap(&'a str),
    /// A word, a quoted name or string, or a sign.
    Code(&'a str),
    /// `:name` or `:step.name`, without the colon.
    Name(&'a str),
    Semicolon,
}

impl Statement {
    /// Fails if `sql` has more than one statement.
    pub(crate) fn single(sql: &str, backend: Backend, cx: &Context) -> Result<Self> {
        let lexemes = lexemes(sql, backend);
        let is_filler = |lexeme: &Lexeme<'_>| matches!(lexeme, Lexeme::Gap(_) | Lexeme::Semicolon);
        let end = lexemes.iter().rposition(|lexeme| !is_filler(lexeme)).map_or(0, |last| last + 1);
        if end == 0 || lexemes[..end].contains(&Lexeme::Semicolon) {
            return Err(Error::invalid("a query must be exactly one statement"));
        }
        Self::bind(&lexemes[..end], cx)
    }

    pub(crate) fn bind(lexemes: &[Lexeme<'_>], cx: &Context) -> Result<Self> {
        let known = Values::of(cx);
        let mut statement = Self { sql: String::new(), values: Vec::new() };
        for lexeme in lexemes {
            match lexeme {
                Lexeme::Gap(text) | Lexeme::Code(text) => statement.sql.push_str(text),
                Lexeme::Semicolon => statement.sql.push(';'),
                Lexeme::Name(name) => {
                    statement.values.push(known.cell(name)?);
                    // The space keeps SQLite from taking a `(` or `::` that follows as part of the name.
                    statement.sql += &format!(" ${} ", statement.values.len());
                }
            }
        }
        Ok(statement)
    }
}

/// The errors in how `sql` names parameters and published values: a `:name` that is not among
/// `values`, or a `${name}`, which is never filled in.
pub fn check_sql(sql: &str, backend: Backend, values: &Values) -> Vec<Error> {
    let mut names = BTreeSet::new();
    let unknown = lexemes(sql, backend).into_iter().filter_map(|lexeme| match lexeme {
        Lexeme::Name(name) if names.insert(name) => values.check(name).err(),
        _ => None,
    });
    let hole = sql.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let spliced = hole.filter(|name| values.check(name).is_ok()).map(|name| {
        Error::invalid(format!(
            "${{{name}}} is not filled in here, since text is never spliced into SQL"
        ))
        .with_hint(format!("write :{name}, without quotes"))
    });
    unknown.chain(spliced).collect()
}

/// The statements of a script, without those that are empty.
pub(crate) fn statements(sql: &str, backend: Backend) -> Vec<Vec<Lexeme<'_>>> {
    let (mut statements, mut current) = (Vec::new(), Vec::new());
    for lexeme in lexemes(sql, backend) {
        if lexeme == Lexeme::Semicolon && !is_within_body(&current) {
            statements.push(std::mem::take(&mut current));
        } else if !current.is_empty() || !matches!(lexeme, Lexeme::Gap(_)) {
            current.push(lexeme);
        }
    }
    statements.push(current);
    statements.retain(|statement| !statement.is_empty());
    statements
}

/// Whether a semicolon here would end only one of the statements of a trigger, function or rule.
fn is_within_body(start: &[Lexeme<'_>]) -> bool {
    if words(start).next().is_none_or(|first| first != "CREATE") {
        return false;
    }
    let words: Vec<_> = words(start).collect();
    let count = |sign: &str| words.iter().filter(|word| *word == sign).count();
    let is_trigger = words.iter().take(3).any(|word| word == "TRIGGER") && count("BEGIN") > 0;
    let has_body = is_trigger || words.windows(2).any(|pair| pair == ["BEGIN", "ATOMIC"]);
    (has_body && !words.ends_with(&[";".to_owned(), "END".to_owned()])) || count("(") > count(")")
}

/// A statement's words, strings and signs in capitals.
pub(crate) fn words<'a>(statement: &'a [Lexeme<'_>]) -> impl Iterator<Item = String> + 'a {
    statement.iter().filter_map(|lexeme| match lexeme {
        Lexeme::Code(code) => Some(code.to_ascii_uppercase()),
        Lexeme::Semicolon => Some(";".to_owned()),
        Lexeme::Gap(_) | Lexeme::Name(_) => None,
    })
}

/// The name of the pragma that a statement is, and any value that it gives, in capitals and unquoted.
pub(crate) fn pragma(statement: &[Lexeme<'_>]) -> Option<(String, Option<String>)> {
    let mut words = words(statement);
    words.next().filter(|first| first == "PRAGMA")?;
    let unquoted = |word: String| word.trim_matches(['"', '\'', '`', '[', ']']).to_owned();
    let words: Vec<_> = words.filter(|word| word != "+").map(unquoted).collect();
    let past_schema = if words.get(1).is_some_and(|word| word == ".") { 2 } else { 0 };
    Some((words.get(past_schema)?.clone(), words.get(past_schema + 2).cloned()))
}

/// A statement as its author wrote it, on one line.
pub(crate) fn one_line(statement: &[Lexeme<'_>]) -> String {
    let spelt = statement.iter().map(|lexeme| match lexeme {
        Lexeme::Code(code) => (*code).to_owned(),
        Lexeme::Name(name) => format!(":{name}"),
        Lexeme::Semicolon => ";".to_owned(),
        Lexeme::Gap(_) => " ".to_owned(),
    });
    spelt.collect()
}

/// Cuts `sql` into lexemes. A string or quoted name that is never closed runs to the end.
pub(crate) fn lexemes(sql: &str, backend: Backend) -> Vec<Lexeme<'_>> {
    let (mut lexemes, mut start) = (Vec::new(), 0);
    for (token, end) in tokens(sql, backend) {
        // The tokens of a `:step.name` are already part of its lexeme.
        if end <= start {
            continue;
        }
        let (before, text) = (&sql[..start], &sql[start..end]);
        start = end;
        let lexeme = match (token, lexemes.last()) {
            (Token::SemiColon, _) => Lexeme::Semicolon,
            (Token::Whitespace(_), Some(Lexeme::Gap(gap))) if continues(gap, text) => {
                let joined = Lexeme::Gap(&sql[before.len() - gap.len()..end]);
                lexemes.pop();
                joined
            }
            (Token::Whitespace(_), _) => Lexeme::Gap(text),
            // Right after a word, a colon is that of an array slice.
            (Token::Colon, _) if !before.ends_with(is_word) => {
                let name = leading_name(&sql[end..]);
                start += name.map_or(0, str::len);
                name.map_or(Lexeme::Code(text), Lexeme::Name)
            }
            _ => Lexeme::Code(text),
        };
        lexemes.push(lexeme);
    }
    lexemes.extend((start < sql.len()).then(|| Lexeme::Code(&sql[start..])));
    lexemes
}

/// Whether `next` belongs to `gap`, which is one run of spaces or one comment with its line break.
fn continues(gap: &str, next: &str) -> bool {
    (gap.ends_with(char::is_whitespace) && !gap.starts_with(['-', '/']) && next.trim().is_empty())
        || (gap.starts_with("--") && !gap.ends_with('\n'))
}

/// The `name` or `step.name` with which `text` starts.
fn leading_name(text: &str) -> Option<&str> {
    let name = text.split(|letter| !is_word(letter) && letter != '.').next()?.trim_end_matches('.');
    name.starts_with(|first: char| first.is_alphabetic() || first == '_').then_some(name)
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The tokens of `sql` up to the first that is never closed, each with the byte at which it ends.
fn tokens(sql: &str, backend: Backend) -> impl Iterator<Item = (Token, usize)> {
    // The tokenizer refuses `(row)._a` and `E'\xc3\xa9'`, and misses the comment in `a ||/* b */ c`.
    // Only the ends of tokens matter here, so it gets a copy without such signs and escapes.
    let mask = |(at, letter): (usize, char)| match letter {
        '.' | '|' | '#' => ',',
        _ if letter.is_ascii_alphanumeric() && sql[..at].ends_with('\\') => 'n',
        _ => letter,
    };
    let (masked, mut tokens) = (String::from_iter(sql.char_indices().map(mask)), Vec::new());
    // The database reports what is not closed.
    let _ = Tokenizer::new(&Quoting(backend), &masked).tokenize_with_location_into_buf(&mut tokens);
    let (mut letters, mut at) = (sql.chars(), Location::new(1, 1));
    tokens.into_iter().map(move |TokenWithSpan { token, span }| {
        while at < span.end
            && let Some(letter) = letters.next()
        {
            at = if letter == '\n' {
                Location::new(at.line + 1, 1)
            } else {
                Location::new(at.line, at.column + 1)
            };
        }
        (token, sql.len() - letters.as_str().len())
    })
}

/// Only a database's quotes and comments. sqlparser's own dialects also judge operators and numbers,
/// and take what follows a `COPY` for its data.
#[derive(Debug)]
struct Quoting(Backend);

impl sqlparser::dialect::Dialect for Quoting {
    fn is_identifier_start(&self, letter: char) -> bool {
        is_word(letter)
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        is_word(letter) || letter == '$'
    }

    fn is_delimited_identifier_start(&self, letter: char) -> bool {
        letter == '"' || (self.0 == Backend::Sqlite && matches!(letter, '`' | '['))
    }

    fn supports_dollar_placeholder(&self) -> bool {
        self.0 == Backend::Sqlite
    }

    fn supports_nested_comments(&self) -> bool {
        self.0 == Backend::Postgres
    }

    fn supports_string_escape_constant(&self) -> bool {
        self.0 == Backend::Postgres
    }

    fn supports_national_string_literal(&self) -> bool {
        false
    }

    fn supports_unterminated_block_comments(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(sql: &str, backend: Backend) -> Vec<&str> {
        let name = |lexeme| match lexeme {
            Lexeme::Name(name) => Some(name),
            Lexeme::Semicolon => Some(";"),
            Lexeme::Gap(_) | Lexeme::Code(_) => None,
        };
        lexemes(sql, backend).into_iter().filter_map(name).collect()
    }

    #[test]
    fn only_code_binds_or_ends_a_statement() {
        let sql = r#"SELECT ':a;''', ":b", E'\':c', $x$ :d $x$, v::text, a[i:j] /* /* :e */ ; */, :load.n -- :f
            WHERE day = :day::date;"#;
        assert_eq!(names(sql, Backend::Postgres), ["load.n", "day", ";"]);
        let refused_by_sqlparser = r"SELECT (r)._a, E'\xc3\xa9;', a ||/* :b; */ :c; SELECT ':d;";
        assert_eq!(names(refused_by_sqlparser, Backend::Postgres), ["c", ";"]);
        assert_eq!(names("SELECT [:a;], `:b`, '\\', :c /* /* */;", Backend::Sqlite), ["c", ";"]);
    }
}
