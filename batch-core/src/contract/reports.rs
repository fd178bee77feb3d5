//! Reading many instances at once, and long lists a page at a time.

use chrono::NaiveDate;

use super::{ReportingRepository, fixture::*};
use crate::BatchStatus::*;

fn date(day: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(2031, 1, day).unwrap()
}

fn dated(day: u32, shop: i64) -> Launch {
    let own = [Parameter::identifying("date", date(day)), Parameter::identifying("shop", shop)];
    let parameters: JobParameters = own.into_iter().collect();
    Launch { key: InstanceKey::of("close", &parameters), parameters, ..Launch::of("close", 0) }
}

/// Every page in turn. Only the last may be short, and none is empty.
fn pages<T>(size: usize, fetch: impl Fn(Option<&Cursor>) -> Result<Page<T>>) -> Vec<T> {
    let (mut all, mut after) = (Vec::new(), None);
    loop {
        let Page { items, next } = fetch(after.as_ref()).unwrap();
        assert!(items.len() == size || (next.is_none() && (1..size).contains(&items.len())));
        all.extend(items);
        after = next;
        if after.is_none() {
            return all;
        }
    }
}

pub fn jobs_count_what_is_unfinished_in_its_latest_revision(repository: &dyn ReportingRepository) {
    assert_eq!(repository.jobs().unwrap(), []);
    let late = dated(2, 1).run(repository).end(Failed).id;
    let wrong = dated(3, 1).run(repository).end(Failed);
    let corrected = Run::claim(repository, &dated(3, 1).revision(Some(&wrong), None)).unwrap();
    let corrected = corrected.end(Completed).id;
    let failed = [1, 2].map(|shop| dated(5, shop).run(repository).end(Failed).id);
    let lost = dated(5, 3).run(repository).lease.instance;
    let live = dated(6, 1).run(repository);
    let stopped = Launch::of("Archive", 1).run(repository).end(Stopped).id;
    let restarted = dated(2, 1).run(repository);
    restarted.end(Completed);

    let close = JobSummary {
        name: "close".into(),
        last_success: restarted.execution().ended_at,
        dates: Some((date(2), date(6))),
        running: 1,
        failed: 2,
        stopped: 0,
        lost: 1,
    };
    let archive = JobSummary { name: "Archive".into(), stopped: 1, ..JobSummary::default() };
    assert_eq!(repository.jobs().unwrap(), [archive, close]);
    assert_eq!(repository.job_names().unwrap(), ["Archive", "close"]);

    let day = |day, status, instances, newest| Day { date: date(day), status, instances, newest };
    assert_eq!(
        repository.days("close", date(3)..=date(5)).unwrap(),
        [day(3, Completed, 1, corrected), day(5, Failed, 2, failed[1]), day(5, Unknown, 1, lost)]
    );
    assert_eq!(repository.days("Archive", date(1)..=date(31)).unwrap(), []);

    let ids =
        |filter| Vec::from_iter(repository.instances(&filter).unwrap().iter().map(|it| it.id));
    let unfinished = InstanceFilter { unfinished: true, ..InstanceFilter::default() };
    assert_eq!(ids(unfinished.clone()), [stopped, live.lease.instance, lost, failed[1], failed[0]]);
    assert_eq!(ids(InstanceFilter { status: Some(Failed), ..unfinished }), [failed[1], failed[0]]);
    assert_eq!(ids(InstanceFilter { date: Some(date(2)), ..InstanceFilter::default() }), [late]);
}

pub fn a_summary_has_the_last_attempt_and_the_routes_totals(repository: &dyn ReportingRepository) {
    let mut first = Run::of_day(repository, 1);
    let mut replaced = first.visit(0);
    first.record(&mut replaced, outcome("i9"));
    first.end(Stopped);
    let mut second = Run::of_day(repository, 1);
    for (position, fates) in [(0, "i2"), (1, "u1f1")] {
        let mut work = second.visit(position);
        second.record(&mut work, outcome(fates));
    }
    let instance = second.end(Failed);
    let _other = Run::of_day(repository, 2);

    let [other, own] =
        repository.summaries(&InstanceFilter::default()).unwrap().try_into().unwrap();
    let JobExecution { exit, error, started_at, ended_at, .. } = second.execution();
    let totals = Counts { read: 4, inserted: 2, updated: 1, filtered: 1, ..Counts::default() };
    let exit_code = exit.code;
    assert_eq!(own, InstanceSummary { instance, totals, exit_code, error, started_at, ended_at });
    assert_eq!((other.totals, other.ended_at), (Counts::default(), None));
}

