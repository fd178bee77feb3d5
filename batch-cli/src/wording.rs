//! The libraries' remedies, as this program's flags and commands.

use batch_core::{Remedy, Setting};

/// How the operator calls this program.
#[derive(Clone)]
pub(crate) struct Adviser {
    pub(crate) program: String,
    /// The flags that every command needs, each after a space.
    pub(crate) flags: String,
}

impl Adviser {
    /// Words the remedies in `text`, and makes each `` `batchctl …` `` a command that works as it stands.
    pub(crate) fn advice(&self, text: &str) -> String {
        let text = reword(text);
        let pieces =
            text.split('`').enumerate().map(|(at, piece)| match piece.strip_prefix("batchctl ") {
                Some(rest) if at > 0 => format!("{} {rest}{}", self.program, self.flags),
                _ => piece.to_owned(),
            });
        pieces.collect::<Vec<_>>().join("`")
    }
}

/// Words each remedy in `text`. "COMMAND with OPTION" becomes one command that has the flag.
pub(crate) fn reword(text: &str) -> String {
    let mut text = text.to_owned();
    for pair in Remedy::named_in(&text).windows(2) {
        if let [first, option @ Remedy::Set(setting, value)] = pair
            && let Some(worded) = command(first, &format!(" {}", flag(*setting, value.as_deref())))
        {
            text = text.replace(&format!("{first} with {option}"), &worded);
        }
    }
    Remedy::reword(&text, |remedy| match &remedy {
        Remedy::Set(setting, value) => flag(*setting, value.as_deref()),
        other => command(other, "").unwrap_or_else(|| other.to_string()),
    })
}

fn flag(setting: Setting, value: Option<&str>) -> String {
    let flag = format!("--{}", setting.name().replace('_', "-"));
    let Some(value) = value else { return flag };
    let is_plain = value.chars().all(|letter| letter.is_alphanumeric() || "_=".contains(letter));
    let quoted = format!("'{}'", value.replace('\'', r"'\''"));
    match setting {
        // With `=`, a field's name may begin with a dash.
        Setting::Rename if !is_plain => format!("{flag}={quoted}"),
        Setting::Step => format!("{flag} {}", shlex::try_quote(value).unwrap_or_default()),
        Setting::RecordPath if value.starts_with('[') => format!("{flag} {quoted}"),
        _ => format!("{flag} {value}"),
    }
}

fn command(remedy: &Remedy, flags: &str) -> Option<String> {
    let words = match remedy {
        Remedy::Restart(id) => format!("restart {id}{flags}"),
        Remedy::Abandon(id) => format!("abandon {id}{flags} --reason WHY"),
        Remedy::Stop(id) => format!("stop {id}{flags}"),
        Remedy::Recover(id) => format!("recover {id}{flags}"),
        Remedy::Show(id) => format!("show {id}{flags}"),
        Remedy::ListRejects(id) => format!("rejects {id}{flags}"),
        Remedy::ExportRejects(id) => format!("rejects {id}{flags} --to FILE"),
        Remedy::Replay(id) => format!("replay {id} FILE{flags}"),
        Remedy::Undo(id) => format!("undo {id}{flags} --reason WHY"),
        Remedy::ListInstances => format!("list{flags}"),
        Remedy::Load => format!("load FILE --table TABLE{flags}"),
        _ => return None,
    };
    Some(format!("`batchctl {words}`"))
}

#[cfg(test)]
mod tests {
    use batch_core::InstanceId;

    use super::*;

    #[test]
    fn remedies_become_flags_and_commands() {
        let adviser = Adviser { program: "nightly".into(), flags: " --db h.db".into() };
        let (restart, limit) = (Remedy::Restart(InstanceId(7)), Setting::MaxRejects.to("N"));
        let rename = Setting::Rename.to("it's=a");
        assert_eq!(
            adviser.advice(&format!("{restart} with {limit}, {restart} or {rename}")),
            r"`nightly restart 7 --max-rejects N --db h.db`, `nightly restart 7 --db h.db` or --rename='it'\''s=a'"
        );
    }
}
