//! Untidy files are built from known tables. Each must load as exactly its table, or be refused.
//!
//! `BATCH_TEST_SEEDS=20000` tries more files than the default, and `BATCH_TEST_SEEDS=7..8` one of them.

use fastrand::Rng;

use crate::workshop::{Workshop, said};

const WORDS: [&str; 16] = [
    "Hammer",
    "Saw",
    "oak plank",
    "Zoë",
    "Rome",
    "San José",
    "Nuts, bolts",
    "red;green",
    "5\" nail",
    "a|b",
    "#1 choice",
    "Total Wine",
    "Left at the door by the driver",
    "two\nlines",
    "x",
    "Gasket B12",
];
const TITLES: [&str; 8] = [
    "Stock report",
    "Inventory",
    "Printed for the northern warehouse",
    "Sales, returns and refunds",
    "Generated on January 4, 2031",
    "Period: 2031-01-01 to 2031-01-31",
    "ACME Ltd.",
    "2031",
];
const COMMENTS: [&str; 5] = [
    "# exported by the shop",
    "#version 2",
    "# made by hand, do not edit",
    "// source: ledger",
    "# units: kg; prices: EUR",
];
const NOTES: [&str; 4] = ["Source: our own books", "End of report", "* provisional", "(12 rows)"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Id,
    Code,
    Word,
    Category,
    Mail,
    Count,
    Amount,
    Day,
}

impl Kind {
    const ALL: [Self; 8] = [
        Self::Id,
        Self::Code,
        Self::Word,
        Self::Category,
        Self::Mail,
        Self::Count,
        Self::Amount,
        Self::Day,
    ];

    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Id => ["id", "Order no", "nr"],
            Self::Code => ["sku", "Article", "code"],
            Self::Word => ["name", "Item name", "text"],
            Self::Category => ["status", "Region", "type"],
            Self::Mail => ["mail", "Contact", "owner"],
            Self::Count => ["units", "Qty on hand", "n"],
            Self::Amount => ["amount", "Total", "price (EUR)"],
            Self::Day => ["day", "Booked on", "date"],
        }
    }

    fn is_number(self) -> bool {
        matches!(self, Self::Id | Self::Count | Self::Amount)
    }

    fn is_typed(self) -> bool {
        self.is_number() || self == Self::Day
    }

    fn value(self, rng: &mut Rng, row: usize) -> Value {
        match self {
            Self::Id => Value::Cents((row as i64 + 1) * 100),
            Self::Code => Value::Text(format!("A-{row:03}")),
            Self::Word => Value::Text(pick(rng, &WORDS).to_owned()),
            Self::Category => Value::Text(pick(rng, &["open", "paid", "North"]).to_owned()),
            Self::Mail => Value::Text(format!("{}@example.org", rng.alphabetic())),
            Self::Count => {
                let most = pick(rng, &[10, 3000]);
                Value::Cents(rng.i64(0..most) * 100)
            }
            Self::Amount => Value::Cents(rng.i64(-20_000..900_000)),
            Self::Day => Value::Day(rng.u32(1..=28), rng.u32(1..=12)),
        }
    }
}

#[derive(Clone, PartialEq)]
enum Value {
    Null,
    Text(String),
    Cents(i64),
    Day(u32, u32),
}

impl Value {
    /// As SQLite prints it.
    fn stored(&self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Text(text) => Some(text.clone()),
            Self::Cents(cents) => Some((*cents as f64 / 100.0).to_string()),
            Self::Day(day, month) => Some(format!("2031-{month:02}-{day:02}")),
        }
    }
}

#[derive(Clone)]
struct Table {
    columns: Vec<(&'static str, Kind)>,
    rows: Vec<Vec<Value>>,
}

impl Table {
    fn random(rng: &mut Rng, naming: usize) -> Self {
        let mut kinds = Kind::ALL;
        let has_id_first = rng.bool();
        rng.shuffle(&mut kinds[usize::from(has_id_first)..]);
        let width = rng.usize(1..=6);
        let columns = kinds[..width].iter().map(|kind| (kind.names()[naming], *kind)).collect();
        let count = if rng.u8(..8) == 0 { rng.usize(310..400) } else { rng.usize(1..12) };
        Self::filled(rng, columns, 0..count)
    }

    fn filled(
        rng: &mut Rng,
        columns: Vec<(&'static str, Kind)>,
        rows: std::ops::Range<usize>,
    ) -> Self {
        let has_nulls = rng.bool();
        let mut value = |row, at: usize, kind: Kind| {
            let is_null = has_nulls && at > 0 && kind != Kind::Id && rng.u8(..6) == 0;
            if is_null { Value::Null } else { kind.value(rng, row) }
        };
        let rows = rows.map(|row| {
            columns.iter().enumerate().map(|(at, (_, kind))| value(row, at, *kind)).collect()
        });
        Self { rows: rows.collect(), columns }
    }

    fn names(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| (*name).to_owned()).collect()
    }

