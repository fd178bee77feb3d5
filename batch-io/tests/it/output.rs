//! Tables and typed records into files, and back.

use std::fs;

use batch_flow::testing::launch_and_crash;
use batch_io::{Csv, FileTarget, Row, Sources, Tables};
use batch_repository::Backend;
use chrono::{NaiveDate, NaiveDateTime};
use serde::{Deserialize, Serialize};

use crate::workshop::{Workshop, job, said};

const WORDS: &str = "id,word\n1,crème\n2,東京\n3,größe\n4,plain\n5,żółw\n";

#[test]
fn a_file_appears_whole_and_the_same_after_any_crash() {
    let lines = r#"{"id":1,"word":"crème"}|{"id":2,"word":"東京"}|{"id":3,"word":"größe"}|{"id":4,"word":"plain"}|{"id":5,"word":"żółw"}|"#;
    for (name, expected) in
        [("out/words.csv", WORDS.to_owned()), ("out/words.jsonl", lines.replace('|', "\n"))]
    {
        for point in 0.. {
            let workshop = Workshop::sqlite().chunks_of(2);
            let job = job(workshop.csv(WORDS), FileTarget::new(workshop.path(name)));
            let is_undisturbed =
                launch_and_crash(&workshop.launcher(), &job, &workshop.launch, point).is_some();
            assert!(
                fs::read_to_string(workshop.path(name)).ok().is_none_or(|seen| seen == expected),
                "crash {point}"
            );
            // A kill in the middle of a write leaves bytes that were never committed.
            for draft in fs::read_dir(workshop.path("out"))
                .into_iter()
                .flatten()
                .map(|entry| entry.unwrap().path())
            {
                let bytes = fs::read(&draft).unwrap();
                if bytes != expected.as_bytes() {
                    fs::write(draft, [&bytes[..], b"9,torn"].concat()).unwrap();
                }
            }
            let _ = workshop.launcher().launch(&job, &workshop.launch);
            assert_eq!(workshop.read(name), expected, "crash {point}");
            assert_eq!(
                fs::read_dir(workshop.path("out")).unwrap().count(),
                1,
                "crash {point} left a draft"
            );
            if is_undisturbed {
                break;
            }
        }
    }
}

#[test]
fn an_export_loads_back_as_the_same_values() {
    Workshop::each(|mut workshop| {
        let db = workshop.db.database();
        let (bytes, long) =
            if db.backend() == Backend::Postgres { ("bytea", "numeric") } else { ("blob", "text") };
        for table in ["a", "b"] {
            let columns = format!(
                "word text, amount numeric(12, 2), long {long}, at timestamptz, raw {bytes}, f float, ok boolean"
            );
            workshop
                .db
                .execute(&format!("CREATE TABLE {table} (id integer PRIMARY KEY, {columns})"));
        }
        let text = "id,word,amount,long,at,raw,f,ok\n\
            1,,,,,,,\n\
            2,\"\",-0.05,4827160395.0918273645,2031-03-29 21:00:00.25+00:00,\\x00ff,0.1,true\n\
            3,\" a,\"\"b\"\"\r\n\",1234567890.12,18446744073709551617,1969-12-31 23:59:59+00:00,\\x,1e300,false\n";
        workshop.run(workshop.csv(text), db.upsert("a")).unwrap();
        workshop.launch.again = true;
        workshop.run(db.table::<Row>("a"), FileTarget::new(workshop.path("a.csv"))).unwrap();
        assert_eq!(workshop.read("a.csv"), text);
        workshop.run(db.table::<Row>("a"), db.upsert("b")).unwrap();
        assert_eq!(
            workshop
                .run(Csv::<Row>::from_path(workshop.path("a.csv")), db.upsert("b"))
                .unwrap()
                .totals
                .unchanged,
            3
        );
    });
}

