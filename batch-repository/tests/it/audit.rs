use batch_core::{
    BatchStatus,
    connector::Outcome,
    contract::{Run, change, manifest, outcome, reject},
    ledger::Reject,
};
use batch_repository::TestDatabase;

const PAGE: &str = include_str!("../../../docs/audit-tables.md");

#[test]
fn the_documented_queries_give_the_documented_rows() {
    TestDatabase::each(|db| {
        let repository = db.database().repository();
        let mut first = Run::of_day(&repository, 1);
        let mut work = first.visit(0);
        first.pin(&work, &manifest("receipts"), vec![]);
        first.record(&mut work, outcome("i2"));
        first.end(BatchStatus::Failed);
        let mut second = Run::of_day(&repository, 1);
        let mut work = second.resume(&work);
        let reason = r#"units: "many" is not an integer"#.into();
        let rejects = vec![Reject { key: vec!["5".into()], reason, ..reject(6) }];
        let changes = vec![change(Some(3), "44")].into();
        second.record(&mut work, Outcome { rejects, changes, ..outcome("i1u1r1") });
        second.end(BatchStatus::Completed);

        let examples: Vec<_> = PAGE.split("```sql\n").skip(1).collect();
        assert_eq!(examples.len(), 4);
        for example in examples {
            let (query, rest) = example.split_once(";\n").unwrap();
            let documented: Vec<_> =
                rest.lines().map_while(|line| line.strip_prefix("-- ")).collect();
            let line = |row: Vec<Option<String>>| {
                row.into_iter().flatten().collect::<Vec<_>>().join(" | ")
            };
            assert_eq!(db.rows(query).into_iter().map(line).collect::<Vec<_>>(), documented);
        }
    });
}