    /// How many columns have a number or a date.
    fn typed_columns(&self) -> usize {
        let is_typed = |at: &usize| {
            self.columns[*at].1.is_typed() && self.rows.iter().any(|row| row[*at] != Value::Null)
        };
        (0..self.columns.len()).filter(is_typed).count()
    }
}

/// How a program or a country writes a file.
struct Style {
    delimiter: char,
    decimal_mark: char,
    groups_digits: bool,
    /// ISO, day first with points, or month first with slashes.
    dates: u8,
    quotes_all: bool,
    /// Whether all lines have as many delimiters as the widest, as a spreadsheet saves them.
    pads: bool,
    line_end: &'static str,
}

impl Style {
    fn random(rng: &mut Rng) -> Self {
        let delimiter = pick(rng, &[',', ',', ';', '\t', '|']);
        Self {
            delimiter,
            decimal_mark: if delimiter != ',' && rng.bool() { ',' } else { '.' },
            groups_digits: rng.u8(..3) == 0,
            dates: rng.u8(..3),
            quotes_all: rng.u8(..6) == 0,
            pads: rng.u8(..3) == 0,
            line_end: pick(rng, &["\n", "\r\n"]),
        }
    }

    fn spell(&self, value: &Value, kind: Kind) -> String {
        match *value {
            Value::Cents(cents) if kind == Kind::Amount => {
                let (sign, whole) = (if cents < 0 { "-" } else { "" }, cents.abs() / 100);
                let mut whole = whole.to_string();
                let marks =
                    (1..whole.len()).rev().skip(2).step_by(3).filter(|_| self.groups_digits);
                for at in marks {
                    whole.insert(at, if self.decimal_mark == ',' { '.' } else { ',' });
                }
                format!("{sign}{whole}{}{:02}", self.decimal_mark, cents.abs() % 100)
            }
            Value::Day(day, month) if self.dates == 1 => format!("{day:02}.{month:02}.2031"),
            Value::Day(day, month) if self.dates == 2 => format!("{month}/{day}/2031"),
            _ => value.stored().unwrap_or_default(),
        }
    }

    fn line(&self, cells: &[String]) -> Line {
        let quote = |cell: &String| {
            let needs_quotes = self.quotes_all || cell.contains([self.delimiter, '"', '\n']);
            if needs_quotes && !cell.is_empty() {
                format!("\"{}\"", cell.replace('"', "\"\""))
            } else {
                cell.clone()
            }
        };
        let text = cells.iter().map(quote).collect::<Vec<_>>().join(&self.delimiter.to_string());
        Line { text, cells: cells.len() }
    }

    fn records(&self, table: &Table) -> Vec<Line> {
        let cells = |row: &Vec<Value>| -> Vec<_> {
            row.iter().zip(&table.columns).map(|(it, (_, kind))| self.spell(it, *kind)).collect()
        };
        table.rows.iter().map(|row| self.line(&cells(row))).collect()
    }

    /// A spreadsheet puts a remark in one cell, and a program prints it as it is.
    fn remark(&self, text: &str) -> Line {
        if self.pads && !text.is_empty() {
            self.line(&[text.to_owned()])
        } else {
            Line { text: text.to_owned(), cells: 1 }
        }
    }

    fn file(&self, lines: &[Line]) -> String {
        let width = lines.iter().map(|line| line.cells).max().unwrap_or(0);
        let padding = |line: &Line| if self.pads { width - line.cells } else { 0 };
        let padded = |line: &Line| {
            format!(
                "{}{}{}",
                line.text,
                self.delimiter.to_string().repeat(padding(line)),
                self.line_end
            )
        };
        lines.iter().map(padded).collect()
    }

    /// Whether the days of a column could be read in either order.
    fn leaves_in_doubt(&self, table: &Table, at: usize) -> bool {
        let settles = |row: &Vec<Value>| matches!(row[at], Value::Day(13.., _));
        table.columns[at].1 == Kind::Day && self.dates > 0 && !table.rows.iter().any(settles)
    }
}

struct Line {
    text: String,
    cells: usize,
}

/// What is wrong with a file, apart from the titles and comments that any may have.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Flaw {
    None,
    NoHeader,
    Total,
    Note,
    Subtotal,
    Joined,
    JoinedReordered,
    JoinedWider,
    JoinedNarrower,
    SecondTable,
}

