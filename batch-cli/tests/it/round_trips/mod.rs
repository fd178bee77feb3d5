//! Random tables are exported in each format, and must load back with the same values.
//!
//! `BATCH_TEST_SEEDS=200` tries more tables than the few of an ordinary run.

mod values;

use fastrand::Rng;
use values::Kind;

use crate::support::{Desk, on_postgres, on_sqlite};

const FORMATS: [&str; 7] = ["csv", "fixed", "jsonl", "json", "xml", "xlsx", "parquet"];
/// The length of each field in fixed width. No value is as long.
const WIDTH: usize = 400;

const UNUSUAL_SETTINGS: [&str; 6] = [
    "DateStyle = 'SQL, DMY'",
    "IntervalStyle = sql_standard",
    "extra_float_digits = -3",
    "TimeZone = 'Asia/Kathmandu'",
    "bytea_output = escape",
    "standard_conforming_strings = off",
];

type Row = Vec<Option<String>>;

struct Table {
    kinds: Vec<&'static Kind>,
    rows: Vec<Row>,
    /// Whether a numbered primary key comes before the other columns.
    has_key: bool,
}

impl Table {
    /// A column of each type, with each of its edge values. The text that some formats cannot hold
    /// has rows of its own, so that it takes no other value with it.
    fn of_all(kinds: &'static [Kind]) -> Self {
        let row = |at: usize, is_text: bool| -> Row {
            let value = |(column, kind): (usize, &Kind)| {
                kind.edges.get(at).filter(|_| is_text == (column == 0)).map(|it| (*it).to_owned())
            };
            kinds.iter().enumerate().map(value).collect()
        };
        let rows = (0..kinds[0].edges.len()).map(|at| row(at, true));
        let rows = rows.chain((0..12).map(|at| row(at, false))).collect();
        Self { kinds: kinds.iter().collect(), rows, has_key: true }
    }

    fn random(kinds: &'static [Kind], rng: &mut Rng) -> Self {
        // Text is the hardest, so it comes most often.
        let kind =
            |rng: &mut Rng| &kinds[if rng.u8(..3) == 0 { 0 } else { rng.usize(..kinds.len()) }];
        let kinds: Vec<_> = (0..rng.usize(1..6)).map(|_| kind(rng)).collect();
        let null_shares: Vec<_> =
            kinds.iter().map(|_| [0.0, 0.2, 0.2, 0.5, 1.0][rng.usize(..5)]).collect();
        let row = |rng: &mut Rng| -> Row {
            let is_all_null = rng.u8(..8) == 0;
            let value = |(kind, share): (&&Kind, &f64)| {
                (!is_all_null && rng.f64() >= *share).then(|| kind.value(rng))
            };
            kinds.iter().zip(&null_shares).map(value).collect()
        };
        let rows = (0..rng.usize(..12)).map(|_| row(rng)).collect();
        Self { kinds, rows, has_key: rng.u8(..3) == 0 }
    }

    fn names(&self) -> Vec<String> {
        let others = (0..self.kinds.len()).map(|at| format!("field_{at}"));
        self.has_key.then(|| "id".to_owned()).into_iter().chain(others).collect()
    }

    /// Creates it with the rows that `keeps` chooses. Each column has a default, so that a NULL
    /// which is not loaded shows.
    fn create(&self, desk: &Desk<'_>, name: &str, keeps: impl Fn(&Row) -> bool) {
        let literal = |kind: &Kind, value: &str| kind.literal(value, desk.is_postgres());
        let column = |(at, kind): (usize, &&Kind)| {
            format!("field_{at} {} DEFAULT {}", kind.declared, literal(kind, kind.edges[0]))
        };
        let columns: Vec<_> = self.kinds.iter().enumerate().map(column).collect();
        let key = if self.has_key { "id bigint PRIMARY KEY, " } else { "" };
        let mut sql = format!("CREATE TABLE {name} ({key}{});", columns.join(", "));
        for (id, row) in self.rows.iter().enumerate().filter(|(_, row)| keeps(row)) {
            let values = self.kinds.iter().zip(row).map(|(kind, value)| {
                value.as_ref().map_or("NULL".to_owned(), |value| literal(kind, value))
            });
            let id = self.has_key.then(|| id.to_string());
            let values: Vec<_> = id.into_iter().chain(values).collect();
            sql += &format!("INSERT INTO {name} VALUES ({});", values.join(", "));
        }
        desk.db.execute(&sql);
    }

    /// The rows of a table of this shape, sorted. Each value is shown, and also given exactly.
    fn stored(&self, desk: &Desk<'_>, name: &str) -> Vec<Row> {
        let column = |(at, kind): (usize, &&Kind)| match kind.declared {
            _ if !desk.is_postgres() => format!("quote(field_{at}) AS shown_{at}"),
            // 1.50 is the same number as 1.5.
            "numeric" => format!("trim_scale(field_{at}) AS shown_{at}"),
            _ => format!("field_{at}, md5(record_send(ROW(field_{at}))) AS exact_{at}"),
        };
        let id = self.has_key.then(|| "id".to_owned());
        let columns: Vec<_> =
            id.into_iter().chain(self.kinds.iter().enumerate().map(column)).collect();
        let mut rows = desk.db.rows(&format!("SELECT {} FROM {name}", columns.join(", ")));
        rows.sort();
        rows
    }

