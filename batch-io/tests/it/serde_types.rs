//! A user's serde types keep their values in files and in tables.

use std::{collections::BTreeMap, fmt::Debug, str::FromStr};

use batch_flow::{Verified, testing::List};
use batch_io::{Csv, FieldType, FileTarget, Files, Records, Sources, TableTarget};
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, Utc};
use fastrand::Rng;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::workshop::{Workshop, said};

trait Record: Serialize + DeserializeOwned + Clone + Debug + PartialEq + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Clone + Debug + PartialEq + Send + Sync + 'static> Record
    for T
{
}

macro_rules! serde_types {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        $item
    )*};
}

serde_types! {
    struct Sku(String);

    struct Part {
        weight: f64,
        price: Decimal,
        counts: BTreeMap<u32, Option<i64>>,
    }

    enum Payment {
        Cash,
        Card(String),
        Split(u8, f64),
        Transfer { day: NaiveDate },
    }

    #[serde(tag = "kind")]
    enum Event {
        Opened { id: i64, code: String },
        Paid { id: i64, amount: Decimal, units: i64, at: NaiveDateTime },
    }

    #[serde(tag = "t", content = "c")]
    enum Adjacent {
        Nothing,
        Number(i64),
        Words(String),
        Parts(Vec<Part>),
    }

    #[serde(untagged)]
    enum Loose {
        Number(i64),
        Words(String),
        List(Vec<bool>),
    }

    struct Everything {
        id: i64,
        text: String,
        sku: Sku,
        count: Option<i64>,
        ratio: f64,
        is_open: bool,
        uuid: Uuid,
        amount: Decimal,
        day: Option<NaiveDate>,
        local: NaiveDateTime,
        instant: DateTime<Utc>,
        part: Part,
        payment: Payment,
        event: Event,
        adjacent: Adjacent,
        value: Value,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tags: Vec<String>,
    }

    struct Inner {
        zip: String,
        units: i64,
        amount: Decimal,
        ratio: f64,
        at: NaiveDateTime,
        payment: Payment,
    }

    struct Flattened {
        id: i64,
        #[serde(flatten)]
        inner: Inner,
    }

    struct WithLoose {
        id: i64,
        loose: Loose,
    }
}

fn text(rng: &mut Rng) -> String {
    let texts = ["7", "007", "2.500", "2031-01-14", "true", "null", "[1]", "\"q\"", "a,é\n<b>"];
    texts[rng.usize(..texts.len())].to_owned()
}

fn decimal(rng: &mut Rng) -> Decimal {
    Decimal::new(rng.i64(-9_999_999..9_999_999), rng.u32(0..5))
}

fn instant(rng: &mut Rng) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(rng.i64(0..4_000_000_000_000)).unwrap()
}

fn part(rng: &mut Rng) -> Part {
    let counts = (0..rng.u32(..3)).map(|key| (key, rng.bool().then(|| rng.i64(..)))).collect();
    Part { weight: rng.f64() * 1000.0, price: decimal(rng), counts }
}

fn payment(rng: &mut Rng) -> Payment {
    match rng.u8(..4) {
        0 => Payment::Cash,
        1 => Payment::Card(text(rng)),
        2 => Payment::Split(rng.u8(..), rng.f64()),
        _ => Payment::Transfer { day: instant(rng).date_naive() },
    }
}

fn event(rng: &mut Rng, id: i64) -> Event {
    if rng.bool() {
        return Event::Opened { id, code: rng.u8(..3).to_string() };
    }
    Event::Paid { id, amount: decimal(rng), units: rng.i64(0..3), at: instant(rng).naive_utc() }
}

fn adjacent(rng: &mut Rng) -> Adjacent {
    match rng.u8(..4) {
        0 => Adjacent::Nothing,
        1 => Adjacent::Number(rng.i64(..)),
        2 => Adjacent::Words(text(rng)),
        _ => Adjacent::Parts(vec![part(rng)]),
    }
}

fn value(rng: &mut Rng) -> Value {
    match rng.u8(..6) {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2 => json!(rng.i64(..)),
        3 => json!(rng.f64()),
        4 => json!(text(rng)),
        _ => json!({"a": [value(rng)], "b": value(rng)}),
    }
}

