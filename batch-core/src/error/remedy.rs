//! What an operator can do about an error or a note.
//!
//! Hints, notes and the reasons of rejects are stored as text. A remedy is therefore written into its
//! sentence in a fixed form, such as ``option `header_line = 3` `` or ``command `restart 7` ``, and
//! [`Remedy::reword`] finds it there again. A command line turns it into a flag that way.

use std::fmt;

use derive_more::Display;
use serde::{Deserialize, Serialize, de::IntoDeserializer};

use crate::InstanceId;

/// An option to give, or a command to run.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
#[non_exhaustive]
pub enum Remedy {
    /// Give an option, with this value if there is one.
    #[display("{OPTION}{}`", assignment(*_0, _1.as_deref()))]
    Set(Setting, Option<String>),
    /// Restart the instance.
    #[display("{COMMAND}restart {_0}`")]
    Restart(InstanceId),
    /// Abandon the instance.
    #[display("{COMMAND}abandon {_0}`")]
    Abandon(InstanceId),
    /// Stop the instance.
    #[display("{COMMAND}stop {_0}`")]
    Stop(InstanceId),
    /// Close the instance's lost execution.
    #[display("{COMMAND}recover {_0}`")]
    Recover(InstanceId),
    /// Look at the instance.
    #[display("{COMMAND}show {_0}`")]
    Show(InstanceId),
    /// List the instance's rejects.
    #[display("{COMMAND}rejects {_0}`")]
    ListRejects(InstanceId),
    /// Write the instance's rejects to a file.
    #[display("{COMMAND}export rejects {_0}`")]
    ExportRejects(InstanceId),
    /// Run the instance's rejects again.
    #[display("{COMMAND}replay {_0}`")]
    Replay(InstanceId),
    /// Take back what the instance wrote.
    #[display("{COMMAND}undo {_0}`")]
    Undo(InstanceId),
    /// List the instances.
    #[display("{COMMAND}list`")]
    ListInstances,
    /// Load a file into a table.
    #[display("{COMMAND}load`")]
    Load,
}

/// An option of a launch, a source or a target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[display("{OPTION}{}`", self.name())]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the manual describes each option under this name")]
#[non_exhaustive]
#[rustfmt::skip]
pub enum Setting {
    // Launching.
    Again, Correct, Db, Each, ExpectSha256, FullRefresh, Join, Json, MaxRejects, Next, OnChanged,
    Orphans, RetryFor, SkipChanged, Step, Together, WorkDir,
    // Reading.
    DateFormat, DecimalMark, Delimiter, Encoding, Fields, FooterLines, Format, HeaderLine, Layout,
    Member, NoHeader, Null, Quotes, RecordPath, Sheet, ThousandsMark, Timezone, Types,
    // Writing.
    AddColumns, AllowUnlogged, Append, Atomic, DeleteMissing, IgnoreExtra, Key, MaxDeletes, Rename,
    Replace, Widen,
}

const OPTION: &str = "option `";
const COMMAND: &str = "command `";

impl Setting {
    /// The remedy of giving this option with a value.
    pub fn to(self, value: impl fmt::Display) -> Remedy {
        Remedy::Set(self, Some(value.to_string()))
    }

    /// The option's name, such as `header_line`.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

impl Remedy {
    /// Replaces each remedy that `text` names with the words that `word` has for it.
    pub fn reword(text: &str, mut word: impl FnMut(Self) -> String) -> String {
        let (mut reworded, mut copied) = (String::new(), 0);
        for (quote, _) in text.match_indices('`') {
            let before = &text[copied.min(quote + 1)..=quote];
            let Some(kind) = [OPTION, COMMAND].into_iter().find(|prefix| before.ends_with(prefix))
            else {
                continue;
            };
            let Some((inside, _)) = text[quote + 1..].split_once('`') else { break };
            let parse = if kind == OPTION { Self::parse_option } else { Self::parse_command };
            if let Some(remedy) = parse(inside) {
                reworded += &before[..before.len() - kind.len()];
                reworded += &word(remedy);
                copied = quote + inside.len() + 2;
            }
        }
        reworded + &text[copied..]
    }

    /// The remedies that `text` names, in its order.
    pub fn named_in(text: &str) -> Vec<Self> {
        let mut remedies = Vec::new();
        Self::reword(text, |remedy| {
            remedies.push(remedy);
            String::new()
        });
        remedies
    }

    fn parse_option(text: &str) -> Option<Self> {
        let (name, value) =
            text.split_once(" = ").map_or((text, None), |(name, value)| (name, Some(value)));
        let setting: Result<_, serde::de::value::Error> =
            Setting::deserialize(name.into_deserializer());
        let unquoted = |value: &str| serde_json::from_str(value).unwrap_or_else(|_| value.into());
        Some(Self::Set(setting.ok()?, value.map(unquoted)))
    }

    fn parse_command(text: &str) -> Option<Self> {
        let id = text.rsplit(' ').next()?.parse().map_or(InstanceId(0), InstanceId);
        let on_instance = [
            Self::Restart,
            Self::Abandon,
            Self::Stop,
            Self::Recover,
            Self::Show,
            Self::ListRejects,
            Self::ExportRejects,
            Self::Replay,
            Self::Undo,
        ];
        let mut all =
            on_instance.into_iter().map(|make| make(id)).chain([Self::ListInstances, Self::Load]);
        all.find(|remedy| remedy.to_string() == format!("{COMMAND}{text}`"))
    }
}

/// An option's name, and its value in a form that cannot end the remedy early.
fn assignment(setting: Setting, value: Option<&str>) -> String {
    match value {
        None => setting.name(),
        Some(value) if value.contains(['`', '"']) => {
            let quoted = serde_json::json!(value).to_string().replace('`', r"\u0060");
            format!("{} = {quoted}", setting.name())
        }
        Some(value) => format!("{} = {value}", setting.name()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remedies_are_found_again_among_other_quotes() {
        let remedies = [
            Remedy::Set(Setting::NoHeader, None),
            Setting::HeaderLine.to(3),
            Setting::Rename.to("a `b` = \"c\"=d"),
            Remedy::ExportRejects(InstanceId(7)),
            Remedy::ListInstances,
        ];
        let named: Vec<_> = remedies.iter().map(Remedy::to_string).collect();
        let text = format!("option `é and `key`: {}.", named.join(", "));
        assert_eq!(Remedy::named_in(&text), remedies);
        assert_eq!(Remedy::reword(&text, |_| "x".into()), "option `é and `key`: x, x, x, x, x.");
    }
}