struct Case {
    table: Table,
    style: Style,
    flaw: Flaw,
    text: String,
    must_load: bool,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A row with a label in its first column that holds no amount, and the sums of the amounts and counts.
fn total_line(rng: &mut Rng, table: &Table, style: &Style, labels: &[&str]) -> Option<Line> {
    let is_summed = |kind: Kind| matches!(kind, Kind::Amount | Kind::Count);
    let cell = |(at, (_, kind)): (usize, &(&str, Kind))| {
        let cents = |row: &Vec<Value>| if let Value::Cents(cents) = row[at] { cents } else { 0 };
        let sum = table.rows.iter().map(cents).sum();
        if is_summed(*kind) { style.spell(&Value::Cents(sum), *kind) } else { String::new() }
    };
    let mut cells: Vec<_> = table.columns.iter().enumerate().map(cell).collect();
    table.columns.iter().find(|(_, kind)| is_summed(*kind))?;
    cells[table.columns.iter().position(|(_, kind)| !is_summed(*kind))?] = pick(rng, labels).into();
    Some(style.line(&cells))
}

/// A file, unless it is one of those that the manual says no reader can tell from a plain one.
fn case(rng: &mut Rng) -> Option<Case> {
    let naming = rng.usize(..3);
    let (mut table, style) = (Table::random(rng, naming), Style::random(rng));
    let width = table.columns.len();
    let flaws = [
        Flaw::NoHeader,
        Flaw::Total,
        Flaw::Note,
        Flaw::Subtotal,
        Flaw::Joined,
        Flaw::JoinedReordered,
        Flaw::JoinedWider,
        Flaw::JoinedNarrower,
        Flaw::SecondTable,
    ];
    let flaw = if rng.u8(..3) == 0 { Flaw::None } else { pick(rng, &flaws) };
    let mut lines = Vec::new();
    let mut remarks = [&TITLES[..], &COMMENTS].concat();
    rng.shuffle(&mut remarks);
    remarks.truncate(pick(rng, &[0, 0, 1, 2, 4]));
    for remark in &remarks {
        lines.push(style.remark(remark));
        lines.extend((rng.u8(..3) == 0).then(|| style.remark("")));
    }
    let has_titles = !lines.is_empty();
    let ends_in_word = lines.last().is_some_and(|it| !it.text.is_empty() && !it.text.contains(' '));
    let ends_in_commas = lines.last().is_some_and(|it| it.text.contains(", "));
    lines.extend((flaw != Flaw::NoHeader).then(|| style.line(&table.names())));
    lines.extend(style.records(&table));
    let gap = rng.bool();
    let more = table.rows.len()..table.rows.len() + pick(rng, &[1, 3, 30]);
    let mut columns = table.columns.clone();
    let mut is_undecidable = width == 1 && has_titles;
    match flaw {
        Flaw::None => {}
        Flaw::NoHeader => {
            let is_text = |value: &Value| matches!(value, Value::Null | Value::Text(_));
            is_undecidable |= table.rows[0].iter().all(is_text)
                || (width == 2
                    && remarks.iter().any(|it| it.contains(", ") && !it.starts_with('#')));
        }
        Flaw::Total => {
            lines.extend(gap.then(|| style.remark("")));
            lines.push(total_line(
                rng,
                &table,
                &style,
                &["Total", "TOTAL:", "Summe", "Grand total"],
            )?);
            is_undecidable |= table.rows.len() == 1;
        }
        Flaw::Note => {
            lines.extend(gap.then(|| style.remark("")));
            lines.push(style.remark(pick(rng, &NOTES)));
            is_undecidable |= width == 1 && table.typed_columns() == 0;
        }
        Flaw::Subtotal => {
            lines.push(total_line(rng, &table, &style, &["Subtotal", "North Total", "Total"])?);
            let rest = Table::filled(rng, columns, more);
            lines.extend(style.records(&rest));
            // With every cell filled, it is the record of a category called Total.
            is_undecidable |= table.rows.len() == 1
                || table
                    .columns
                    .iter()
                    .filter(|it| !matches!(it.1, Kind::Amount | Kind::Count))
                    .count()
                    == 1;
            table.rows.extend(rest.rows);
        }
        Flaw::Joined | Flaw::JoinedReordered | Flaw::JoinedWider | Flaw::JoinedNarrower => {
            match flaw {
                Flaw::JoinedReordered => columns.rotate_left(1),
                Flaw::JoinedWider => columns.insert(rng.usize(..=width), ("added", Kind::Category)),
                Flaw::JoinedNarrower if width > 1 => drop(columns.remove(rng.usize(..width))),
                _ => {}
            }
            let second = Table::filled(rng, columns, more);
            lines.extend(gap.then(|| style.remark("")));
            lines.push(style.line(&second.names()));
            lines.extend(style.records(&second));
            let in_first_order = |row: &Vec<Value>| {
                let position = |column| second.columns.iter().position(|it| it == column);
                table
                    .columns
                    .iter()
                    .map(|it| position(it).map_or(Value::Null, |at| row[at].clone()))
                    .collect()
            };
            let rows: Vec<_> = second.rows.iter().map(in_first_order).collect();
            table.rows.extend(rows);
        }
        Flaw::SecondTable => {
            let second = Table::random(rng, (naming + 1) % 3);
            lines.extend(gap.then(|| style.remark("")));
            lines.extend(rng.bool().then(|| style.remark("Summary by region")));
            lines.push(style.line(&second.names()));
            lines.extend(style.records(&second));
            let typed = table.typed_columns().max(second.typed_columns());
            let is_narrower = style.pads && width > second.columns.len();
            let has_no_sign = typed == 0 || (!gap && (is_narrower || typed == 1));
            is_undecidable |=
                width == 1 || ((is_narrower || width == second.columns.len()) && has_no_sign);
        }
    }
    // Nothing but its position tells such a title from the header.
    let is_title_in_doubt = (ends_in_word || ends_in_commas) && table.typed_columns() == 0;
    // In a single column, nothing shows that a comma is not the delimiter.
    let is_comma_in_doubt = width == 1 && lines.iter().any(|line| line.text.contains(','));
    let must_load = flaw == Flaw::None
        && !is_comma_in_doubt
        && !is_title_in_doubt
        && !(0..width).any(|at| style.leaves_in_doubt(&table, at));
    (!is_undecidable).then(|| Case { text: style.file(&lines), table, style, flaw, must_load })
}

/// Loads the file into a new table or an existing one, with a key or without. Says whether it loaded.
fn check(rng: &mut Rng, Case { table, style, text, must_load, .. }: &Case) -> Result<bool, String> {
    let (workshop, names) = (Workshop::sqlite(), table.names());
    let is_new = rng.u8(..3) > 0;
    workshop.db.execute("CREATE TABLE other (n integer)");
    if !is_new {
        let column = |(name, kind): &(&str, Kind)| match kind {
            Kind::Day => format!("\"{name}\" date"),
            _ if kind.is_number() => format!("\"{name}\" numeric"),
            _ => format!("\"{name}\" text"),
        };
        let columns: Vec<_> = table.columns.iter().map(column).collect();
        workshop.db.execute(&format!("CREATE TABLE t ({})", columns.join(", ")));
    }
    let key = table.columns.iter().find(|(_, kind)| *kind == Kind::Id && is_new && rng.bool());
    let loaded = workshop.run(workshop.csv(text), workshop.table().key(key.map(|(name, _)| *name)));
    let stored = match &workshop.rows("SELECT 1 FROM sqlite_master WHERE name = 't'")[..] {
        [] => Vec::new(),
        _ => {
            let order = key.map_or("rowid".to_owned(), |(name, _)| format!("\"{name}\""));
            workshop.db.rows(&format!("SELECT * FROM t ORDER BY {order}"))
        }
    };
    if let Err(error) = loaded {
        let is_right = !must_load && stored.is_empty();
        return if is_right { Ok(false) } else { Err(format!("refused: {}", said(error))) };
    }
    let columns = workshop.rows("SELECT name FROM pragma_table_info('t')");
    let is_same = |(stored, known): (&Vec<Option<String>>, &Vec<Value>)| {
        stored.iter().zip(known).enumerate().all(|(at, (stored, known))| {
            // A new column keeps days as text if their order is in doubt.
            let is_kept =
                style.leaves_in_doubt(table, at) && *stored == Some(style.spell(known, Kind::Day));
            *stored == known.stored() || is_kept
        })
    };
    if columns == names
        && stored.len() == table.rows.len()
        && stored.iter().zip(&table.rows).all(is_same)
    {
        return Ok(true);
    }
    Err(format!(
        "misread as {columns:?} with {} rows: {:?}",
        stored.len(),
        &stored[..stored.len().min(4)]
    ))
}

#[test]
fn an_untidy_file_gives_its_table_or_is_refused() {
    let seeds = std::env::var("BATCH_TEST_SEEDS").unwrap_or_else(|_| "150".to_owned());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let (mut loaded, mut refused, mut faults) = (0, 0, Vec::new());
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut rng = Rng::with_seed(seed);
        let Some(case) = case(&mut rng) else { continue };
        match check(&mut rng, &case) {
            Ok(true) => loaded += 1,
            Ok(false) => refused += 1,
            Err(fault) => {
                let mut lines: Vec<_> = case.text.lines().collect();
                lines.drain(
                    lines.len().min(14)..lines.len().saturating_sub(5).max(lines.len().min(14)),
                );
                faults.push(format!("seed {seed}, {:?}: {fault}\n{}", case.flaw, lines.join("\n")));
            }
        }
    }
    eprintln!("{loaded} files loaded, and {refused} were refused");
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n\n"));
}