pub fn rejects_are_grouped_and_paged(repository: &dyn ReportingRepository) {
    let mut run = Run::of_day(repository, 1);
    let mut work = run.visit(0);
    let visit = work.visit();
    let bad = |line: u64| {
        let reason = if line.is_multiple_of(3) {
            "under 5".into()
        } else {
            format!("\"{line}x\" is no number")
        };
        Reject { reason, ..reject(line) }
    };
    for lines in [7..13, 1..7] {
        run.record(&mut work, Outcome { rejects: lines.map(bad).collect(), ..outcome("r6") });
    }
    let blocking = vec![bad(15), reject(16)];
    repository.save_blocking(&run.lease, work.step, stream(blocking)).unwrap();
    let groups = || -> Vec<_> {
        let told = |it: RejectGroup| {
            format!("{} {}: {}+{}", it.number, it.title(), it.committed, it.blocking)
        };
        repository.reject_groups(visit).unwrap().into_iter().map(told).collect()
    };
    assert_eq!(groups(), ["1 … is no number: 8+0", "2 under 5: 4+1", "3 bad: 0+1"]);

    let paged =
        |group, size| pages(size, |after| repository.reject_page(visit, group, after, size));
    assert_eq!(paged(None, 7), all(repository.rejects(visit)));
    let lines: Vec<_> = paged(Some(2), 2).iter().map(|it| it.reject.line).collect();
    assert_eq!(lines, [3, 6, 9, 12, 15]);
    assert_eq!(repository.rejects_at(visit, None, 4).unwrap()[0].reject, bad(4));
    assert_eq!(repository.rejects_at(visit, Some("other"), 4).unwrap(), []);
    let astray = repository.reject_page(visit, None, Some(&Cursor("x".into())), 1);
    assert!(matches!(astray, Err(Error::Invalid(_))));

    run.end(Failed);
    Run::of_day(repository, 1).resume(&work);
    assert_eq!(groups(), ["1 … is no number: 8+0", "2 under 5: 4+0"]);
}

pub fn changes_are_paged_across_blocks(repository: &dyn ReportingRepository) {
    let mut run = Run::of_day(repository, 1);
    let mut work = run.visit(0);
    for ordinals in [0..3, 3..4, 4..5, 5..6, 6..12] {
        let fates = format!("u{}", ordinals.end - ordinals.start);
        let changes = Vec::from_iter(ordinals.map(|at| change(Some(at), "44"))).into();
        run.record(&mut work, Outcome { changes, ..outcome(&fates) });
    }
    let expected = all(repository.changes(work.visit(), ChangeFilter::All));
    for size in [1, 3, 5, 12, 20] {
        let paged = pages(size, |after| repository.change_page(work.visit(), after, size));
        assert_eq!(paged, expected);
    }
}

pub fn manifests_are_found_by_their_keys_range_or_their_deletions(
    repository: &dyn ReportingRepository,
) {
    let pin = |day, form: &str, keys, deletes: bool| {
        let input = Manifest { key_form: form.into(), ..manifest("t") };
        let (run, mut work, id) = Run::pinned(repository, day, &input, keys);
        if deletes {
            let changes = vec![change(None, "7")].into();
            run.record(&mut work, Outcome { deleted: 1, changes, ..Outcome::default() });
        }
        (id, run.end(Completed).id)
    };
    // Longer than an entry of an index may be.
    let long = |last: u8| Vec::from_iter((0..9000_u32).map(|n| (n * n / 7) as u8).chain([last]));
    let early = pin(1, "text", vec![block(0, b"c", b"d"), block(10, b"a", b"b")], false);
    let late = pin(2, "text", vec![block(0, b"d", b"f")], false);
    let deleting = pin(3, "text", Vec::new(), true);
    let lengthy = pin(4, "bytes", vec![block(0, &long(1), &long(3))], false);

    let forms = repository.key_forms("t").unwrap().into_iter().map(|it| it.manifest.key_form);
    assert_eq!(forms.collect::<std::collections::BTreeSet<_>>().len(), 2);
    assert_eq!(repository.key_forms("t").unwrap().len(), 2);
    assert_eq!(repository.key_forms("other").unwrap(), []);
    let search = KeySearch { table: "t", form: "text", key: b"d", before: None, most: 9 };
    let near = |search| repository.manifests_near(&search).unwrap();
    assert_eq!(near(search), [deleting, late, early]);
    assert_eq!(near(KeySearch { before: Some(deleting.0), most: 1, ..search }), [late]);
    assert_eq!(near(KeySearch { key: b"a", ..search }), [deleting, early]);
    assert_eq!(near(KeySearch { key: b"g", ..search }), [deleting]);
    let between = long(2);
    assert_eq!(near(KeySearch { form: "bytes", key: &between, ..search }), [lengthy]);
    let narrow = pin(5, "text", vec![block(0, b"ka", b"ka1")], false);
    for key in [&b"ka"[..], b"ka0z", b"ka1"] {
        assert_eq!(near(KeySearch { key, ..search }), [narrow, deleting]);
    }

    let input = Manifest { key_form: "computed".into(), ..manifest("t") };
    let (run, mut work, id) = Run::pinned(repository, 6, &input, vec![block(0, b"a", b"b")]);
    let row_keys = block(0, b"xa", b"xc");
    run.record(&mut work, Outcome { row_keys: Some(row_keys.clone()), ..outcome("i2") });
    let instance = run.end(Completed).id;
    assert_eq!(near(KeySearch { form: "computed", key: b"xb", ..search }), [(id, instance)]);
    assert_eq!(near(KeySearch { form: "computed", key: b"xd", ..search }), []);
    assert_eq!(all(repository.row_keys(work.visit(), Some(b"xb"))), [row_keys]);
    assert_eq!(all(repository.row_keys(work.visit(), Some(b"xd"))), []);
}

