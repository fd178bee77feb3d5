//! Text stays text, and secrets stay secret.

use crate::support::{Desk, FIVE, Ran, assert_has, on_both, on_postgres};

const HOSTILE: &str = r#"a'b"; DROP TABLE log; -- $(touch owned) `touch owned` ${work} :who"#;

#[test]
fn a_parameter_header_table_or_cell_is_never_code() {
    on_both(|desk| {
        let (header, table) = (r#"x"); $(touch owned)'"#, r#"t'"; DROP TABLE log; $(touch owned)"#);
        let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
        desk.write("in.csv", format!("id,{}\n1,{}\n", quoted(header), quoted(HOSTILE)));
        desk.db.execute("CREATE TABLE log (who text)");
        desk.write(
            "job.toml",
            format!(
                r#"
                name = "text"
                parameters = {{ who = {{}}, table = {{}} }}
                [[step]]
                name = "load"
                read = {{ file = "in.csv" }}
                write = {{ table = "${{table}}", key = ["id"], create = true, delete_missing = true, scope = "who = :who" }}
                columns = {{ who = ":who", same = '''{} = :who ''' }}
                [[step]]
                name = "echo"
                command = ["printf", "%s", "${{who}}"]
                publish = "said"
                [[step]]
                name = "log"
                sql = "INSERT INTO log VALUES (:who), (:echo.said)"
                [[step]]
                name = "export"
                read = {{ query = "SELECT count(*) AS n FROM log WHERE who = :who" }}
                write = {{ file = "out.csv" }}
                "#,
                quoted(header)
            ),
        );
        Ran::of(
            desk.command("run job.toml").args([format!("who={HOSTILE}"), format!("table={table}")]),
        )
        .exits(0);
        let stored =
            desk.rows(&format!("SELECT {}, who FROM {} WHERE same", quoted(header), quoted(table)));
        assert_eq!(stored, [format!("{HOSTILE}|{HOSTILE}")]);
        assert_eq!(desk.read("out.csv"), "n\n2\n");
        assert!(!desk.path("owned").exists());
    });
}

/// All that the commands print, and all that the history holds.
fn everything(desk: &Desk<'_>, commands: &[&str]) -> String {
    let looks = [
        "list",
        "show 1",
        "manifest 1",
        "rejects 1",
        "changes 1",
        "check job.toml",
        "graph job.toml",
    ];
    let both = |command: &&str| [format!("{command} --verbose"), format!("{command} --json")];
    let printed: String = commands
        .iter()
        .chain(&looks)
        .flat_map(both)
        .map(|it| format!("{:?}", desk.run(&it)))
        .collect();
    let tables = [
        "instance",
        "execution",
        "visit",
        "step",
        "progress",
        "manifest",
        "reject",
        "reject_group",
        "change",
        "refusal",
        "action",
    ];
    printed
        + &tables.map(|table| desk.rows(&format!("SELECT * FROM batch_{table}")).concat()).concat()
}

#[test]
fn a_secret_shows_nowhere() {
    on_both(|desk| {
        desk.write("in.csv", "id\n1\n");
        desk.write(
            "job.toml",
            r#"
            name = "secret"
            parameters = { token = { secret = true } }
            [[step]]
            name = "load"
            read = { file = "in.csv" }
            write = { table = "t", key = ["id"], create = true }
            require = { odd = "CAST(id || :token AS integer) > 0" }
            max_rejects = 1
            [[step]]
            name = "echo"
            command = ["echo", "${token}"]
            publish = "said"
            [[step]]
            name = "sql"
            sql = "SELECT CAST(:token AS integer), no_such_function(:token)"
            on = { FAILED = { to = "fail-too", recovers = true } }
            [[step]]
            name = "fail-too"
            command = ["sh", "-c", "echo $0 $TOKEN >&2; exit 1", "${token}"]
            env = { TOKEN = "${token}" }
            retry = 2
            "#,
        );
        let launches = [
            "run job.toml token=hush-hush --dry-run",
            "run job.toml token=hush-hush",
            "restart 1",
            "restart 1 token=hush-hush",
        ];
        let all = everything(desk, &launches);
        assert_has(&all, &["*** ***", "reads a secret", "parameter token has no value"]);
        assert!(!all.contains("hush"), "{all}");
    });
}

#[test]
fn what_is_computed_from_a_secret_shows_nowhere() {
    let load = |keys: &str| {
        format!(
            "read.file = 'in.csv'\nwrite = {{ table = 't', create = true }}\nmax_rejects = 1\n{keys}"
        )
    };
    for (step, expected) in [
        (load("filter = 'CAST(upper(left(:token, 2)) || id AS integer) > 0'"), "reads a secret"),
        (load("filter = 'id = 0 OR CAST(left(:token, 2) AS date) IS NULL'"), "reads a secret"),
        (load("filter = 'CAST(left(echo.said, 2) || id AS integer) > 0'"), "reads a secret"),
        (load("columns.x = 'left(:token, 2)'\ndrop = ['x']\nfilter = 'CAST(x AS date) IS NULL'"), "reads a secret"),
        (load("lookups.l = { table = 'keys', on.k = 'left(:token, 2)' }"), "no row with k = "),
        (load("columns.x = 'left(:token, 2)'"), "computed from a secret"),
        (load("columns = { y = 'left(:token, 2)', x = 'y' }\ndrop = ['y']"), "computed from a secret"),
        ("decide = [{ when = \"CAST(left(:token, 2) AS integer) > 0\", code = 'A' }, { code = 'B' }]".into(), "reads a secret"),
        ("sql = 'INSERT INTO keys (n) VALUES (CAST(upper(substr(:token, 1, 4)) AS integer))'".into(), "statement 1"),
        ("command = ['sh', '-c', 'echo $0 | tr a-z A-Z | cut -c 1-9; false', '${token}']".into(), "***"),
    ] {
        on_both(|desk| {
            desk.write("in.csv", "id\n1\n");
            desk.db.execute("CREATE TABLE keys (k text, n integer CHECK (n > 0))");
            desk.write(
                "job.toml",
                format!(
                    "name = 'j'\nparameters.token.secret = true\n\
                     [[step]]\nname = 'echo'\ncommand = ['echo', '${{token}}']\npublish = 'said'\n\
                     [[step]]\nname = 'last'\n{step}"
                ),
            );
            let ran = desk.run("run job.toml token=żq81-hush-hush");
            let stored = desk.path("state").exists().then(|| everything(desk, &[]));
            let all = format!("{ran:?}{stored:?}");
            assert!(all.contains(expected) && !all.to_lowercase().contains("żq"), "{step}: {all}");
        });
    }
}

#[test]
fn a_secret_in_a_path_or_a_published_value_is_not_stored_and_not_lost() {
    on_both(|desk| {
        desk.write("in-hush-hush.csv", FIVE);
        desk.write(
            "job.toml",
            r#"
            name = "secret"
            parameters = { token = { secret = true } }
            [[step]]
            name = "echo"
            command = ["echo", "Bearer ${token}"]
            publish = "said"
            [[step]]
            name = "copy"
            read = { file = "in-${token}.csv" }
            write = { file = "out-${token}.csv" }
            chunk_size = 2
            [[step]]
            name = "use"
            command = ["sh", "-c", "echo $0 > header", "${echo.said}"]
            "#,
        );
        desk.trip_commit(2);
        desk.error(1, "run job.toml token=hush-hush");
        desk.untrip();
        desk.json(0, "restart 1 token=hush-hush");
        assert_eq!(desk.read("out-hush-hush.csv"), FIVE);
        assert_eq!(desk.read("header"), "Bearer hush-hush\n");
        let all = everything(desk, &["run job.toml token=hush-hush"]);
        assert!(all.contains("already complete") && !all.contains("hush"), "{all}");
    });
}

#[test]
fn a_password_shows_nowhere() {
    on_postgres(|desk| {
        // The scratch server asks for none, and so takes any.
        let url = desk
            .db
            .url()
            .replacen('@', ":hush-hush@", 1)
            .replace(desk.db.url().rsplit('/').next().unwrap(), "no_such_database");
        let step = |db: &str| {
            format!(
                "[[step]]\nname = 's{}'\ndb = '{db}'\nsql = 'SELECT 1'\nretry = 1\non.FAILED = {{ to = 'last', recovers = true }}\n",
                db.len()
            )
        };
        let last = "[[step]]\nname = 'last'\nread = { db = '${url}', table = 't' }\nwrite.file = 'out.csv'\nretry = 1";
        desk.write(
            "job.toml",
            format!("name = 'password'\nparameters.url = {{}}\n{}{last}", step(&url)),
        );
        desk.write("faulty.toml", format!("name = 'x'\n[[step]]\nname = 's'\nread = '{url}'\ncommand = '{url}'\ndbs = '{url}${{'\nmax_rejects = '{url}'"));
        desk.write("broken.toml", format!("db = {url}"));
        let run = format!("run job.toml url={url}");
        let all = everything(desk, &[&run, "check faulty.toml", "check broken.toml"]);
        assert_has(&all, &["no_such_database", "read must be a table"]);
        assert!(!all.contains("hush"), "{all}");
    });
}

#[test]
fn a_reject_with_a_hidden_secret_is_not_replayed_as_it_is_stored() {
    on_both(|desk| {
        let job = |rule: &str| {
            let step = "name = 'load'\nread.file = 'in.csv'\nmax_rejects = 1\n\
                        write = { table = 't', key = ['id'], create = true }";
            let job = format!("name = 'j'\nparameters.pin.secret = true\n[[step]]\n{step}\n{rule}");
            desk.write("job.toml", job);
        };
        desk.write("in.csv", "id,code\n1,A7\n2,B1429\n");
        job("require = { 'it is too long' = 'length(code) < 3' }");
        desk.json(0, "run job.toml pin=42");
        let reject = &desk.json(0, "rejects 1 --to bad.csv")[0];
        assert_eq!((&reject["raw"], &reject["redacted"]), (&"2,B1***9".into(), &true.into()));

        job("");
        assert_has(&desk.error(7, "replay 1 --with pin=42"), &["hidden", "line 3"]);
        assert_has(&desk.error(7, "replay 1 bad.csv --with pin=42"), &["still has ***"]);
        desk.write("bad.csv", desk.read("bad.csv").replace("***", "42"));
        desk.json(0, "replay 1 bad.csv --with pin=42");
        assert_eq!(desk.rows("SELECT code FROM t ORDER BY id"), ["A7", "B1429"]);
    });
}
