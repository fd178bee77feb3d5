//! The operations on a table that is loaded from files.

use fastrand::Rng;

use super::{
    check,
    choices::{CONFLICTS, Choice::*, Choices, DUPLICATES, SNAPSHOTS},
    command::LoadCommand,
    delivery::{COLUMNS, Delivery, KEYS, Row, random_value, shop_of},
    launch,
    model::{Kind, Status, Table},
    site::Site,
    undo,
};
use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Month {
    /// Instances overlap, the application writes between them, and ledgers are purged.
    Mixed,
    /// None of that happens after the first load, so the month can be undone as a whole.
    Reversible,
}

pub(super) struct Feed {
    pub(super) table: Table,
    month: Month,
    /// Whether the user created the table. `--widen` then leaves its columns alone.
    is_declared: bool,
}

impl Feed {
    /// Creates the table, or lets the first load create it.
    pub(super) fn begin(
        name: &'static str,
        is_keyed: bool,
        month: Month,
        site: &mut Site<'_>,
        rng: &mut Rng,
    ) -> Result<Self> {
        let table = Table::new(name, is_keyed, COLUMNS.to_vec());
        let mut feed = Self { table, month, is_declared: rng.u8(..3) == 0 };
        if feed.is_declared {
            let key = if is_keyed { " PRIMARY KEY" } else { "" };
            site.execute(&format!(
                "CREATE TABLE {name} (id integer{key}, shop integer, units integer, \
                 price numeric(8, 2), day date, name text)"
            ))?;
            if is_keyed && month == Month::Reversible {
                (0..6).try_for_each(|_| feed.write_as_application(site, rng))?;
            }
        }
        let delivery = Delivery::draw(format!("in/{name}0"), Choices::default(), rng);
        feed.load(delivery, "", site, rng)?;
        Ok(feed)
    }

    /// Plays one operation. `turn` picks the pair of choices for a new file.
    pub(super) fn play_day(
        &mut self,
        day: u64,
        turn: u64,
        site: &mut Site<'_>,
        rng: &mut Rng,
    ) -> Result<()> {
        if self.month == Month::Reversible {
            self.finish(site, rng)?;
        } else if rng.u8(..4) == 0 {
            self.write_as_application(site, rng)?;
        }
        let (table, choices) = (&self.table, self.possible(Choices::draw(turn, rng)));
        let stem = format!("in/{}{day}", table.name);
        let is_busy =
            |place| table.unfinished().iter().any(|at| table.instances[*at].place == place);
        let files = table
            .find(|at, it| !matches!(it.kind, Kind::Replay | Kind::Undo(_)) && table.is_latest(at));
        let was_undone = |at| table.instances.iter().any(|it| it.kind == Kind::Undo(at));
        let complete = table
            .find(|at, it| files.contains(&at) && it.status == Status::Complete && it.read() > 0);
        let correctable = table.find(|at, it| {
            let is_free = it.status == Status::Unfinished || !is_busy(it.place);
            table.is_keyed && files.contains(&at) && is_free && !was_undone(at)
        });
        let replayable = table.find(|at, it| {
            let is_last = table.instances[at + 1..].iter().all(|next| next.place != it.place);
            let is_closed = it.status != Status::Unfinished && !it.is_purged;
            it.kind != Kind::Replay
                && is_last
                && is_closed
                && !was_undone(at)
                && !it.rejects().is_empty()
        });
        // Recent instances are picked more often, so that chains of corrections form.
        let roll = rng.u8(..24);
        let mut pick = |from: &[usize]| {
            (!from.is_empty()).then(|| from[rng.usize(..from.len()).max(rng.usize(..from.len()))])
        };
        if roll >= 20
            && let Some(at) = pick(&undo::candidates(table))
        {
            return undo::one(&mut self.table, at, site, rng);
        }
        match (roll, pick(&table.unfinished()), pick(&complete), pick(&correctable)) {
            (0..4, Some(at), ..) => self.restart(at, site, rng),
            (4..9, _, _, Some(at)) => self.correct(at, choices, site, rng),
            (9, _, Some(at), _) => self.resend(at, site, rng),
            (10, _, Some(at), _) => self.resend_as(at, stem, site, rng),
            (11, _, Some(at), _) => self.grow(at, site, rng),
            (12..15, ..) if !replayable.is_empty() => {
                self.replay(replayable[rng.usize(..replayable.len())], site, rng)
            }
            (15, ..) if !table.is_keyed => self.load_empty_file(stem, site, rng),
            _ => {
                site.count("new file");
                self.load(Delivery::draw(stem, choices, rng), "", site, rng)
            }
        }
    }

