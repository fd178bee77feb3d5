//! SQL scalar expressions, evaluated here and so the same on any database.
//!
//! [`Expression::parse`] gives sqlparser's tree. A [`Scope`] binds that to fields and values and checks
//! its types (`bind`, `operator`, `call`, `typed`). The result is a [`Node`], which is evaluated for
//! each record (`node`, `function`, `number`).
//!
//! What a file happens to hold never decides what an expression means: a field with no type of its
//! own takes one from how it is used.
#![cfg_attr(not(feature = "database"), allow(dead_code, reason = "some is for mappings and SQL"))]

mod aggregate;
mod bind;
mod call;
mod compare;
mod convert;
mod function;
mod node;
mod number;
mod operator;
mod scope;
#[cfg(test)]
mod tests;
mod typed;
mod values;

use std::{fmt, str::FromStr, sync::Arc};

pub(crate) use aggregate::Aggregate;
use batch_core::{Context, Error, Result};
pub(crate) use node::{Env, Node};
pub(crate) use scope::{Fields, Scope};
use sqlparser::{
    ast::Expr,
    dialect::PostgreSqlDialect,
    keywords::Keyword,
    parser::{Parser, ParserError},
    tokenizer::{Token, Tokenizer},
};
pub(crate) use typed::{Type, Typed};
pub use values::Values;

use crate::value::quoted;

/// How deep brackets and cases may nest.
const MAX_NESTING: usize = 20;
/// The most names, numbers, texts and signs in one expression.
const MAX_TOKENS: usize = 5_000;

/// Why an expression has no value for one record.
pub(crate) type EvalError = String;

/// A SQL scalar expression, such as `units * price`, whose syntax has been checked.
#[derive(Clone)]
pub struct Expression {
    text: Arc<str>,
    tree: Arc<Expr>,
}

impl Expression {
    /// Reads an expression such as `units * price > :limit`.
    pub fn parse(text: &str) -> Result<Self> {
        let tree = parse(text).map_err(|error| {
            let cause = match error {
                ParserError::RecursionLimitExceeded => return too_deep(),
                ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => cause,
            };
            let cause = cause.replace(" at Line: 1, Column:", " at character");
            let hint = if text.contains("${") {
                "in an expression, a parameter is written :name"
            } else {
                "write it as in SQL, with 'text' in single quotes and \"a field\" in double ones"
            };
            Error::invalid(format!("cannot read {}: {cause}", quoted(text))).with_hint(hint)
        })?;
        Ok(Self { text: text.into(), tree: Arc::new(tree) })
    }

    /// An expression whose value is always this text.
    pub fn text(text: &str) -> Self {
        let tree = Expr::value(sqlparser::ast::Value::SingleQuotedString(text.to_owned()));
        Self { text: format!("'{}'", text.replace('\'', "''")).into(), tree: Arc::new(tree) }
    }

    /// Whether a condition that reads no field is true. NULL is not.
    pub fn holds(&self, cx: &Context) -> Result<bool> {
        let values = Values::of(cx);
        let condition = Scope::new(&values, Fields::None).condition(self)?;
        condition.holds(Env::default()).map_err(|error| Error::failed(error).at(self))
    }

    /// Fails unless the expression is a condition that reads only these values.
    pub fn check_condition(&self, values: &Values) -> Result<()> {
        Scope::new(values, Fields::None).condition(self).map(drop)
    }

    /// Fails unless the expression can be a condition over these values and a record's fields.
    pub fn check_filter(&self, values: &Values) -> Result<()> {
        Scope::new(values, Fields::Some(&[])).condition(self).map(drop)
    }

    /// Whether the expression is a single name or literal.
    pub(crate) fn is_name(&self) -> bool {
        matches!(*self.tree, Expr::Value(_) | Expr::Identifier(_) | Expr::CompoundIdentifier(_))
    }
}

fn parse(text: &str) -> Result<Expr, ParserError> {
    let dialect = PostgreSqlDialect {};
    let mut tokens = Tokenizer::new(&dialect, text).tokenize_with_location()?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    if tokens.len() > MAX_TOKENS {
        return Err(ParserError::ParserError(format!("it has more than {MAX_TOKENS} parts")));
    }
    let mut depth = 0_usize;
    for token in &tokens {
        depth = match &token.token {
            Token::LParen => depth + 1,
            Token::RParen => depth.saturating_sub(1),
            Token::Word(word) if word.keyword == Keyword::CASE => depth + 1,
            Token::Word(word) if word.keyword == Keyword::END => depth.saturating_sub(1),
            _ => depth,
        };
        if depth > MAX_NESTING {
            return Err(ParserError::RecursionLimitExceeded);
        }
    }
    // The parser also counts a level for each operator that binds more tightly than the one before.
    let mut parser = Parser::new(&dialect)
        .with_recursion_limit(2 * MAX_NESTING + 8)
        .with_tokens_with_locations(tokens);
    let tree = parser.parse_expr()?;
    match parser.next_token() {
        end if end.token == Token::EOF => Ok(tree),
        more => parser.expected("an operator or the end", more),
    }
}

fn too_deep() -> Error {
    Error::invalid(format!(
        "the expression nests more than {MAX_NESTING} deep, or chains more than {} operators",
        bind::MAX_DEPTH
    ))
    .with_hint("compute a part of it as a column of its own")
}

impl FromStr for Expression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl serde::Serialize for Expression {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> serde::Deserialize<'de> for Expression {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
