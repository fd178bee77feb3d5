//! The stored form of a job's spec.

use batch_core::{ErrorKind, InstanceId};
use batch_jobs::{JobSpec, LoadInput, LoadSpec};
use serde_json::{Value, json};

use crate::support::{completed, failed, on_both};

#[test]
fn a_newer_version_is_refused_and_a_missing_one_is_read() {
    on_both(|fixture| {
        let load = LoadSpec { table: "t".into(), ..LoadSpec::default() };
        let input = LoadInput::Files(vec![fixture.write("in.csv", "a,b\n1,2\n3\n")]);
        failed(fixture.start(JobSpec::Load(load.into(), input), 0));
        let store = |from: &str, to: &str| {
            assert!(fixture.column("SELECT invocation FROM batch_execution").contains(from));
            let edited = format!("replace(invocation, '{from}', '{to}')");
            fixture.db.execute(&format!("UPDATE batch_execution SET invocation = {edited}"));
        };

        store(r#""batchctl.spec_version":1"#, r#""batchctl.spec_version":2"#);
        let error = fixture.restart(1).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Refused);
        assert!(error.to_string().contains("format 2, and this program reads up to format 1"));

        store(r#""batchctl.spec_version":2"#, r#""unknown":2"#);
        let mut request = fixture.restart(1).unwrap();
        request.launch.max_rejects = Some(1.into());
        assert_eq!(completed(fixture.run(request).unwrap()).instance, InstanceId(1));
    });
}

/// If this fails, an older program may misread what is stored now, and the version has to rise.
#[test]
fn version_1_is_read_and_written_unchanged() {
    let load = json!({
        "table": "t", "target": "/data/other.db", "partitions": null, "rename": [["a", "b"]],
        "resolved": { "target": "/data/other.db", "table": "t", "schema": null, "files": null },
        "reading": {
            "format": "csv", "delimiter": ";", "quotes": "none", "encoding": "latin1",
            "member": "m", "sheet": "s", "record_path": "p", "layout": "/l", "header_line": 2,
            "no_header": false, "footer_lines": 1, "fields": ["a"], "types": { "a": "text" },
            "null": ["-"], "decimal_mark": ",", "thousands_mark": ".", "date_format": "%d/%m/%Y",
            "timezone": "Europe/Berlin", "pin": "snapshot", "order": "source",
            "expect_sha256": "00", "min_age": "5m", "archive": "/done",
        },
        "writing": {
            "key": ["b"], "append": true, "on_conflict": "keep", "on_duplicate": "last",
            "newer": "at", "delete_missing": true, "scope": "shop = 7", "max_deletes": "5%",
            "ignore_extra": true, "add_columns": true, "widen": true, "allow_unlogged": true,
            "atomic": true, "replace": true,
        },
    });
    let export = json!({
        "table": "t", "query": null, "to": "/out.csv", "source": null, "key": ["a"], "pin": "verify",
        "filing": {
            "format": "csv", "delimiter": ";", "null": "-", "layout": "/l", "record_path": "p",
            "sheet": "s",
        },
    });
    let step_replay = json!({ "of": 1, "step": "load", "mended": null, "file": "/job.toml" });
    let rewritten =
        |stored: &Value| json!(serde_json::from_value::<JobSpec>(stored.clone()).unwrap());
    for stored in [
        json!({ "load": [load, { "files": ["/in.csv"] }] }),
        json!({ "load": [load, { "stream": { "sha256": "00" } }] }),
        json!({ "export": export }),
        json!({ "replay": { "of": 1, "step": null, "mended": "/mended.csv", "load": load } }),
        json!({ "replay": step_replay }),
        json!({ "replay": { "of": 1, "step": null, "mended": null, "registered": "import" } }),
        json!({ "file": "/job.toml" }),
        json!({ "registered": "import" }),
    ] {
        assert_eq!(rewritten(&stored), stored);
    }

    // Version 0 had two kinds of replay, and no step in that of a load.
    assert_eq!(rewritten(&json!({ "step_replay": step_replay })), json!({ "replay": step_replay }));
    let of_load = json!({ "replay": { "of": 1, "mended": null, "load": load } });
    assert_eq!(rewritten(&of_load)["replay"]["load"], load);
}