fn everything(rng: &mut Rng, id: i64) -> Everything {
    Everything {
        id,
        text: text(rng),
        sku: Sku(text(rng)),
        count: (id > 0 && rng.bool()).then(|| rng.i64(..)),
        ratio: rng.f64(),
        is_open: rng.bool(),
        uuid: Uuid::from_u128(rng.u128(..)),
        amount: decimal(rng),
        day: (id > 0 && rng.bool()).then(|| instant(rng).date_naive()),
        local: instant(rng).naive_utc(),
        instant: instant(rng),
        part: part(rng),
        payment: payment(rng),
        event: event(rng, id),
        adjacent: adjacent(rng),
        value: value(rng),
        tags: (0..rng.u8(u8::from(id == 0)..3)).map(|_| text(rng)).collect(),
    }
}

fn flattened(rng: &mut Rng, id: i64) -> Flattened {
    let (zip, units, amount) = (rng.u8(..3).to_string(), rng.i64(0..3), decimal(rng));
    let (ratio, at) = (rng.f64(), instant(rng).naive_utc());
    Flattened { id, inner: Inner { zip, units, amount, ratio, at, payment: payment(rng) } }
}

fn with_loose(rng: &mut Rng, id: i64) -> WithLoose {
    let loose = [Loose::Number(7), Loose::Words(text(rng)), Loose::List(vec![true])];
    WithLoose { id, loose: rng.choice(loose).unwrap() }
}

fn random<T>(seed: u64, make: impl Fn(&mut Rng, i64) -> T) -> Vec<T> {
    let mut rng = Rng::with_seed(seed);
    (0..40).map(|id| make(&mut rng, id)).collect()
}

/// The records of a source, and the reasons of its rejects.
fn read<T: Record>(source: Records<T>) -> (Vec<T>, Vec<String>) {
    let (mut good, mut bad) = (Vec::new(), Vec::new());
    let each = |record| match record {
        Ok(record) => good.push(record),
        Err(reject) => bad.push(format!("{reject}")),
    };
    source.for_each(each).unwrap();
    (good, bad)
}

fn read_text<T: Record>(name: &str, text: &str) -> (Vec<T>, Vec<String>) {
    let workshop = Workshop::sqlite();
    read(Records::from_files(Files::at(workshop.write(name, text))))
}

#[track_caller]
fn assert_gives<T: Record>((good, bad): (Vec<T>, Vec<String>), expected: &[T], place: &str) {
    assert_eq!((bad, good.len()), (Vec::new(), expected.len()), "{place}");
    good.iter().zip(expected).for_each(|(got, expected)| assert_eq!(got, expected, "{place}"));
}

fn listed<T: Record>(records: &[T]) -> Verified<List<T>> {
    Verified(List::of(records.to_vec()))
}

fn check_files<T: Record>(records: &[T], names: &[&str]) {
    for name in names {
        let workshop = Workshop::sqlite();
        workshop.run(listed(records), FileTarget::new(workshop.path(name))).map_err(said).unwrap();
        assert_gives(read(Records::from_files(Files::at(workshop.path(name)))), records, name);
    }
}

fn check_tables<T: Record>(records: &[T], declare: impl Fn(TableTarget) -> TableTarget) {
    Workshop::each(|workshop| {
        workshop.run(listed(records), declare(workshop.table())).map_err(said).unwrap();
        assert_gives(read(workshop.db.database().table("t")), records, workshop.db.url());
    });
}

fn json_lines<T: Record>(records: &[T]) -> String {
    records.iter().map(|record| serde_json::to_string(record).unwrap() + "\n").collect()
}

/// Our JSON Lines are serde_json's to the byte, so each reads what the other writes.
fn check_json<T: Record>(records: &[T]) {
    let theirs = json_lines(records);
    assert_gives(read_text("in.jsonl", &theirs), records, "serde_json's lines");
    let workshop = Workshop::sqlite();
    workshop.run(listed(records), FileTarget::new(workshop.path("a.jsonl"))).unwrap();
    assert_eq!(workshop.read("a.jsonl"), theirs);
    check_files(records, &["a.json"]);
}

#[test]
fn json_is_read_and_written_as_serde_json_does() {
    for seed in 0..2 {
        check_json(&random(seed, everything));
        check_json(&random(seed, flattened));
        check_json(&random(seed, with_loose));
        check_json(&random(seed, event));
        check_json(&random(seed, |rng, _| adjacent(rng)));
        check_json(&random(seed, |rng, id| json!({"id": id, text(rng): value(rng)})));
        let mut payments = random(seed, |rng, _| payment(rng));
        payments.retain(|payment| *payment != Payment::Cash);
        check_json(&payments);
    }
}