    /// Whether the format can hold this row, by what the manual says.
    fn can_hold(&self, format: &str, row: &Row) -> bool {
        // Only the first kind has such texts.
        let texts = self
            .kinds
            .iter()
            .zip(row)
            .filter(|(kind, _)| kind.declared.eq_ignore_ascii_case("text"));
        let mut texts = texts.filter_map(|(_, value)| value.as_deref());
        let is_forbidden_in_xml =
            |letter| (letter < ' ' && !"\t\r\n".contains(letter)) || letter == '\u{ffff}';
        match format {
            "xml" => !texts.any(|text| text.contains(is_forbidden_in_xml)),
            "fixed" => {
                let is_blank = row.iter().flatten().all(|value| value == "\u{1a}") && !self.has_key;
                !is_blank
                    && texts.all(|text| {
                        !text.is_empty()
                            && text.trim_matches(' ') == text
                            && !text.contains(['\r', '\n'])
                    })
            }
            _ => true,
        }
    }

    /// Says what went wrong on the way through a file of this format, if anything did.
    fn round_trip(&self, desk: &Desk<'_>, source: &str, format: &str) -> Result<(), String> {
        let (expected, loaded) =
            (format!("{source}_for_{format}"), format!("{source}_from_{format}"));
        self.create(desk, &expected, |row| self.can_hold(format, row));
        self.create(desk, &loaded, |_| false);
        let layout = if format == "fixed" { "--layout layout.csv" } else { "" };
        let file = format!("{source}.{format} {layout}");
        let run = |command: String| {
            let ran = desk.run(&format!("{command} {file} --json"));
            if ran.code == Some(0) {
                Ok(ran.json())
            } else {
                Err(format!("{command}: {}", ran.stderr))
            }
        };
        let export = run(format!("export --table {source} --max-rejects 1000 --to"))?;
        let unfit = self.rows.iter().filter(|row| !self.can_hold(format, row)).count();
        if export["totals"]["rejected"] != unfit {
            return Err(format!("the export should reject {unfit} rows: {}", export["totals"]));
        }
        // Nothing in fixed width says whether a lone 1.234 has a decimal point, so a load would ask.
        let mark = if format == "fixed" { "--decimal-mark ." } else { "" };
        run(format!("load --table {loaded} {mark}"))?;
        let (expected, loaded) = (self.stored(desk, &expected), self.stored(desk, &loaded));
        if expected == loaded {
            return Ok(());
        }
        let only_in = |one: &[Row], other: &[Row]| {
            let count = |rows: &[Row], row: &Row| rows.iter().filter(|it| *it == row).count();
            let rows = one.iter().filter(|row| count(one, row) > count(other, row));
            rows.map(|row| format!("\n    {:?}", Vec::from_iter(row.iter().flatten())))
                .collect::<String>()
        };
        Err(format!(
            "lost:{}\n  gained:{}",
            only_in(&expected, &loaded),
            only_in(&loaded, &expected)
        ))
    }
}

/// Seed 0 is the table with every edge value.
fn check(desk: &Desk<'_>, kinds: &'static [Kind], first_seed: u64) {
    let count = std::env::var("BATCH_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    let mut failures = Vec::new();
    for seed in std::iter::once(0).chain(first_seed..first_seed + count) {
        let table = match seed {
            0 => Table::of_all(kinds),
            _ => Table::random(kinds, &mut Rng::with_seed(seed)),
        };
        let source = format!("seed_{seed}");
        table.create(desk, &source, |_| true);
        let places: String = table.names().iter().map(|name| format!("{name},{WIDTH}\n")).collect();
        desk.write("layout.csv", format!("column,length\n{places}"));
        for format in FORMATS {
            let failure = table.round_trip(desk, &source, format).err();
            failures.extend(failure.map(|failure| format!("seed {seed}, {format}: {failure}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn sqlite_tables_load_back_from_every_format() {
    on_sqlite(|desk| check(desk, values::SQLITE, 1));
}

#[test]
fn postgres_tables_load_back_from_every_format() {
    on_postgres(|desk| {
        desk.db.execute(values::POSTGRES_TYPES);
        check(desk, values::POSTGRES, 1_000_000);
    });
}

#[test]
fn postgres_tables_load_back_under_unusual_settings() {
    on_postgres(|desk| {
        desk.db.execute(values::POSTGRES_TYPES);
        let database = &desk.rows("SELECT current_database()")[0];
        for setting in UNUSUAL_SETTINGS {
            desk.db.execute(&format!("ALTER DATABASE \"{database}\" SET {setting}"));
        }
        check(desk, values::POSTGRES, 2_000_000);
    });
}
