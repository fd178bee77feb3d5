//! Rejects whose reasons differ only in their values.

/// Stands for a value in a pattern.
const VALUE: char = '…';
const LONGEST_PATTERN: usize = 300;

/// In a database's message, what is quoted after one of these is a name.
const BEFORE_A_NAME: [&str; 5] = ["constraint ", "relation ", "table ", "column ", "index "];

/// The rejects of a visit whose reasons differ only in their values. They are counted when stored.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RejectGroup {
    /// The group's number in the visit, from 1, or [`Self::OTHERS`].
    pub number: u32,
    /// The common reason, with `…` for each quoted text and each number.
    pub pattern: String,
    /// The full reason of the group's first reject.
    pub example: String,
    /// Whether any reject has had a reason other than `example`.
    pub varies: bool,
    /// The number of committed rejects.
    pub committed: u64,
    /// The number of rejects that took the step over its limit.
    pub blocking: u64,
}

impl RejectGroup {
    /// The maximum number of groups in a visit, besides [`Self::OTHERS`]. It is needed because a
    /// job's own reasons may all differ.
    pub const MOST: usize = 100;
    /// The number of the group that takes all further reasons once the maximum is reached.
    pub const OTHERS: u32 = 0;

    /// Counts a reject in the matching one of `groups`, or in a new one. Returns the group's
    /// number.
    pub fn count(groups: &mut Vec<Self>, reason: &str, blocking: bool) -> u32 {
        let pattern = pattern(reason);
        let is_named = |group: &&Self| group.number != Self::OTHERS;
        let known = groups.iter().position(|group| is_named(&group) && group.pattern == pattern);
        let at = known.unwrap_or_else(|| {
            let (number, pattern) = if groups.iter().filter(is_named).count() < Self::MOST {
                (groups.iter().map(|group| group.number).max().unwrap_or(0) + 1, pattern)
            } else {
                (Self::OTHERS, String::new())
            };
            groups.iter().position(|group| group.number == number).unwrap_or_else(|| {
                groups.push(Self { number, pattern, example: reason.into(), ..Self::default() });
                groups.len() - 1
            })
        });
        let group = &mut groups[at];
        group.varies |= group.example != reason;
        *if blocking { &mut group.blocking } else { &mut group.committed } += 1;
        group.number
    }

    /// The number of rejects in the group.
    pub fn len(&self) -> u64 {
        self.committed + self.blocking
    }

    /// Whether the group has no rejects.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What the group's reasons have in common, for people to read.
    pub fn title(&self) -> &str {
        match (self.varies, self.number) {
            (false, _) => &self.example,
            (true, Self::OTHERS) => "other reasons",
            (true, _) => &self.pattern,
        }
    }
}

fn pattern(reason: &str) -> String {
    let (mut pattern, mut rest) =
        (String::with_capacity(reason.len().min(LONGEST_PATTERN)), reason);
    while !rest.is_empty() && pattern.len() < LONGEST_PATTERN {
        let (piece, is_value) = next_piece(rest);
        rest = &rest[piece.len()..];
        let is_name = BEFORE_A_NAME.iter().any(|word| is_value && pattern.ends_with(word));
        if !is_value || is_name {
            pattern.push_str(piece);
        } else if !pattern.ends_with(VALUE) {
            pattern.push(VALUE);
        }
    }
    pattern
}

/// The quoted text, word, number or symbol that `text` starts with, and whether it is a value.
fn next_piece(text: &str) -> (&str, bool) {
    let until = |end: Option<usize>| &text[..end.unwrap_or(text.len())];
    let digits = text.strip_prefix('-').unwrap_or(text);
    if digits.starts_with(|letter: char| letter.is_ascii_digit()) {
        let end = digits.find(|letter: char| !letter.is_alphanumeric() && !".,:-".contains(letter));
        let number = until(end.map(|end| end + text.len() - digits.len()));
        return (number.trim_end_matches(|letter: char| !letter.is_alphanumeric()), true);
    }
    if let Some(inside) = text.strip_prefix('"') {
        let mut is_escaped = false;
        let closing = inside.find(|letter| {
            let closes = letter == '"' && !is_escaped;
            is_escaped = letter == '\\' && !is_escaped;
            closes
        });
        return (until(closing.map(|at| at + 2)), true);
    }
    let word = until(text.find(|letter: char| !letter.is_alphanumeric() && letter != '_'));
    // A type keeps its size, as in `decimal(12, 2)`.
    let size = text[word.len()..].strip_prefix('(').filter(|_| !word.is_empty());
    let size = size.map(|inside| {
        inside.trim_start_matches(|letter: char| letter.is_ascii_digit() || ", ".contains(letter))
    });
    let word = size
        .and_then(|rest| rest.strip_prefix(')'))
        .map_or(word, |rest| &text[..text.len() - rest.len()]);
    let symbol = until(text.char_indices().nth(1).map(|(at, _)| at));
    if word.is_empty() { (symbol, symbol.starts_with(VALUE)) } else { (word, false) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_give_way_and_names_stay() {
        for (reason, expected) in [
            (r#"column line_2: "a \" 7\\" is not a date"#, "column line_2: … is not a date"),
            (r#"column memo: "é long one"… is too long"#, "column memo: … is too long"),
            ("repeated key: line 12 has letter too", "repeated key: line … has letter too"),
            ("-3.5 on 2031-01-31, not 1,000.", "… on …, not …."),
            (r#"violates check constraint "t_1": x"#, r#"violates check constraint "t_1": x"#),
            (r#"never "closed"#, "never …"),
            ("column 2: a-b", "column 2: a-b"),
            ("1.005 is no decimal(12, 2) (3)", "… is no decimal(12, 2) (…)"),
            ("", ""),
        ] {
            assert_eq!(pattern(reason), expected);
        }
    }

    #[test]
    fn reasons_that_all_differ_make_a_bounded_number_of_groups() {
        let mut groups = Vec::new();
        for n in (0..150).chain([0]) {
            RejectGroup::count(&mut groups, &format!("no account A{n}"), false);
        }
        let told = |group: &RejectGroup| (group.title().to_owned(), group.len());
        assert_eq!(groups.len(), RejectGroup::MOST + 1);
        assert_eq!(told(&groups[0]), ("no account A0".into(), 2));
        assert_eq!(told(&groups[RejectGroup::MOST]), ("other reasons".into(), 50));
    }
}