    /// Restarts all that is unfinished.
    pub(super) fn finish(&mut self, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
        while let Some(at) = rng.choice(self.table.unfinished()) {
            self.restart(at, site, rng)?;
        }
        Ok(())
    }

    /// Leaves out the choices that do not apply to the table as it is now.
    fn possible(&self, mut choices: Choices) -> Choices {
        if !self.table.is_keyed {
            choices.remove(
                &[&DUPLICATES[..], &CONFLICTS, &SNAPSHOTS, &[SourceOrder, Replace]].concat(),
            );
        }
        // A restart is refused if a column's type has changed since its pin.
        let can_widen = !self.is_declared && self.table.unfinished().is_empty();
        if !self.table.profile.is_widened && (!can_widen || choices.has(Killed)) {
            choices.remove(&[Fractions]);
        }
        choices
    }

    fn load(
        &mut self,
        delivery: Delivery,
        extra: &str,
        site: &mut Site<'_>,
        rng: &mut Rng,
    ) -> Result<()> {
        let is_new = self.table.instances.iter().all(|it| it.delivery.stem != delivery.stem);
        let command = LoadCommand::prepare(&self.table, &delivery, site)?;
        if is_new && extra.is_empty() {
            command.check_refusal(&self.table, site, rng)?;
        }
        let at = self.table.add(Kind::Load, None, delivery, command.text());
        self.begin_instance(at, extra, site, rng)
    }

    fn begin_instance(
        &mut self,
        at: usize,
        extra: &str,
        site: &mut Site<'_>,
        rng: &mut Rng,
    ) -> Result<()> {
        let instance = &self.table.instances[at];
        let command = format!("{} {extra}", instance.command);
        if !instance.delivery.choices.has(Killed) || self.table.lacks_a_ledger(at) {
            return launch::run(&mut self.table, at, &command, site);
        }
        let chunks = instance.delivery.records.len().div_ceil(instance.delivery.chunk_size());
        let commits = rng.f32() * (chunks + 2) as f32;
        launch::kill(&mut self.table, at, &command, commits, site)?;
        let instance = &self.table.instances[at];
        // Only a completed snapshot has delivered the absence of keys, so that must not stay in doubt.
        let is_in_doubt =
            instance.may_have_completed && instance.delivery.choices.has_any(&SNAPSHOTS);
        match instance.status {
            Status::Unfinished if is_in_doubt => {
                let restart = format!("restart {}", instance.id);
                launch::run(&mut self.table, at, &restart, site)
            }
            Status::Unfinished if rng.u8(..4) == 0 => self.restart(at, site, rng),
            _ => Ok(()),
        }
    }

    fn restart(&mut self, at: usize, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
        if rng.u8(..10) == 0 {
            return launch::abandon(&mut self.table, at, site);
        }
        let is_last = at + 1 == self.table.instances.len();
        site.count(if is_last { "restart" } else { "restart after other loads" });
        let instance = &mut self.table.instances[at];
        let choices = &mut instance.delivery.choices;
        let command = if choices.has(SnapshotOverLimit) {
            choices.replace(SnapshotOverLimit, Snapshot);
            let limit = format!("--max-deletes {KEYS}");
            instance.command = instance.command.replace("--max-deletes 0", &limit);
            instance.command.clone()
        } else if instance.kind == Kind::Load && rng.bool() {
            instance.command.clone()
        } else {
            format!("restart {}", instance.id)
        };
        launch::run(&mut self.table, at, &command, site)
    }

    fn correct(
        &mut self,
        of: usize,
        mut choices: Choices,
        site: &mut Site<'_>,
        rng: &mut Rng,
    ) -> Result<()> {
        site.count("correction");
        let old = &self.table.instances[of].delivery;
        choices.set(Together, old.choices.has(Together));
        choices.replace(SnapshotOverLimit, Snapshot);
        let delivery = Delivery::draw(old.stem.clone(), choices, rng);
        let command = LoadCommand::prepare(&self.table, &delivery, site)?.text();
        let (reverses, is_snapshot) = (rng.u8(..4) != 0, delivery.choices.has_any(&SNAPSHOTS));
        let at = self.table.add(Kind::Correction { reverses }, Some(of), delivery, command);
        let orphans = match (reverses, is_snapshot) {
            (true, _) => "--orphans delete",
            (false, false) => "--orphans keep",
            (false, true) => "",
        };
        self.begin_instance(at, &format!("--correct fix{at} {orphans}"), site, rng)?;
        // If the correction was refused, a restart needs the old file back.
        let old = &self.table.instances[of];
        let is_waiting = old.status == Status::Unfinished && self.table.is_latest(of);
        if is_waiting { site.deliver(&old.delivery) } else { Ok(()) }
    }