/// The visits of every instance, the newest instance first.
fn all_visits(repository: &dyn ReportingRepository) -> Vec<(JobInstance, Visit)> {
    let instances = repository.instances(&InstanceFilter::default()).unwrap().into_iter();
    instances.map(|it| (it.clone(), repository.visits(it.id).unwrap().remove(0))).collect()
}

pub fn a_superseded_manifest_is_not_searched(repository: &dyn ReportingRepository) {
    super::ledger::a_manifest_supersedes_the_visits_last(repository);
    let (instance, visit) = all_visits(repository).remove(0);
    let search = KeySearch { table: "receipts", form: "", key: b"k", before: None, most: 9 };
    let found = repository.manifests_near(&search).unwrap();
    assert_eq!(found, [(visit.manifest.unwrap(), instance.id)]);
    assert_eq!(repository.manifests_near(&KeySearch { table: "other", ..search }).unwrap(), []);
}

pub fn any_text_can_be_searched_for(repository: &dyn ReportingRepository) {
    super::ledger::any_text_comes_back_as_it_went_in(repository);
    let (text, visit) = (super::ledger::AWKWARD_TEXT, all_visits(repository)[0].1.id);
    assert_eq!(repository.key_forms(text).unwrap()[0].manifest.source, text);
    assert_eq!(repository.reject_groups(visit).unwrap()[0].example, text);
    assert_eq!(repository.rejects_at(visit, Some(text), 1).unwrap().len(), 1);
    assert_eq!(repository.jobs().unwrap()[0].name, text);
}

pub fn a_purge_drops_the_groups_of_rejects(repository: &dyn ReportingRepository) {
    super::ledger::a_purge_drops_only_the_detail_of_finished_instances(repository);
    for (instance, visit) in all_visits(repository) {
        let groups = repository.reject_groups(visit.id).unwrap();
        assert_eq!(groups.is_empty(), instance.purged_at.is_some());
    }
}

pub fn the_last_purged_load_is_found_by_table_and_key_form(repository: &dyn ReportingRepository) {
    let load = |day, table, form: &str, keys| {
        let input = Manifest { key_form: form.into(), ..manifest(table) };
        let (run, _, _) = Run::pinned(repository, day, &input, keys);
        run.end(Completed).id
    };
    let keys = || vec![block(0, b"a", b"z")];
    let last_purged = |table, form| repository.last_purged(table, form).unwrap();
    load(1, "t", "text", keys());
    let (text, bytes) = (load(2, "t", "text", keys()), load(3, "t", "bytes", keys()));
    load(4, "other", "text", keys());
    assert_eq!(last_purged("t", "text"), None);

    let ended_before = chrono::Utc::now() + chrono::TimeDelta::hours(1);
    repository.purge(&Purge { ended_before, job: None }).unwrap();
    load(5, "t", "text", keys());
    // An empty input has no keys either, but is not purged.
    load(6, "t", "text", Vec::new());
    assert_eq!([last_purged("t", "text"), last_purged("t", "bytes")], [Some(text), Some(bytes)]);
    assert_eq!([last_purged("t", "number"), last_purged("u", "text")], [None, None]);
}
