//! What people read.

use crate::support::{Desk, FIVE, RECEIPTS, on_sqlite};

/// A session at a terminal.
pub(crate) struct Transcript<'a>(&'a Desk<'a>, String);

impl<'a> Transcript<'a> {
    pub(crate) fn at(desk: &'a Desk<'a>) -> Self {
        Self(desk, String::new())
    }

    pub(crate) fn run(&mut self, command: &str) {
        let ran = self.0.run(command);
        let code = ran.code.filter(|code| *code != 0).map(|code| format!("[exit {code}]\n"));
        self.1 += &format!(
            "$ batchctl {command}\n{}{}{}\n",
            ran.stdout,
            ran.stderr,
            code.unwrap_or_default()
        );
    }

    pub(crate) fn assert(self, name: &str) {
        let Self(desk, text) = self;
        let text = text.replace(&desk.db.database().location(), "/shop/batch.db");
        let text = text.replace(desk.path("").to_str().unwrap(), "/shop/");
        let varying = vec![
            (r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d( UTC|Z)", "YYYY-MM-DD hh:mm:ss UTC"),
            (r"\d+\.\d\ds", "0.00s"),
            (r"on \S+ \(process \d+\)", "on HOST (process N)"),
        ];
        insta::with_settings!({ filters => varying, omit_expression => true }, {
            insta::assert_snapshot!(name, text);
        });
    }
}

#[test]
fn a_first_load() {
    on_sqlite(|desk| {
        desk.write("receipts.csv", include_str!("../../../examples/receipts.csv"));
        let mut session = Transcript::at(desk);
        session.run("list");
        session.run("load receipts.csv --tabel receipts");
        session.run("load receipts.csv --table receipts --key receipt");
        session.run("load receipts.csv --table receipts --key receipt_id --dry-run");
        session.run("load receipts.csv --table receipts --key receipt_id");
        session.run("load receipts.csv --table receipts --key receipt_id");
        session.run("manifest 1");
        session.run("export --table receipts --to out/receipts.jsonl");
        session.run("list");
        session.assert("first_load");
    });
}

#[test]
fn an_incident() {
    on_sqlite(|desk| {
        let (mut session, load) = (Transcript::at(desk), "load in.csv --table receipts");
        desk.db.execute(RECEIPTS);
        desk.write("in.csv", FIVE.replace("33", "-3"));
        session.run(&format!("{load} --chunk-size 2"));
        desk.write("in.csv", FIVE);
        session.run(load);
        session.run("show 1");
        session.run("reconcile 1");
        desk.write("in.csv", FIVE.replace("33", "-3"));
        session.run("restart 1 --max-rejects 1");
        session.run("rejects 1");
        desk.write("in.csv", FIVE.replace("44", "82").replace("5,55\n", ""));
        session.run(&format!("{load} --correct 'sent again'"));
        session.run(&format!("{load} --correct 'sent again' --orphans delete"));
        session.run("changes 2");
        session.run("trace 4 --table receipts");
        session.run("show 2");
        session.assert("incident");
    });
}

#[test]
fn several_files() {
    on_sqlite(|desk| {
        let mut session = Transcript::at(desk);
        for (name, records) in
            [("a.csv", "id;n\n1;1,5\n"), ("b.csv", "id;n\n2;two\n"), ("c.csv", "id;n\n3;3\n")]
        {
            desk.write(name, records);
        }
        session.run("load a.csv b.csv c.csv --table t --key id");
        session.run("load a.csv b.csv c.csv --table t --key id --max-rejects 1");
        session.assert("several_files");
    });
}

#[test]
fn a_json_log_has_spans_for_job_step_and_chunk_and_nothing_but_json() {
    crate::support::on_sqlite(|desk| {
        desk.write("in.csv", "id\n1\n2\n3\n4\n");
        let log = |code, flags: &str| -> Vec<serde_json::Value> {
            let ran = desk
                .run(&format!("load in.csv --table t\u{202e} --key id --log-format json {flags}"));
            ran.exits(code).stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
        };
        let lines = log(0, "--verbose --chunk-size 1 --partitions 2");
        let closed = |name: &str| {
            Vec::from_iter(
                lines.iter().filter(|it| it["message"] == "close" && it["span"]["name"] == name),
            )
        };
        let chunks = closed("chunk");
        assert_eq!(chunks.iter().filter(|it| it["span"]["read"] == 1).count(), 4);
        assert!(
            chunks
                .iter()
                .all(|it| it["spans"][0]["instance"] == 1 && it["spans"][1]["step"] == "load")
        );
        assert_eq!(closed("step")[0]["span"]["read"], 4);
        assert_eq!(closed("job")[0]["span"]["status"], "COMPLETED");
        assert_eq!(log(4, "")[0]["level"], "ERROR");
    });
}