    fn replay(&mut self, of: usize, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
        site.count("replay");
        let old = &self.table.instances[of];
        let delivery = old.delivery.fixed(format!("in/fixed{}", old.id), &old.rejects());
        site.deliver(&delivery)?;
        let command = format!("replay {} {} --max-rejects 100", old.id, delivery.pattern());
        let at = self.table.add(Kind::Replay, Some(of), delivery, command);
        self.begin_instance(at, "", site, rng)
    }

    /// The same file comes again at its own path.
    fn resend(&mut self, of: usize, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
        site.count("same file again");
        let old = self.table.instances[of].clone();
        if self.table.is_undone(of) {
            return self.load(old.delivery, "", site, rng);
        }
        site.deliver(&old.delivery)?;
        site.expect(&old.command, &[4])?;
        check::rows(&self.table, site)?;
        if rng.u8(..3) == 0 { self.load(old.delivery, "--again", site, rng) } else { Ok(()) }
    }

    /// The same content comes under another name. Only a table with a key takes it.
    fn resend_as(
        &mut self,
        of: usize,
        stem: String,
        site: &mut Site<'_>,
        rng: &mut Rng,
    ) -> Result<()> {
        site.count("same file under another name");
        let delivery = Delivery { stem, ..self.table.instances[of].delivery.clone() };
        if self.table.is_keyed {
            return self.load(delivery, "", site, rng);
        }
        let command = LoadCommand::prepare(&self.table, &delivery, site)?.text();
        site.expect(&command, &[4])?;
        check::rows(&self.table, site)?;
        if rng.bool() { self.load(delivery, "--again", site, rng) } else { Ok(()) }
    }

    /// A file without records is never a repeat of another.
    fn load_empty_file(&mut self, stem: String, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
        site.count("file without records");
        let (choices, columns) = (Choices::default(), COLUMNS.to_vec());
        self.load(Delivery { stem, choices, columns, records: Vec::new() }, "", site, rng)
    }

    /// A file gains a record. Without a key that needs a flag, unless the old file was archived.
    fn grow(&mut self, of: usize, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
        let mut delivery = self.table.instances[of].delivery.clone();
        let unused = (1..=KEYS).filter(|key| delivery.records.iter().all(|it| it.key != *key));
        // A replace rejects a record outside its scope, which the model does not state.
        let is_scoped = delivery.choices.has(Replace) && delivery.choices.has(SnapshotOfOneShop);
        let unused = unused.filter(|key| !is_scoped || shop_of(*key) == 1);
        let Some(key) = rng.choice(unused.collect::<Vec<_>>()) else { return Ok(()) };
        site.count("grown file");
        delivery.push(key, rng);
        if !self.table.is_keyed && delivery.choices.has(Together) {
            // Both files change, because one that stayed the same must not be appended twice.
            delivery.records.rotate_right(1);
        }
        if self.table.is_keyed || delivery.choices.has(Archive) {
            return self.load(delivery, "", site, rng);
        }
        let command = LoadCommand::prepare(&self.table, &delivery, site)?.text();
        site.expect(&command, &[6])?;
        check::rows(&self.table, site)?;
        self.load(delivery, "--on-changed new", site, rng)
    }

    /// Inserts, updates or deletes a row with plain SQL.
    fn write_as_application(&mut self, site: &mut Site<'_>, rng: &mut Rng) -> Result<()> {
        site.count("write by the application");
        let (Table { name, rows, is_keyed, .. }, key) = (&mut self.table, rng.u32(1..=KEYS));
        let number = if *is_keyed { key } else { rows.keys().last().map_or(0, |last| last + 1) };
        let statement = match rows.get_mut(&number) {
            None => {
                let columns = &COLUMNS[..5];
                let row: Row = columns.iter().map(|it| (*it, random_value(it, key, rng))).collect();
                let values: Vec<_> = columns.iter().map(|it| format!("'{}'", row[it])).collect();
                rows.insert(number, row);
                format!(
                    "INSERT INTO {name} ({}) VALUES ({})",
                    columns.join(", "),
                    values.join(", ")
                )
            }
            Some(_) if rng.u8(..3) == 0 => {
                rows.remove(&key);
                format!("DELETE FROM {name} WHERE id = {key}")
            }
            Some(row) => {
                let (column, value) = if rng.bool() { ("units", "7") } else { ("name", "edited") };
                row.insert(column, value.into());
                format!("UPDATE {name} SET {column} = '{value}' WHERE id = {key}")
            }
        };
        site.execute(&statement)
    }
}
