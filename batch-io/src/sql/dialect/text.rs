//! A user's SQL: where its statements end, and which `:name`s it binds. No value is ever spliced in.

use std::collections::BTreeSet;

use batch_core::{Context, Error, Result};
use batch_repository::Backend;

use super::Dialect;
use crate::{Cell, Values, sql::dialect};

/// One statement, with `$1`, `$2` and so on for its values.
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
        let lexemes: Vec<_> = lexemes(sql, backend).collect();
        let is_filler = |lexeme: &Lexeme<'_>| matches!(lexeme, Lexeme::Gap(_) | Lexeme::Semicolon);
        let end = lexemes.iter().rposition(|lexeme| !is_filler(lexeme)).map_or(0, |last| last + 1);
        if end == 0 || lexemes[..end].contains(&Lexeme::Semicolon) {
            return Err(Error::invalid("a query must be exactly one statement"));
        }
        Self::bind(dialect::for_backend(backend), &lexemes[..end], cx)
    }

    pub(crate) fn bind(
        dialect: &dyn Dialect,
        lexemes: &[Lexeme<'_>],
        cx: &Context,
    ) -> Result<Self> {
        let known = Values::of(cx);
        let mut statement = Self { sql: String::new(), values: Vec::new() };
        for lexeme in lexemes {
            match lexeme {
                Lexeme::Gap(text) | Lexeme::Code(text) => statement.sql.push_str(text),
                Lexeme::Semicolon => statement.sql.push(';'),
                Lexeme::Name(name) => {
                    statement.values.push(known.cell(name)?);
                    // The space keeps SQLite from taking a `(` or `::` that follows as part of the name.
                    statement
                        .sql
                        .push_str(&format!(" {} ", dialect.placeholder(statement.values.len())));
                }
            }
        }
        Ok(statement)
    }
}

/// What is wrong with the values that `sql` names.
pub fn check_sql(sql: &str, backend: Backend, values: &Values) -> Vec<Error> {
    let mut names = BTreeSet::new();
    let unknown = lexemes(sql, backend).filter_map(|lexeme| match lexeme {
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

/// Its code in capitals.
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
pub(crate) fn spelt(statement: &[Lexeme<'_>]) -> String {
    let spelt = statement.iter().map(|lexeme| match lexeme {
        Lexeme::Code(code) => (*code).to_owned(),
        Lexeme::Name(name) => format!(":{name}"),
        Lexeme::Semicolon => ";".to_owned(),
        Lexeme::Gap(_) => " ".to_owned(),
    });
    spelt.collect()
}

pub(crate) fn lexemes(sql: &str, backend: Backend) -> impl Iterator<Item = Lexeme<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (before, rest) = sql.split_at(at);
        let (length, lexeme) = next_lexeme(before, rest, backend)?;
        at += length;
        Some(lexeme)
    })
}

fn next_lexeme<'a>(before: &str, rest: &'a str, backend: Backend) -> Option<(usize, Lexeme<'a>)> {
    let is_postgres = backend == Backend::Postgres;
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let until = |from: usize, end: &str| {
        rest[from..].find(end).map_or(rest.len(), |found| from + found + end.len())
    };
    let run = |from: usize, goes_on: &dyn Fn(char) -> bool| {
        rest[from..].find(|letter| !goes_on(letter)).map_or(rest.len(), |found| from + found)
    };
    let gap = |length| Some((length, Lexeme::Gap(&rest[..length])));
    let mut letters = rest.chars();
    let length = match (letters.next()?, letters.next()) {
        (';', _) => return Some((1, Lexeme::Semicolon)),
        ('-', Some('-')) => return gap(until(2, "\n")),
        ('/', Some('*')) => {
            return gap(if is_postgres { nested_comment(rest) } else { until(2, "*/") });
        }
        (first, _) if first.is_whitespace() => return gap(run(0, &char::is_whitespace)),
        (':', Some(':')) => 2,
        // Right after a word, a colon is that of an array slice.
        (':', Some(next))
            if (next.is_alphabetic() || next == '_') && !before.ends_with(is_word) =>
        {
            let name =
                rest[1..run(1, &|letter| is_word(letter) || letter == '.')].trim_end_matches('.');
            return Some((1 + name.len(), Lexeme::Name(name)));
        }
        ('e' | 'E', Some('\'')) if is_postgres => escaped_string(rest),
        ('\'' | '"', _) => quoted(rest),
        ('`', _) if !is_postgres => quoted(rest),
        ('[', _) if !is_postgres => until(1, "]"),
        ('$', _) if is_postgres && rest[run(1, &is_word)..].starts_with('$') => {
            let tag = run(1, &is_word) + 1;
            until(tag, &rest[..tag])
        }
        (first, _) if is_word(first) => run(0, &|letter| is_word(letter) || letter == '$'),
        (first, _) => first.len_utf8(),
    };
    Some((length, Lexeme::Code(&rest[..length])))
}

/// The length of the string or name that opens `rest`, in which a doubled quote stands for one.
fn quoted(rest: &str) -> usize {
    let (quote, mut at) = (&rest[..1], 0);
    while rest[at..].starts_with(quote) {
        at = rest[at + 1..].find(quote).map_or(rest.len(), |found| at + found + 2);
    }
    at
}

fn nested_comment(rest: &str) -> usize {
    let (bytes, mut at, mut depth) = (rest.as_bytes(), 2, 1);
    while depth > 0 && at < bytes.len() {
        match &bytes[at..] {
            [b'/', b'*', ..] => (at, depth) = (at + 2, depth + 1),
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    at
}

fn escaped_string(rest: &str) -> usize {
    let (bytes, mut at) = (rest.as_bytes(), 2);
    while at < bytes.len() {
        match &bytes[at..] {
            [b'\\', _, ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return at + 1,
            _ => at += 1,
        }
    }
    rest.len()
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
        lexemes(sql, backend).filter_map(name).collect()
    }

    #[test]
    fn only_code_binds_or_ends_a_statement() {
        let sql = r#"SELECT ':a;''', ":b", E'\':c', $x$ :d $x$, v::text, a[i:j] /* /* :e */ ; */, :load.n -- :f
            WHERE day = :day::date;"#;
        assert_eq!(names(sql, Backend::Postgres), ["load.n", "day", ";"]);
        assert_eq!(names("SELECT [:a;], `:b`, '\\', :c /* /* */;", Backend::Sqlite), ["c", ";"]);
    }
}