#[test]
fn other_formats_give_back_what_was_written() {
    for seed in 0..2 {
        let names = ["a.csv", "a.xml", "a.xlsx", "a.parquet"];
        check_files(&random(seed, everything), &names);
        check_files(&random(seed, flattened), &names);
    }
}

#[test]
fn tables_give_back_what_was_written() {
    for seed in 0..2 {
        check_tables(&random(seed, everything), |table| table);
        check_tables(&random(seed, flattened), |table| table);
    }
}

#[test]
fn json_goes_to_a_table_that_an_earlier_load_created() {
    let records = random(3, everything);
    Workshop::each(|mut workshop| {
        workshop.launch.again = true;
        workshop.run(listed(&records[..1]), workshop.table()).map_err(said).unwrap();
        let source = Files::at(workshop.write("in.jsonl", json_lines(&records)));
        workshop
            .run(Records::<Everything>::from_files(source), workshop.table())
            .map_err(said)
            .unwrap();
        assert_gives(read(workshop.db.database().table("t")), &records, workshop.db.url());
    });
}

serde_types! {
    /// Knows only the plain spelling.
    #[serde(try_from = "String")]
    struct Parsed(f64);

    /// Knows only the German spelling.
    #[serde(try_from = "String")]
    struct German(f64);

    struct Spelt {
        amount: Decimal,
        parsed: Parsed,
        german: German,
        text: String,
        sku: Sku,
        #[serde(flatten)]
        rest: SpeltRest,
    }

    struct SpeltRest {
        code: String,
        sum: Decimal,
        day: NaiveDate,
        label: String,
    }

    struct Amount {
        id: i64,
        amount: Decimal,
    }
}

impl TryFrom<String> for Parsed {
    type Error = std::num::ParseFloatError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl TryFrom<String> for German {
    type Error = std::num::ParseFloatError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.replace('.', "").replace(',', ".").parse().map(Self)
    }
}

#[test]
fn a_typed_field_gets_the_settled_value_and_a_string_gets_the_text() {
    let cases = [("1.234,50", "1234.5", 14), ("2.500", "2500", 2)];
    let (mut text, mut expected) =
        ("amount;parsed;german;text;sku;sum;code;day;label\n".to_owned(), Vec::new());
    for (local, plain, day) in cases {
        let label = format!("{day:02}/01/2031");
        text += &format!("{}{label};{label}\n", format!("{local};").repeat(7));
        let (amount, float) = (Decimal::from_str(plain).unwrap(), plain.parse().unwrap());
        let day = NaiveDate::from_ymd_opt(2031, 1, day).unwrap();
        expected.push(Spelt {
            amount,
            parsed: Parsed(float),
            german: German(float),
            text: local.to_owned(),
            sku: Sku(local.to_owned()),
            rest: SpeltRest { code: local.to_owned(), sum: amount, day, label },
        });
    }
    assert_gives(read_text("in.csv", &text), &expected, "in.csv");
}

#[test]
fn an_ambiguous_or_overlong_number_is_rejected() {
    serde_types!(
        struct Own {
            id: i64,
            amount: Parsed,
        }
    );
    let text = "id;amount\n1;2.500\n2;8\n";
    for bad in [read_text::<Amount>("in.csv", text).1, read_text::<Own>("in.csv", text).1] {
        assert!(matches!(&bad[..], [one] if one.contains("\"2.500\" is ambiguous")), "{bad:?}");
    }
    let text = "{\"id\":1,\"amount\":0.12345678901234567891}\n\
        {\"id\":2,\"amount\":0.123456789012345678901234567891}\n{\"id\":3}\n";
    let (good, bad) = read_text::<Amount>("in.jsonl", text);
    assert_eq!(good[0].amount.to_string(), "0.12345678901234567891");
    assert!(bad[0].contains("too many digits") && bad[1].contains("lacks"), "{bad:?}");
}

#[test]
fn a_fault_inside_a_tagged_record_rejects_only_that_record() {
    let text = r#"{"c":[{"price":1}],"t":"Parts"}
{"c":5,"t":"Number"}
"#;
    let (good, bad) = read_text::<Adjacent>("in.jsonl", text);
    assert_eq!(good, [Adjacent::Number(5)]);
    assert!(bad[0].contains("lacks the field \"weight\""), "{bad:?}");
}

