//! The records of one load, and the files that hold them.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::choices::{Choice::*, Choices, DUPLICATES, SNAPSHOTS};

/// There are few keys, so that loads often meet.
pub(super) const KEYS: u32 = 14;
pub(super) const COLUMNS: [&str; 6] = ["id", "shop", "units", "price", "day", "name"];
const BAD_VALUE: &str = "lots";

pub(super) type Key = u32;
pub(super) type Column = &'static str;
/// Values as both databases print them. An empty one is NULL.
pub(super) type Row = BTreeMap<Column, String>;

pub(super) fn shop_of(key: Key) -> u32 {
    key % 2
}

/// Each column has few values, so that records are often unchanged in some or all columns.
pub(super) fn random_value(column: Column, key: Key, rng: &mut Rng) -> String {
    let variant = if rng.bool() { 0 } else { rng.u32(..4) };
    match column {
        "id" => key.to_string(),
        "shop" => shop_of(key).to_string(),
        "units" => (key * 10 + variant).to_string(),
        "price" => format!("{}.25", variant + 1),
        // A day above 12 settles the order of day and month.
        "day" => format!("2031-03-{}", 13 + variant),
        "name" if variant == 3 => String::new(),
        _ => format!("{column}{variant}"),
    }
}

#[derive(Debug, Clone)]
pub(super) struct Record {
    pub(super) key: Key,
    pub(super) values: Row,
}

impl Record {
    pub(super) fn is_bad(&self) -> bool {
        self.values["units"] == BAD_VALUE
    }
}

#[derive(Debug, Clone)]
pub(super) struct Delivery {
    /// The files' path, without part number and extension.
    pub(super) stem: String,
    pub(super) choices: Choices,
    pub(super) columns: Vec<Column>,
    pub(super) records: Vec<Record>,
}

impl Delivery {
    pub(super) fn draw(stem: String, choices: Choices, rng: &mut Rng) -> Self {
        let mut columns = COLUMNS.to_vec();
        columns.retain(|column| *column != "name" || !choices.has(MissingField));
        columns.extend(choices.has(NewField).then_some("note"));
        let mut keys: Vec<_> = (1..=KEYS).collect();
        keys.retain(|key| !choices.has(SnapshotOfOneShop) || shop_of(*key) == 1);
        rng.shuffle(&mut keys);
        let is_large = choices.has_any(&SNAPSHOTS) || choices.has(Killed);
        keys.truncate(if is_large { keys.len() - rng.usize(1..4) } else { rng.usize(3..9) });

        let mut delivery = Self { stem, choices, columns, records: Vec::new() };
        // The first key may get a bad value, the second a fraction, and the third a second record.
        for key in keys.iter().chain(delivery.choices.has_any(&DUPLICATES).then_some(&keys[2])) {
            delivery.push(*key, rng);
        }
        let Self { choices, records, .. } = &mut delivery;
        if choices.has(BadValues) {
            records[0].values.insert("units", BAD_VALUE.into());
        }
        if choices.has(Fractions) {
            records[1].values.insert("units", "2.5".into());
        }
        // A column without any value would give a new table no type to infer.
        records[1].values.entry("name").and_modify(|name| *name = "name0".into());
        match choices.has(Unsorted) {
            true => rng.shuffle(records),
            false => records.sort_by_key(|record| record.key),
        }
        delivery
    }

    pub(super) fn push(&mut self, key: Key, rng: &mut Rng) {
        let values = self.columns.iter().map(|column| (*column, random_value(column, key, rng)));
        self.records.push(Record { key, values: values.collect() });
    }

    /// The file for a replay of these records, with their bad values fixed.
    pub(super) fn fixed(&self, stem: String, rejected: &[usize]) -> Self {
        let mut records: Vec<_> = rejected.iter().map(|at| self.records[*at].clone()).collect();
        for record in records.iter_mut().filter(|record| record.is_bad()) {
            record.values.insert("units", "999".into());
        }
        let mut choices = self.choices.clone();
        choices.remove(&SNAPSHOTS);
        choices.remove(&[Together, Archive, Killed, Replace]);
        Self { stem, choices, columns: self.columns.clone(), records }
    }

    /// The chunk size, for the loads that are given one.
    pub(super) fn chunk_size(&self) -> usize {
        if self.choices.has(SmallChunks) { 2 } else { 1 }
    }

    /// What `load` is given.
    pub(super) fn pattern(&self) -> String {
        format!("{}{}.csv", self.stem, if self.choices.has(Together) { "-*" } else { "" })
    }

    /// The file and line of a record. Of two files, the first has two records.
    pub(super) fn place_of(&self, record: usize) -> (String, usize) {
        match (self.choices.has(Together), record) {
            (false, _) => (format!("{}.csv", self.stem), record + 2),
            (true, ..2) => (format!("{}-1.csv", self.stem), record + 2),
            (true, _) => (format!("{}-2.csv", self.stem), record),
        }
    }

    /// The text of each file, by its path.
    pub(super) fn files(&self) -> BTreeMap<String, String> {
        let field = |column: &Column| match *column {
            "units" if self.choices.has(RenamedField) => "qty".to_owned(),
            // A new column takes the name of its field.
            other if other != "note" && self.choices.has(CapitalHeader) => column.to_uppercase(),
            _ => (*column).to_owned(),
        };
        let header = self.join(self.columns.iter().map(field)) + "\n";
        let mut files = BTreeMap::from([(self.place_of(0).0, header.clone())]);
        for record in 0..self.records.len() {
            let text = files.entry(self.place_of(record).0).or_insert_with(|| header.clone());
            *text += &(self.line(record) + "\n");
        }
        files
    }

    /// Files with the day first also have decimal commas and semicolons.
    pub(super) fn line(&self, record: usize) -> String {
        self.join(self.columns.iter().map(|column| {
            let value = &self.records[record].values[column];
            match *column {
                "day" if self.choices.has(DayFirst) => format!("{}/03/2031", &value[8..]),
                "day" if self.choices.has(MonthFirst) => format!("03/{}/2031", &value[8..]),
                _ if self.choices.has(DayFirst) => value.replace('.', ","),
                _ => value.clone(),
            }
        }))
    }

    fn join(&self, cells: impl Iterator<Item = String>) -> String {
        cells.collect::<Vec<_>>().join(if self.choices.has(DayFirst) { ";" } else { "," })
    }
}
