//! The `load` command for a delivery.

use fastrand::Rng;

use super::{
    check,
    choices::{Choice::*, SNAPSHOTS},
    delivery::{Delivery, KEYS},
    model::Table,
    profile::Flag,
    site::Site,
};
use crate::{Result, rig::Engine};

/// The exit codes of a load whose file does not fit the table.
const REFUSED: [i32; 3] = [1, 2, 7];

pub(super) struct LoadCommand {
    start: String,
    /// The flags without which the load may be refused.
    flags: Vec<Flag>,
}

impl LoadCommand {
    /// Writes the delivery's files, and returns the command that loads them into the table.
    pub(super) fn prepare(table: &Table, delivery: &Delivery, site: &mut Site<'_>) -> Result<Self> {
        site.deliver(delivery)?;
        let choices = &delivery.choices;
        let name = match (choices.has(OtherTableName), site.data.engine()) {
            (false, _) => table.name.to_owned(),
            (true, Engine::Sqlite) => table.name.to_uppercase(),
            (true, Engine::Postgres) => format!("public.{}", table.name),
        };
        let key = if table.is_keyed { "--key id" } else { "--append" };
        let mut start = format!("load {} --table {name} {key}", delivery.pattern());
        start += &choices.flags();
        if site.is_history_apart() {
            start += &format!(" --target {}", site.data.location());
        }
        if choices.has_any(&[Killed, SmallChunks]) {
            start += &format!(" --chunk-size {}", delivery.chunk_size());
        }
        if choices.has_any(&SNAPSHOTS) {
            let limit = if choices.has(SnapshotOverLimit) { 0 } else { KEYS };
            start += &format!(" --max-deletes {limit}");
        }
        let mut flags = table.profile.flags(delivery, &table.columns);
        if choices.has_any(&[BadValues, DuplicateRejected, ConflictRejected]) {
            let is_required = choices.has_any(&[BadValues, DuplicateRejected]);
            flags.push(Flag { words: "--max-rejects 100".into(), is_required });
        }
        Ok(Self { start, flags })
    }

    pub(super) fn text(&self) -> String {
        self.without(None)
    }

    /// Checks that the load is refused and writes nothing if a flag that it requires is left out.
    pub(super) fn check_refusal(
        &self,
        table: &Table,
        site: &mut Site<'_>,
        rng: &mut Rng,
    ) -> Result<()> {
        let has = |words| self.flags.iter().any(|flag| flag.words.starts_with(words));
        // Another flag can let the file in by a different way: as rejects, or with a new column.
        let has_other_way = |words: &str| match words {
            "--widen" => has("--max-rejects"),
            "--rename qty=units" => has("--add-columns"),
            _ => false,
        };
        let required = self.flags.iter().filter(|it| it.is_required && !has_other_way(&it.words));
        let Some(flag) = rng.choice(required.collect::<Vec<_>>()) else { return Ok(()) };
        site.count("file that lacks a flag");
        site.expect(&self.without(Some(&flag.words)), &REFUSED)?;
        check::rows(table, site)
    }

    fn without(&self, left_out: Option<&str>) -> String {
        let given = self.flags.iter().filter(|flag| Some(flag.words.as_str()) != left_out);
        given.fold(self.start.clone(), |command, flag| command + " " + &flag.words)
    }
}
