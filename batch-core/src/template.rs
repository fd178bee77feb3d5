//! Text with `${name}` placeholders, which are filled in when a step runs.

use std::path::{Path, PathBuf};

use derive_more::{Display, From};

use crate::{Error, Result};

/// A path or argument such as `inbox/${date}.csv`. `$${` stands for a literal `${`.
///
/// The value of a placeholder is never expanded again.
#[derive(Debug, Clone, PartialEq, Eq, Display, From)]
#[from(String, &str)]
pub struct Template(String);

enum Piece<'a> {
    Text(&'a str),
    Placeholder(&'a str),
}

impl Template {
    /// A template that renders as exactly this text, even if it contains `${`.
    pub fn literal(text: &str) -> Self {
        Self(text.replace("${", "$${"))
    }

    /// The names of the placeholders. Fails if one is not closed.
    pub fn names(&self) -> Result<Vec<&str>> {
        let names = self.pieces()?.into_iter().filter_map(|piece| match piece {
            Piece::Placeholder(name) => Some(name),
            Piece::Text(_) => None,
        });
        Ok(names.collect())
    }

    /// Replaces each placeholder with what `value_of` returns for its name.
    pub fn render(&self, value_of: impl Fn(&str) -> Result<String>) -> Result<String> {
        self.pieces()?.into_iter().try_fold(String::new(), |text, piece| match piece {
            Piece::Text(more) => Ok(text + more),
            Piece::Placeholder(name) => Ok(text + &value_of(name)?),
        })
    }

    fn pieces(&self) -> Result<Vec<Piece<'_>>> {
        let (mut pieces, mut rest) = (Vec::new(), self.0.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                pieces.extend([Piece::Text(before), Piece::Text("${")]);
                rest = after;
            } else if let Some((name, after)) = after.split_once('}') {
                pieces.extend([Piece::Text(before), Piece::Placeholder(name.trim())]);
                rest = after;
            } else {
                return Err(Error::invalid(format!("{:?} has a ${{ that is never closed", self.0))
                    .with_hint("write $${ for a literal ${"));
            }
        }
        pieces.push(Piece::Text(rest));
        Ok(pieces)
    }
}

impl From<&Path> for Template {
    fn from(path: &Path) -> Self {
        Self::literal(&path.to_string_lossy())
    }
}

impl From<&PathBuf> for Template {
    fn from(path: &PathBuf) -> Self {
        path.as_path().into()
    }
}

impl From<PathBuf> for Template {
    fn from(path: PathBuf) -> Self {
        path.as_path().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(template: &Template) -> Result<String> {
        template.render(|name| Ok(format!("${{{}}}", name.to_uppercase())))
    }

    #[test]
    fn holes_are_filled_once() {
        assert_eq!(render(&"a/${date}.csv $${x} $y".into()).unwrap(), "a/${DATE}.csv ${x} $y");
        assert!(render(&"a/${date".into()).is_err());
    }

    #[test]
    fn a_literal_comes_back_whole() {
        for text in ["${a}", "$${a}", "$$${", "a$", "${"] {
            assert_eq!(render(&Template::literal(text)).unwrap(), text);
        }
    }
}