#[test]
fn a_query_binds_parameters_and_keeps_rows_of_nulls() {
    Workshop::each(|workshop| {
        workshop.db.execute("CREATE TABLE a (n integer, word text); INSERT INTO a VALUES (1, NULL), (2, 'x'';--'), (3, 'y')");
        let source = workshop
            .db
            .database()
            .query::<Row>("SELECT word FROM a WHERE word IS NULL OR word = :word ORDER BY n;");
        let step = batch_flow::Step::chunk("step")
            .read(source)
            .write(FileTarget::new(workshop.path("a.jsonl")));
        let job = batch_flow::Job::builder("job")
            .parameter::<String>("word")
            .start(step)
            .build()
            .unwrap();
        let launch = batch_flow::Launch {
            parameters: vec![("word".into(), "x';--".into())],
            ..workshop.launch.clone()
        };
        workshop.launcher().launch(&job, &launch).unwrap();
        assert_eq!(workshop.read("a.jsonl"), "{\"word\":null}\n{\"word\":\"x';--\"}\n");
    });
}

#[test]
fn an_input_or_a_database_is_never_replaced() {
    let workshop = Workshop::sqlite();
    for path in [workshop.path("in.csv"), workshop.db.database().location().into()] {
        let target = FileTarget::new(path).format(batch_io::Format::Csv);
        assert!(
            said(workshop.run(workshop.csv(WORDS), target).unwrap_err())
                .contains("so it is not replaced")
        );
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Open,
    Paid,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    receipt_id: u64,
    code: String,
    amount: f64,
    due: Option<NaiveDate>,
    booked: NaiveDateTime,
    status: Status,
    tags: Vec<String>,
}

#[test]
fn a_struct_gets_each_field_as_its_own_type() {
    let workshop = Workshop::sqlite().tolerant();
    let text = "Receipt ID;code;amount;due;booked;status;tags\n\
        1;1,50;1,50;14/01/2031;2031-01-01 10:00;open;[\"a\"]\n\
        2;2,50;1.000,5;;2031-01-01 11:00;paid;[]\n\
        -3;3,50;1;;2031-01-01 12:00;paid;[]\n\
        4;4,50;1;;2031-01-01 12:00;lost;[]\n";
    workshop
        .run(
            Csv::<Receipt>::from_path(workshop.write("in.csv", text)),
            FileTarget::new(workshop.path("out.csv")),
        )
        .unwrap();
    assert_eq!(
        workshop.read("out.csv"),
        "receipt_id,code,amount,due,booked,status,tags\n\
         1,\"1,50\",1.5,2031-01-14,2031-01-01 10:00:00,open,\"[\"\"a\"\"]\"\n\
         2,\"2,50\",1000.5,,2031-01-01 11:00:00,paid,[]\n"
    );
    let rejects = workshop.rejects();
    assert!(
        rejects[0].starts_with("line 4: column Receipt ID")
            && rejects[1].starts_with("line 5: column status"),
        "{rejects:?}"
    );
}

#[derive(Serialize, Deserialize)]
struct Stamped {
    #[serde(deserialize_with = "day_of_year")]
    own: NaiveDate,
    at: Option<chrono::DateTime<chrono::Utc>>,
    fine: NaiveDateTime,
}

fn day_of_year<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<NaiveDate, D::Error> {
    NaiveDate::parse_from_str(&String::deserialize(deserializer)?, "%Y+%j")
        .map_err(serde::de::Error::custom)
}

#[test]
fn times_keep_their_own_format_zone_and_nanoseconds() {
    let workshop = Workshop::sqlite();
    let path = workshop.write(
        "in.csv",
        "own,at,fine\n2031+032,2031-01-01T02:00+02:00,2031-01-01T00:00:00.000000001\n",
    );
    workshop
        .run(Csv::<Stamped>::from_path(path), FileTarget::new(workshop.path("out.csv")))
        .unwrap();
    assert_eq!(
        workshop.read("out.csv"),
        "own,at,fine\n2031-02-01,2031-01-01 00:00:00+00:00,2031-01-01T00:00:00.000000001\n"
    );
}
