//! The default values that a document's own DTD declares for attributes.

use std::collections::HashMap;

use quick_xml::events::BytesStart;

const INVALID: &str = "an ATTLIST declaration is not valid";

/// By element, each attribute that is declared, and its default in quotes if it has one.
#[derive(Default)]
pub(super) struct AttributeDefaults(HashMap<String, Vec<(String, Option<String>)>>);

impl AttributeDefaults {
    /// Reads the text of a `DOCTYPE`, or says why its defaults cannot be known.
    pub(super) fn parse(doctype: &str) -> Result<Self, &'static str> {
        let (mut defaults, mut words) = (Self::default(), Words(doctype));
        while let Some(word) = words.next() {
            match word {
                "<!ATTLIST" => defaults.declare(&mut words).ok_or(INVALID)?,
                _ if is_quoted(word) && word.contains("<!ATTLIST") => {
                    return Err("an entity declares attributes, and entities are not expanded");
                }
                _ => {}
            }
        }
        defaults.0.retain(|_, attributes| attributes.iter().any(|(_, value)| value.is_some()));
        Ok(defaults)
    }

    /// Reads the rest of an `ATTLIST` declaration.
    fn declare(&mut self, words: &mut Words<'_>) -> Option<()> {
        let attributes = self.0.entry(words.next()?.to_owned()).or_default();
        loop {
            let name = words.next()?;
            if name == ">" {
                return Some(());
            }
            // The words in between are the attribute's type, and `#FIXED`.
            let ends =
                |word: &&str| is_quoted(word) || ["#REQUIRED", "#IMPLIED", ">"].contains(word);
            let default = words.find(ends).filter(|word| *word != ">")?;
            // The first declaration of an attribute counts.
            if attributes.iter().all(|(known, _)| known != name) {
                // XML reads these as spaces, and a line end would move the lines of later records.
                let value = default.replace("\r\n", " ").replace(['\r', '\n'], " ");
                attributes.push((name.to_owned(), is_quoted(default).then_some(value)));
            }
        }
    }

    /// Appends the attributes that `tag` lacks, and that have a default.
    #[inline]
    pub(super) fn append_missing(&self, tag: &BytesStart<'_>, out: &mut String) {
        if self.0.is_empty() {
            return;
        }
        let element: &str = tag.name().into_inner();
        for (name, default) in self.0.get(element).into_iter().flatten() {
            if let (Some(value), Ok(None)) = (default, tag.try_get_attribute(name.as_str())) {
                out.extend([" ", name, "=", value]);
            }
        }
    }
}

fn is_quoted(word: &str) -> bool {
    word.starts_with(['"', '\''])
}

/// The words of a DTD, without its comments and processing instructions. A quoted text is one word.
struct Words<'a>(&'a str);

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        loop {
            let text = self.0.trim_ascii_start();
            let first = text.chars().next()?;
            let rest = &text[first.len_utf8()..];
            let ends_word = |letter: char| letter.is_ascii_whitespace() || "<>\"'".contains(letter);
            self.0 = match first {
                '<' if rest.starts_with("!--") => text.split_once("-->")?.1,
                '<' if rest.starts_with('?') => text.split_once("?>")?.1,
                '"' | '\'' => rest.split_once(first)?.1,
                '>' => rest,
                _ => &rest[rest.find(ends_word).unwrap_or(rest.len())..],
            };
            if !text.starts_with("<!--") && !text.starts_with("<?") {
                return Some(&text[..text.len() - self.0.len()]);
            }
        }
    }
}