#[test]
fn an_offset_is_kept_and_a_nested_nan_is_rejected() {
    serde_types!(
        struct Sample {
            at: DateTime<FixedOffset>,
            own: f64,
            inner: Vec<f64>,
        }
    );
    let line = "{\"at\":\"2031-01-01T02:00:00+02:00\",\"own\":\"NaN\",\"inner\":[]}\n";
    let mut samples = read_text::<Sample>("in.jsonl", line).0;
    samples.push(Sample { inner: vec![f64::NAN], ..samples[0].clone() });
    let workshop = Workshop::sqlite().tolerant();
    workshop.run(listed(&samples), FileTarget::new(workshop.path("a.jsonl"))).unwrap();
    assert_eq!(workshop.read("a.jsonl"), line);
    assert!(workshop.rejects()[0].contains("column inner: it holds NaN"));
}

/// The types of the columns of `t`, in their order.
fn column_types(workshop: &Workshop) -> String {
    let sql = if workshop.db.url().starts_with("postgres") {
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute \
         WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum"
    } else {
        "SELECT type FROM pragma_table_info('t')"
    };
    workshop.rows(sql).join(", ")
}

#[test]
fn new_columns_have_the_types_of_their_rust_fields() {
    serde_types!(
        struct Wide {
            id: i64,
            uuid: Uuid,
            amount: Decimal,
            day: NaiveDate,
            local: NaiveDateTime,
            instant: DateTime<Utc>,
            tags: Option<Vec<u8>>,
            count: Option<i64>,
            text: String,
        }
    );
    let rest =
        format!("{},2031-01-14,2031-01-14 10:00,2031-01-14T10:00Z,,,2031-01-14", Uuid::nil());
    let text = format!(
        "id,amount,uuid,day,local,instant,tags,count,text\n1,9.50,{rest}\n2,10.25,{rest}\n"
    );
    for adds_columns in [false, true] {
        Workshop::each(|workshop| {
            let is_postgres = workshop.db.url().starts_with("postgres");
            if adds_columns {
                let kind = if is_postgres { "bigint" } else { "INTEGER" };
                workshop.db.execute(&format!("CREATE TABLE t (id {kind} PRIMARY KEY)"));
            }
            let source = Csv::<Wide>::from_path(workshop.write("in.csv", &text));
            workshop.run(source, workshop.table().add_columns()).map_err(said).unwrap();
            let expected = if is_postgres {
                "bigint, uuid, numeric, date, timestamp without time zone, \
                 timestamp with time zone, jsonb, bigint, text"
            } else {
                "INTEGER, TEXT, NUMERIC, DATE, TIMESTAMP, TIMESTAMPTZ, JSON TEXT, INTEGER, TEXT"
            };
            assert_eq!(column_types(&workshop), expected);
            assert_eq!(workshop.rows("SELECT max(amount) FROM t"), ["10.25"]);
        });
    }
}

#[test]
fn a_string_key_of_digits_stays_text() {
    serde_types!(
        struct Product {
            id: Sku,
            units: i64,
        }
    );
    Workshop::each(|mut workshop| {
        workshop.launch.again = true;
        for (name, id) in [("one.csv", "7"), ("two.csv", "007")] {
            let path = workshop.write(name, format!("id,units\n{id},1\n"));
            workshop.run(Csv::<Product>::from_path(path), workshop.table()).map_err(said).unwrap();
        }
        assert_eq!(workshop.rows("SELECT id FROM t ORDER BY id"), ["007", "7"]);
    });
}

#[test]
fn a_type_that_cannot_be_known_must_be_declared() {
    serde_types!(
        struct Order {
            id: i64,
            part: Option<Part>,
        }
    );
    let orders = random(1, |rng, id| Order { id, part: (id > 0).then(|| part(rng)) });
    let workshop = Workshop::sqlite();
    let refusal = said(workshop.run(listed(&orders), workshop.table()).unwrap_err());
    assert!(refusal.contains(".column_type(\"part\""), "{refusal}");
    check_tables(&orders, |table| table.column_type("part", FieldType::Json));
    check_tables(&random(1, with_loose), |table| table.column_type("loose", FieldType::Json));
    check_tables(&random(1, event), |table| {
        let table =
            table.column_type("code", FieldType::Text).column_type("at", FieldType::Timestamp);
        table.column_type("amount", FieldType::Decimal).column_type("units", FieldType::Integer)
    });
}
