//! Keeping secret parameters, and the passwords in URLs, out of what is stored or shown.

use std::cmp::Reverse;

use serde_json::Value as Json;

use crate::{ExecutionContext, JobParameters, Parameter, Role, Value};

/// The text that is shown in place of a secret.
pub const HIDDEN: &str = "***";
/// Replaces a secret in a record that already contains [`HIDDEN`], so that the two can be told
/// apart.
pub const HIDDEN_AMONG_STARS: &str = "***hidden***";
/// What follows a quoted value that a message has cut short.
const CUT: &str = "\"…";
/// A run of this many letters that a message shares with a secret counts as a piece of the secret.
const PIECE: usize = 8;
/// The minimum length of such a piece if it is all that stands between two quotes.
const QUOTED_PIECE: usize = 3;
/// Stands on both sides of a concealed parameter's name. Unicode sets it aside for such use.
const MARK: char = '\u{FDD1}';
/// Before a concealed name, says that a number stood there.
const NUMBER: char = '#';

impl Parameter {
    /// The parameter's value without the password, if it is a URL that has one.
    pub fn without_password(&self) -> Option<String> {
        let Value::Text(text) = &self.value else { return None };
        replace_password(text, None)
    }

    pub(crate) fn has_secret(&self) -> bool {
        self.role == Role::Secret || self.without_password().is_some()
    }
}

/// Replaces a URL's password with `stand_in`, or removes it. Returns `None` if there is no
/// password.
fn replace_password(url: &str, stand_in: Option<&str>) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    // A malformed URL may have a bare @ or ? in its password, but a path may have an @ too.
    let at = rest.match_indices('@').map(|(at, _)| at).rfind(|at| !rest[..*at].contains('/'));
    let (login, rest) = rest.split_at(at.unwrap_or(0));
    let user = login.split(':').next().unwrap_or_default();
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let is_secret = |pair: &str| {
        let name = pair.split('=').next().unwrap_or_default();
        name.ends_with("password") || name.ends_with("secret") || name.starts_with("scram_")
    };
    let replaced = |pair: &str| match is_secret(pair) {
        true => Some(format!("{}={}", pair.split('=').next()?, stand_in?)),
        false => Some(pair.to_owned()),
    };
    let kept = query.split('&').filter_map(replaced).collect::<Vec<_>>().join("&");
    let password =
        stand_in.filter(|_| user != login).map_or(String::new(), |text| format!(":{text}"));
    let had_one = user != login || query.split('&').any(is_secret);
    let mark = if kept.is_empty() { "" } else { "?" };
    had_one.then(|| format!("{scheme}://{user}{password}{address}{mark}{kept}"))
}

impl JobParameters {
    /// The secret parameters with their texts. The longest is first, since it may contain another.
    fn secrets(&self) -> Vec<(&Parameter, String)> {
        let each = self
            .iter()
            .filter(|parameter| self.has_secrets() && parameter.has_secret())
            .map(|parameter| (parameter, parameter.value.to_string()));
        let mut secrets: Vec<_> = each.filter(|(_, text)| !text.is_empty()).collect();
        secrets.sort_by_key(|(_, text)| Reverse(text.len()));
        secrets
    }

    /// Hides each secret's whole value in a path or a value that is about to be stored or shown.
    pub fn redact(&self, text: &str) -> String {
        self.hide(text, HIDDEN, None)
    }

    /// Like [`Self::redact`], for a record that may be fixed and replayed. Every hidden value
    /// leaves a marker, even a URL's password.
    pub fn redact_record(&self, raw: &str) -> String {
        let hidden = if raw.contains(HIDDEN) { HIDDEN_AMONG_STARS } else { HIDDEN };
        self.hide(raw, hidden, Some(hidden))
    }

    fn hide(&self, text: &str, hidden: &str, for_password: Option<&str>) -> String {
        self.secrets().iter().fold(text.to_owned(), |text, (parameter, secret)| {
            let shown =
                replace_password(secret, for_password).filter(|_| parameter.role != Role::Secret);
            let (shown, escaped) =
                (shown.as_deref().unwrap_or(hidden), secret.escape_debug().to_string());
            let text = text.replace(secret, shown).replace(&escaped, shown);
            text.split_inclusive(CUT).map(|piece| without_start(piece, &escaped, hidden)).collect()
        })
    }

