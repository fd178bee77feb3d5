//! Restarts and backfills.

use batch_core::{Remedy, Setting};
use batch_flow::Launch;
use batch_jobs::{
    Backfill, JobSpec, LoadInput, LoadPlan, LoadSpec, Outcome, Request, Runner, TableSpec,
};

use crate::support::{completed, failed, on_both};

fn stock() -> LoadSpec {
    let writing = TableSpec { key: Some(vec!["sku".into()]), ..TableSpec::default() };
    LoadSpec { table: "stock".into(), writing, ..LoadSpec::default() }
}

#[test]
fn a_restart_needs_only_the_instance() {
    on_both(|fixture| {
        let file = fixture.write("in.csv", "sku,units\nmug,4\ntray\n");
        let error =
            failed(fixture.start(JobSpec::Load(stock().into(), LoadInput::Files(vec![file])), 0));
        assert!(error.message.starts_with("1 record is bad"), "{error:?}");

        let mut request = fixture.restart(1).unwrap();
        assert_eq!(request.launch.work_dir, Some(fixture.path("work")));
        request.launch.max_rejects = Some(1.into());
        let report = completed(fixture.run(request).unwrap());
        assert_eq!((report.attempt, report.totals.inserted, report.totals.rejected), (2, 1, 1));
    });
}

#[test]
fn a_backfill_ends_at_a_failure_unless_it_keeps_going() {
    on_both(|fixture| {
        let step = "name = 'load'\nread.file = '${n}.csv'\nwrite = { table = 't', key = ['id'], create = true }";
        let job = fixture
            .write("job.toml", &format!("name = 'j'\nparameters.n = {{}}\n[[step]]\n{step}"));
        fixture.write("1.csv", "id\n1\n");
        fixture.write("3.csv", "id\n3\n");
        let launch = Launch { parameters: vec![("n".into(), "1..3".into())], ..fixture.launch() };
        let request = Request::new(JobSpec::File(job), launch).unwrap();
        let mut backfill = Backfill::each_value(&fixture.app, request, "n").unwrap();
        let run = |backfill: &Backfill| {
            let outcomes = Runner::new(&fixture.app).backfill(backfill);
            let told = outcomes.map(|(label, outcome)| match outcome {
                Outcome::AlreadyComplete(..) => format!("{label} passed over"),
                outcome if outcome.error().is_some() => format!("{label} failed"),
                _ => format!("{label} ran"),
            });
            told.collect::<Vec<_>>()
        };
        assert_eq!(run(&backfill), ["n=1 ran", "n=2 failed"]);
        backfill.keep_going = true;
        assert_eq!(run(&backfill), ["n=1 passed over", "n=2 failed", "n=3 ran"]);
    });
}

#[test]
fn separate_loads_must_not_delete_each_others_rows() {
    on_both(|fixture| {
        let files = ["a.csv", "b.csv"].map(|name| fixture.write(name, "sku\nmug\n"));
        let mut load = stock();
        load.writing.delete_missing = true;
        let plan = |load| LoadPlan::new(&fixture.app, load, &files, fixture.launch());
        let error = plan(load.clone()).err().unwrap();
        assert_eq!(Remedy::named_in(error.hint().unwrap()), [Remedy::Set(Setting::Together, None)]);
        assert!(matches!(plan(LoadSpec { together: true, ..load }), Ok(LoadPlan::One(_))));
    });
}
