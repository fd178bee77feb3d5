//! Incremental reads, as a job file and the command line ask for them.

use crate::support::on_both;

const JOB: &str = r#"
    name = "copy"
    incrementer = "n"
    parameters = { n = { type = "integer" } }
    [[step]]
    name = "copy"
    read = { table = "s", incremental = { column = "id" } }
    write = { table = "t", key = ["id"], create = true }
"#;

#[test]
fn a_full_refresh_is_a_flag_and_a_key() {
    on_both(|desk| {
        desk.write("s.csv", "id,v\n1,a\n2,b\n");
        desk.run("load s.csv --table s --key id").exits(0);
        desk.write("job.toml", JOB);
        desk.write("always.toml", format!("full_refresh = true\n{JOB}"));
        let runs = ["job.toml", "job.toml", "job.toml --full-refresh", "job.toml", "always.toml"];
        let read = |run| desk.json(0, &format!("run {run} --next"))["totals"]["read"].clone();
        assert_eq!(runs.map(read), [2, 0, 2, 0, 2]);
    });
}