    /// Like [`Self::redact`], for a message. A database or a program may quote a secret in part or
    /// in another case, or a URL that is no parameter, so those are hidden too.
    pub fn censor(&self, message: &str) -> String {
        let message = self.redact(message);
        let words = message.split_inclusive(char::is_whitespace).map(|word| {
            let bare = word.trim_end();
            replace_password(bare, None).map_or(word.to_owned(), |url| url + &word[bare.len()..])
        });
        let message = if message.contains("://") { words.collect() } else { message };
        self.with_role(Role::Secret).fold(message, |message, parameter| {
            without_pieces(&message, &parameter.value.to_string())
        })
    }

    /// Prepares values for storing, by replacing each secret's value with its name.
    #[must_use]
    pub fn conceal(&self, values: &ExecutionContext) -> ExecutionContext {
        let secrets = self.secrets();
        let text = |mut rest: &str| {
            let mut concealed = String::new();
            while let Some(letter) = rest.chars().next() {
                match secrets.iter().find(|(_, secret)| rest.starts_with(secret)) {
                    Some((Parameter { name, .. }, secret)) => {
                        concealed += &format!("{MARK}{name}{MARK}");
                        rest = &rest[secret.len()..];
                    }
                    None => {
                        concealed.push(letter);
                        concealed.extend((letter == MARK).then_some(MARK));
                        rest = &rest[letter.len_utf8()..];
                    }
                }
            }
            concealed
        };
        values.edited(&text, &|leaf| match leaf {
            Json::String(string) => text(string).into(),
            Json::Number(number) => {
                (secrets.iter().find(|(_, secret)| *secret == number.to_string()))
                    .map_or(leaf.clone(), |(parameter, _)| {
                        format!("{MARK}{NUMBER}{}{MARK}", parameter.name).into()
                    })
            }
            _ => leaf.clone(),
        })
    }

    /// Undoes [`Self::conceal`], with the values that this launch has for the secrets.
    #[must_use]
    pub fn reveal(&self, values: &ExecutionContext) -> ExecutionContext {
        let text = |concealed: &str| -> String {
            let piece = |(at, piece): (usize, &str)| match piece {
                _ if at % 2 == 0 => piece.to_owned(),
                "" => MARK.to_string(),
                name => self.get(name).map_or(HIDDEN.into(), Value::to_string),
            };
            concealed.split(MARK).enumerate().map(piece).collect()
        };
        let number = |concealed: &str| {
            let name = concealed.strip_prefix(MARK)?.strip_prefix(NUMBER)?.strip_suffix(MARK)?;
            self.get(name)?.to_string().parse().ok().map(Json::Number)
        };
        values.edited(&text, &|leaf| match leaf {
            Json::String(string) => number(string).unwrap_or_else(|| text(string).into()),
            _ => leaf.clone(),
        })
    }
}

/// Hides the start of a secret at the end of a quoted value that a message has cut short.
fn without_start(piece: &str, secret: &str, hidden: &str) -> String {
    let Some(cut) = piece.strip_suffix(CUT) else { return piece.to_owned() };
    let starts = (1..=secret.len()).rev().filter_map(|end| secret.get(..end));
    let rest = starts.filter_map(|start| cut.strip_suffix(start)).next();
    rest.map_or(piece.to_owned(), |rest| [rest, hidden, CUT].concat())
}

