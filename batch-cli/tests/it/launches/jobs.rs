//! Exclusive jobs, and reject limits that are given at a restart.

use super::amounts;
use crate::support::{Ran, assert_has, on_both, wait_until};

const EXCLUSIVE: &str = "name = 'daily'\nexclusive = true\nparameters.day = { type = 'integer' }\n\
    [[step]]\nname = 'work'\ncommand = ['sh', 'work.sh']";

#[test]
fn an_exclusive_job_waits_for_its_failed_instance() {
    on_both(|desk| {
        desk.write("job.toml", EXCLUSIVE);
        desk.write("work.sh", "test ! -e broken");
        desk.json(0, "run job.toml day=1");
        desk.write("broken", "");
        desk.json(1, "run job.toml day=2");
        assert_has(&desk.error(7, "run job.toml day=3"), &["instance 2", "day=2", "restart 2"]);
        desk.error(7, "run job.toml day=1 --again");
        desk.error(4, "run job.toml day=1");
        desk.json(1, "run job.toml day=2");
        desk.write("work.sh", "true");
        desk.json(0, "abandon 2 --reason skipped");
        desk.json(0, "run job.toml day=3");
    });
}

#[test]
fn of_simultaneous_launches_of_an_exclusive_job_one_runs() {
    on_both(|desk| {
        desk.write("job.toml", EXCLUSIVE);
        desk.write("work.sh", "until test -e go; do sleep 0.05; done");
        desk.run("migrate").exits(0);
        let launch = |day| desk.command(&format!("run job.toml day={day}")).spawn().unwrap();
        let mut launches: Vec<_> = (1..=5).map(launch).collect();
        wait_until(|| launches.iter_mut().filter_map(|it| it.try_wait().unwrap()).count() >= 4);
        desk.write("go", "");
        let ended = launches.into_iter().map(|it| Ran::from(it.wait_with_output().unwrap()).code);
        let mut codes: Vec<_> = ended.flatten().collect();
        codes.sort_unstable();
        assert_eq!(codes, [0, 5, 5, 5, 5]);
    });
}

const TWO_LOADS: &str = "name = 'nightly'\n\
    [[step]]\nname = 'a'\nread.file = 'a.csv'\nwrite.table = 'a'\n\
    [[step]]\nname = 'b'\nread.file = 'b.csv'\nwrite.table = 'b'";

#[test]
fn a_limit_at_a_restart_is_for_the_failed_step_and_is_remembered() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE a (amount integer); CREATE TABLE b (amount integer)");
        desk.write("job.toml", TWO_LOADS);
        desk.write("a.csv", "amount\n1\nx\ny\nz\n");
        desk.write("b.csv", "amount\n2\nx\ny\n");
        desk.json(1, "run job.toml --max-rejects 1");
        desk.trip("INSERT", "a", "NEW.amount = 1");
        desk.json(1, "restart 1 --max-rejects 3");
        desk.untrip();
        desk.json(1, "restart 1");
        assert_eq!([amounts(desk, "a"), amounts(desk, "b")], ["1", ""]);

        // The first launch's limit still holds for the second step.
        desk.write("b.csv", "amount\n2\nx\n");
        desk.json(0, "restart 1");
        assert_eq!(amounts(desk, "b"), "2");
    });
}
