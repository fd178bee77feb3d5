//! The ways in which a load can differ from a plain one, and how they are drawn in pairs.

use std::collections::BTreeSet;

use fastrand::Rng;

/// An option of `load`, a trait of its file, or something that happens to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Choice {
    BadValues,
    DuplicateRejected,
    DuplicateFirst,
    DuplicateLast,
    ConflictKept,
    ConflictRejected,
    Newer,
    Snapshot,
    SnapshotOfOneShop,
    SnapshotOverLimit,
    Together,
    Archive,
    Unsorted,
    SourceOrder,
    SmallChunks,
    Partitions,
    Atomic,
    /// A snapshot is loaded with `--replace`.
    Replace,
    Killed,
    OtherTableName,
    CapitalHeader,
    MissingField,
    NewField,
    RenamedField,
    Fractions,
    DayFirst,
    MonthFirst,
}

use Choice::*;

#[rustfmt::skip]
const ALL: [Choice; 27] = [
    BadValues, DuplicateRejected, DuplicateFirst, DuplicateLast, ConflictKept, ConflictRejected,
    Newer, Snapshot, SnapshotOfOneShop, SnapshotOverLimit, Together, Archive, Unsorted, SourceOrder,
    SmallChunks, Partitions, Killed, OtherTableName, CapitalHeader, MissingField, NewField,
    RenamedField, Fractions, DayFirst, MonthFirst, Atomic, Replace,
];

pub(super) const DUPLICATES: [Choice; 3] = [DuplicateRejected, DuplicateFirst, DuplicateLast];
pub(super) const CONFLICTS: [Choice; 3] = [ConflictKept, ConflictRejected, Newer];
pub(super) const SNAPSHOTS: [Choice; 3] = [Snapshot, SnapshotOfOneShop, SnapshotOverLimit];

/// A load has at most one choice of each group.
const GROUPS: [&[Choice]; 9] = [
    &DUPLICATES,
    &CONFLICTS,
    &SNAPSHOTS,
    &[DayFirst, MonthFirst],
    // `--widen` would turn the column into text, so that the bad values fit.
    &[BadValues, Fractions],
    // The model follows an interrupted load only if it has committed a prefix of its records.
    &[Partitions, Killed],
    &[Partitions, Atomic, Replace],
    &[Replace, ConflictKept, Newer],
    // The limit of a replace is on how much the table shrinks.
    &[Replace, SnapshotOverLimit],
];

#[derive(Debug, Clone, Default)]
pub(super) struct Choices(BTreeSet<Choice>);

impl Choices {
    /// Consecutive turns go through all pairs. A few random choices are added to the pair.
    pub(super) fn draw(turn: u64, rng: &mut Rng) -> Self {
        let count = ALL.len() as u64;
        let (first, distance) = (turn % count, turn / count % count);
        let mut choices = Self::default();
        choices.add(ALL[first as usize]);
        choices.add(ALL[((first + distance) % count) as usize]);
        // Restarts, replays and deletes are where loads meet, so their causes come more often.
        for choice in
            [Killed, BadValues, Snapshot, MissingField, Atomic, ALL[rng.usize(..ALL.len())]]
        {
            if rng.u8(..6) == 0 {
                choices.add(choice);
            }
        }
        if choices.has(Replace) {
            choices.add(Snapshot);
        }
        choices
    }

    fn add(&mut self, choice: Choice) {
        if !GROUPS.iter().any(|group| group.contains(&choice) && self.has_any(group)) {
            self.0.insert(choice);
        }
    }

    pub(super) fn has(&self, choice: Choice) -> bool {
        self.0.contains(&choice)
    }

    pub(super) fn has_any(&self, choices: &[Choice]) -> bool {
        choices.iter().any(|choice| self.has(*choice))
    }

    pub(super) fn remove(&mut self, choices: &[Choice]) {
        self.0.retain(|choice| !choices.contains(choice));
    }

    pub(super) fn set(&mut self, choice: Choice, is_chosen: bool) {
        self.remove(&[choice]);
        self.0.extend(is_chosen.then_some(choice));
    }

    pub(super) fn replace(&mut self, old: Choice, new: Choice) {
        if self.0.remove(&old) {
            self.0.insert(new);
        }
    }

    /// The flags that do not depend on earlier loads.
    pub(super) fn flags(&self) -> String {
        let flag = |choice: &Choice| match choice {
            DuplicateFirst => " --on-duplicate first",
            DuplicateLast => " --on-duplicate last",
            ConflictKept => " --on-conflict keep",
            ConflictRejected => " --on-conflict reject",
            Newer => " --newer day",
            Snapshot if self.has(Replace) => " --replace",
            SnapshotOfOneShop if self.has(Replace) => " --replace --scope shop=1",
            Snapshot | SnapshotOverLimit => " --delete-missing",
            SnapshotOfOneShop => " --delete-missing --scope shop=1",
            Together => " --together",
            Archive => " --archive done",
            SourceOrder => " --order source",
            Partitions => " --partitions 2",
            Atomic => " --atomic",
            _ => "",
        };
        self.0.iter().map(flag).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_that_can_go_together_is_drawn_within_one_round() {
        let rng = &mut Rng::with_seed(0);
        let round: Vec<_> = (0..ALL.len().pow(2) as u64).map(|it| Choices::draw(it, rng)).collect();
        for (a, b) in ALL.into_iter().flat_map(|a| ALL.map(|b| (a, b))) {
            let clash = a != b && GROUPS.iter().any(|it| it.contains(&a) && it.contains(&b));
            assert_eq!(round.iter().any(|it| it.has(a) && it.has(b)), !clash, "{a:?} and {b:?}");
        }
    }
}