fn without_pieces(message: &str, secret: &str) -> String {
    let folded = |text: &str| -> Vec<char> {
        text.chars().map(|letter| letter.to_lowercase().next().unwrap_or(letter)).collect()
    };
    let (letters, secret) = (folded(message), folded(secret));
    let (length, secret) = (secret.len().clamp(QUOTED_PIECE, PIECE), String::from_iter(secret));
    let quotes: Vec<_> = (0..letters.len()).filter(|at| letters[*at] == '"').collect();
    let quoted = quotes.windows(2).map(|pair| pair[0] + 1..pair[1]);
    let runs = (length..=letters.len()).map(|end| end - length..end);
    let mut is_hidden = vec![false; letters.len()];
    for piece in runs.chain(quoted).filter(|piece| piece.len() >= QUOTED_PIECE) {
        if secret.contains(&String::from_iter(&letters[piece.clone()])) {
            is_hidden[piece].fill(true);
        }
    }
    let mut shown = String::with_capacity(message.len());
    for (at, letter) in message.chars().enumerate() {
        match (is_hidden[at], at > 0 && is_hidden[at - 1]) {
            (false, _) => shown.push(letter),
            (true, false) => shown += HIDDEN,
            (true, true) => {}
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(name: &str, value: impl Into<Value>) -> Parameter {
        Parameter { name: name.into(), value: value.into(), role: Role::Secret }
    }

    #[test]
    fn a_message_shows_no_piece_of_a_secret_and_no_password() {
        let parameters = JobParameters::from(vec![secret("token", "Zq81-hush-Äpfel")]);
        for (message, shown) in [
            ("got ZQ81-HUSH-ÄPFEL!", "got ***!"),
            ("row (1, zq81-hush...) fails", "row (1, ***...) fails"),
            (r#""hush" is no "integer""#, r#""***" is no "integer""#),
            ("no postgres://ann:pw@db/shop here\n", "no postgres://ann@db/shop here\n"),
        ] {
            assert_eq!(parameters.censor(message), shown);
        }
    }

    #[test]
    fn concealed_values_hold_no_secret_and_come_back_whole() {
        let parameters = JobParameters::from(vec![secret("token", "hush"), secret("pin", 4711)]);
        let mut values = ExecutionContext::default();
        let value = json!({ "hush": ["a hush b", 4711, 47110, "\u{FDD1}token\u{FDD1}", null] });
        values.put("at hush", value).unwrap();
        let concealed = parameters.conceal(&values);
        let stored = serde_json::to_string(&concealed).unwrap();
        assert!(!stored.contains("hush") && !stored.contains("4711,"), "{stored}");
        assert_eq!(parameters.reveal(&concealed), values);
    }

    #[test]
    fn the_password_in_a_url_is_a_secret_in_any_parameter() {
        for (url, shown) in [
            (
                "postgres://ann:hush@db/shop?sslmode=require",
                "postgres://ann@db/shop?sslmode=require",
            ),
            ("postgres://ann:h@u?sh@db:5432/shop", "postgres://ann@db:5432/shop"),
            ("postgres://db/shop?password=hush&user=ann", "postgres://db/shop?user=ann"),
            ("https://files:8443/a@b.csv", "https://files:8443/a@b.csv"),
        ] {
            let parameters = JobParameters::from(vec![Parameter::identifying("from", url)]);
            assert_eq!(parameters.get("from"), Some(&url.into()));
            assert_eq!(parameters.identifying().get("from"), Some(&shown.into()));
            assert_eq!(parameters.to_string(), format!("from={shown}"));
            assert_eq!(parameters.redact(&format!("at {url}.")), format!("at {shown}."));
            assert!(serde_json::to_string(&parameters).unwrap().contains(shown));
        }
    }

    #[test]
    fn a_record_shows_each_loss_apart_from_its_own_stars() {
        let (login, query) = ("postgres://ann:pw@db/shop", "postgres://db/?password=pw&user=ann");
        let parameters = JobParameters::from(vec![
            secret("pin", 42),
            Parameter::identifying("from", login),
            Parameter::identifying("to", query),
        ]);
        for (raw, shown) in [
            (login, "postgres://ann:***@db/shop"),
            (query, "postgres://db/?password=***&user=ann"),
            ("1,42,**", "1,***,**"),
            ("1,42,***", "1,***hidden***,***"),
        ] {
            assert_eq!(parameters.redact_record(raw), shown);
        }
    }

    #[test]
    fn a_secret_is_neither_serialized_nor_shown() {
        let parameters =
            JobParameters::from(vec![secret("token", "hu\"sh"), Parameter::identifying("shop", 7)]);
        assert_eq!(
            serde_json::to_string(&parameters).unwrap(),
            r#"[{"name":"shop","type":"integer","value":7,"role":"identifying"}]"#
        );
        assert_eq!(parameters.to_string(), "shop=7 token=***");
        assert_eq!(parameters.redact(r#""key hu\"s"… is too long"#), r#""key ***"… is too long"#);
        assert_eq!(parameters.redact(r#"hu"sh and "hu\"sh""#), r#"*** and "***""#);
    }
}
