//! Manifests, and what became of each record.

use chrono::{TimeDelta, Utc};

use super::fixture::*;
use crate::BatchStatus::*;

/// More than any page.
const MANY: u64 = 2500;
pub(super) const AWKWARD_TEXT: &str = "\0 \\0 \\N \u{FDD0}0 \u{FDD0}1\u{FDD0}\0 '\"\t\r\n 🧾";

pub fn a_manifest_supersedes_the_visits_last(repository: &dyn JobRepository) {
    let keys = || vec![block(0, b"a", b"z")];
    let (run, work, old) = Run::pinned(repository, 1, &manifest("receipts"), keys());
    let mut newer = Manifest { records: 6, ..manifest("receipts") };
    let new = run.pin(&work, &newer, keys());
    let again =
        repository.save_manifest(&run.lease, work.visit(), Some(old), &newer, stream(keys()));
    assert_eq!(again.unwrap(), new);
    assert_eq!(run.visits()[0].manifest, Some(new));

    let (path, version, sha256) = ("a".into(), "1".into(), "ab".into());
    let archived = Some("done/a".into());
    newer.parts = vec![Part { path, version, sha256, archived, ..Part::default() }];
    repository.save_parts(new, &newer.parts).unwrap();
    let [first, second] = repository.manifests(run.lease.instance).unwrap().try_into().unwrap();
    assert_eq!((first.id, first.supersedes, first.manifest), (old, None, manifest("receipts")));
    assert_eq!((second.id, second.supersedes, &second.manifest), (new, Some(old), &newer));
    assert_eq!((second.instance, second.visit), (run.lease.instance, work.visit()));
    assert_eq!(second.step, "load");
}

pub fn a_stream_that_fails_stores_nothing(repository: &dyn JobRepository) {
    fn failing<T: Send + 'static>(items: Vec<T>) -> Stream<'static, T> {
        Box::new(stream(items).chain([Err(Error::Stopped)]))
    }
    let mut run = Run::of_day(repository, 1);
    let work = run.visit(0);
    let keys = failing((0..100).map(|n| block(n * 10, b"", b"")).collect());
    let saved = repository.save_manifest(&run.lease, work.visit(), None, &manifest("t"), keys);
    assert!(matches!(saved, Err(Error::Stopped)));
    assert_eq!(repository.manifests(run.lease.instance).unwrap(), []);
    assert!(repository.save_blocking(&run.lease, work.step, failing(vec![reject(1)])).is_err());
    assert_eq!(all(repository.rejects(work.visit())), []);
}

pub fn key_blocks_are_found_by_their_bytes(repository: &dyn JobRepository) {
    let mut blocks = vec![block(0, b"", b"\0")];
    blocks.extend((1..=255).map(|n| block(u64::from(n) * 10, &[n], &[n, 0, 255])));
    let (_run, _, id) = Run::pinned(repository, 1, &manifest("t"), blocks.clone());
    let holding = |key: Option<&[u8]>| all(repository.key_blocks(id, key));
    assert_eq!(holding(None), blocks);
    assert_eq!(holding(Some(b"")), blocks[..1]);
    assert_eq!(holding(Some(&[200, 0, 255])), blocks[200..=200]);
    assert_eq!(holding(Some(&[200, 1])), []);
}

pub fn fates_and_changes_come_back_in_order_or_by_record(repository: &dyn JobRepository) {
    let mut run = Run::of_day(repository, 1);
    let mut work = run.visit(0);
    let visit = work.visit();
    let early: Vec<_> = (0..MANY).rev().map(|n| change(Some(n), &n.to_string())).collect();
    let (late, deleted) = (vec![change(Some(MANY + 1), "44"); 2], vec![change(None, "7")]);
    let chunk = |changes: &Vec<_>, fates: &str| Outcome {
        changes: changes.clone().into(),
        ..outcome(fates)
    };
    let first = run.record(&mut work, chunk(&early, &format!("u{MANY}")));
    let second = run.record(&mut work, chunk(&late, "i1u1"));
    run.record(&mut work, Outcome { deleted: 1, ..chunk(&deleted, "") });

    let chunks =
        [first, second].map(|it| ChunkFates { first: it.first(), step: it.step, fates: it.fates });
    let fates = |at| all(repository.fates(visit, at));
    assert_eq!(fates(None), chunks);
    assert_eq!(fates(Some(MANY - 1)), chunks[..1]);
    assert_eq!(fates(Some(MANY)), chunks[1..]);
    assert_eq!(fates(Some(MANY + 2)), []);

    let changes = |filter| all(repository.changes(visit, filter));
    assert_eq!(changes(ChangeFilter::Record(MANY + 1)), late);
    assert_eq!(changes(ChangeFilter::Record(MANY)), []);
    assert_eq!(changes(ChangeFilter::Deletions), deleted);
    assert_eq!(changes(ChangeFilter::All), [early, late, deleted].concat());
}

pub fn rejects_come_back_by_file_and_line(repository: &dyn JobRepository) {
    let mut run = Run::of_day(repository, 1);
    let mut work = run.visit(0);
    let at = |file: &str, line| Reject { file: Some(file.into()), ..reject(line) };
    // One line may hold many records, as in minified JSON.
    let mut rejects = vec![at("a.csv", 10), at("B.csv", 11), at("a.csv", 9)];
    rejects.extend((0..MANY).map(|_| at("a.csv", 1)));
    for rejects in [&rejects[..2], &rejects[2..]] {
        let fates = format!("r{}", rejects.len());
        run.record(&mut work, Outcome { rejects: rejects.into(), ..outcome(&fates) });
    }
    rejects.sort_by_key(|it| (it.file.clone(), it.line));
    let stored = all(repository.rejects(work.visit())).into_iter().map(|it| it.reject);
    assert_eq!(stored.collect::<Vec<_>>(), rejects);
}

pub fn blocking_rejects_last_until_they_are_replaced_or_retried(repository: &dyn JobRepository) {
    let mut run = Run::of_day(repository, 1);
    let mut work = run.visit(0);
    run.record(&mut work, Outcome { rejects: vec![reject(5)], ..outcome("r1") });
    for lines in [[1, 2], [3, 7]] {
        repository.save_blocking(&run.lease, work.step, stream(lines.map(reject).into())).unwrap();
    }
    let lines = || -> Vec<_> {
        let rejects = all(repository.rejects(work.visit()));
        rejects.iter().map(|it| (it.reject.line, it.blocking)).collect()
    };
    assert_eq!(run.end(Failed).status, Failed);
    assert_eq!(lines(), [(3, true), (5, false), (7, true)]);
    assert_eq!(run.visits()[0].totals().rejected, 1);
    Run::of_day(repository, 1).resume(&work);
    assert_eq!(lines(), [(5, false)]);
}

pub fn any_text_comes_back_as_it_went_in(repository: &dyn JobRepository) {
    let text = || AWKWARD_TEXT.to_owned();
    let mut run = Launch::of(&text(), 1).run(repository);
    let place = Place { branch: text().into(), position: 0 };
    let mut work = run.start(VisitChoice::New { name: text(), kind: NodeKind::Task, place });
    let manifest = Manifest { source: text(), ..manifest(&text()) };
    run.pin(&work, &manifest, vec![]);
    let key = vec![text(), String::new()];
    let (file, reason, raw) = (Some(text()), text(), text());
    let reject = Reject { file, line: 1, key: key.clone(), reason, raw, redacted: true };
    let change =
        Change { key, column: text(), new: Some(String::new()), ..change(Some(1), &text()) };
    let (rejects, changes) = (vec![reject.clone()], vec![change.clone()].into());
    let checkpoint = values(&text(), text());
    run.record(&mut work, Outcome { rejects, changes, checkpoint, ..outcome("r1u1") });

    assert_eq!((run.instance().job, &run.visits()[0].name), (text(), &text()));
    assert_eq!(run.visits()[0].partitions, [work.progress.clone()]);
    assert_eq!(repository.manifests(run.lease.instance).unwrap()[0].manifest, manifest);
    assert_eq!(all(repository.rejects(work.visit())), [StoredReject { reject, blocking: false }]);
    assert_eq!(all(repository.changes(work.visit(), ChangeFilter::All)), [change]);
}

pub fn the_loads_of_a_table_come_newest_first(repository: &dyn JobRepository) {
    let load = |day, table, fates: Option<&str>| {
        let (run, mut work, id) = Run::pinned(repository, day, &manifest(table), vec![]);
        fates.map(|fates| run.record(&mut work, outcome(fates)));
        (id, fates.is_some())
    };
    let (first, _elsewhere) = (load(1, "t", Some("i1")), load(2, "other", Some("i1")));
    let (unwritten, last) = (load(3, "t", None), load(4, "t", Some("r1")));
    let listed = |before, most| {
        let loads = repository.loads_into(&manifest("t").destination.unwrap(), before, most);
        Vec::from_iter(loads.unwrap().iter().map(|load| (load.stored.id, load.has_commits)))
    };
    assert_eq!(listed(None, 2), [last, unwritten]);
    assert_eq!(listed(Some(unwritten.0), 2), [first]);
}

pub fn a_file_is_found_by_its_path_or_its_digest(repository: &dyn JobRepository) {
    let file = |path: &str, sha256: &str| Part {
        path: path.into(),
        sha256: sha256.into(),
        ..Part::default()
    };
    let input = |table, part| Manifest { parts: vec![part], ..manifest(table) };
    let load = |day, table, part, has_commits| {
        let superseded = input(table, file("superseded.csv", "00"));
        let (run, mut work, _) = Run::pinned(repository, day, &superseded, vec![]);
        let id = run.pin(&work, &input(table, part), vec![]);
        if has_commits {
            run.record(&mut work, outcome("i1"));
        }
        run.end(Completed);
        (id, has_commits)
    };
    let oldest = load(1, "t", file("a.csv", "11"), true);
    let committed = load(2, "t", file("a.csv", "22"), true);
    let unwritten = load(3, "t", file("a.csv", "33"), false);
    let zipped =
        load(4, "t", Part { content_sha256: Some("11".into()), ..file("b.zip", "44") }, true);
    load(5, "other", file("a.csv", "11"), true);

    let destination = &manifest("t").destination.unwrap();
    let found = |paths: &[&str], digests: &[&str]| {
        let loads = repository.loads_of_files(&FileSearch { destination, paths, digests }).unwrap();
        Vec::from_iter(loads.iter().map(|load| (load.stored.id, load.has_commits)))
    };
    assert_eq!(found(&["a.csv"], &[]), [unwritten, committed]);
    assert_eq!(found(&[], &["11"]), [zipped, oldest]);
    assert_eq!(found(&["superseded.csv", "c.csv"], &["00", "44"]), []);
    assert_eq!(found(&["b.zip"], &["11"]), [zipped, oldest], "each load is listed once");
    let purge = Purge { ended_before: Utc::now() + TimeDelta::hours(1), job: None };
    assert_eq!(repository.purge(&purge).unwrap(), 5);
    assert_eq!(found(&["a.csv"], &["11"]), [zipped, unwritten, committed, oldest]);
}

pub fn each_table_of_a_name_gives_its_last_manifest(repository: &dyn JobRepository) {
    let last = |names| repository.last_loads_of_tables(names).unwrap();
    assert_eq!(last(["t", "public.t"]), []);
    let load = |day, destination| {
        let input =
            Manifest { records: day as u64, destination: Some(destination), ..manifest("") };
        Run::pinned(repository, day, &input, vec![]);
        input
    };
    let table = |database: Option<&str>, name: &str| Destination::Table {
        database: database.map(String::from),
        name: name.into(),
    };
    load(1, table(None, "t"));
    let elsewhere = load(2, table(Some("/other.db"), "t"));
    let qualified = load(3, table(None, "public.t"));
    let newest = load(4, table(None, "t"));
    load(5, table(None, "other"));
    load(6, Destination::File("t".into()));
    assert_eq!(last(["t", "public.t"]), [newest, qualified, elsewhere]);
    assert_eq!(last(["u", "u"]), []);
}

pub fn row_keys_come_back_in_order_or_by_their_range(repository: &dyn JobRepository) {
    let mut run = Run::of_day(repository, 1);
    let (mut work, other) = (run.visit(0), run.visit(1));
    // More than a page, with keys that fall as the ordinals rise.
    let blocks =
        Vec::from_iter((0..40).map(|n: u8| block(u64::from(n) * 10, &[99 - n], &[100 - n])));
    for block in &blocks {
        run.record(&mut work, Outcome { row_keys: Some(block.clone()), ..outcome("i10") });
    }
    run.record(&mut work, outcome("i1"));
    assert_eq!(all(repository.row_keys(work.visit(), None)), blocks);
    assert_eq!(all(repository.row_keys(work.visit(), Some(&[98]))), blocks[1..3]);
    assert_eq!(all(repository.row_keys(work.visit(), Some(&[100, 0]))), []);
    assert_eq!(all(repository.row_keys(other.visit(), None)), []);
}

pub fn later_writers_are_listed_with_their_commits(repository: &dyn JobRepository) {
    let load = |day, table, outcome| {
        let (run, mut work, _) = Run::pinned(repository, day, &manifest(table), vec![]);
        run.record(&mut work, outcome);
        run.end(Failed).id
    };
    let later = |than| {
        let writers = repository.writers_after(&manifest("t").destination.unwrap(), than).unwrap();
        writers.iter().map(|it| (it.instance, it.attempts, it.commits)).collect::<Vec<_>>()
    };
    let first = load(1, "t", outcome("i1"));
    load(2, "other", outcome("i1"));
    assert_eq!(later(first), []);
    let accepted = load(3, "t", outcome("s1"));
    let (run, _, _) = Run::pinned(repository, 4, &manifest("t"), vec![]);
    let pinned = run.end(Failed).id;
    assert_eq!(later(first), [(accepted, 1, 1), (pinned, 1, 0)]);
    assert_eq!(later(pinned), []);
    let elsewhere = Destination::Table { database: Some("/other.db".into()), name: "t".into() };
    assert_eq!(repository.writers_after(&elsewhere, first).unwrap(), []);
}

pub fn a_purge_drops_only_the_detail_of_finished_instances(repository: &dyn JobRepository) {
    let runs = [("import", 1), ("import", 2), ("export", 1), ("import", 3), ("import", 4)].map(
        |(job, day)| {
            let mut run = Launch::of(job, day).run(repository);
            let mut work = run.visit(0);
            run.pin(&work, &manifest("t"), vec![block(0, b"a", b"z")]);
            let (rejects, changes) = (vec![reject(1)], vec![change(Some(1), "44")].into());
            run.record(&mut work, Outcome { rejects, changes, ..outcome("r1u1") });
            run
        },
    );
    let [complete, abandoned, other_job, failed, _live] = &runs;
    complete.end(Completed);
    other_job.end(Completed);
    failed.end(Failed);
    repository.abandon(&abandoned.end(Failed), "given up").unwrap();
    let what_stays = || {
        let visits = complete.visits().into_iter().map(|it| (it.id, it.status, it.totals()));
        let JobExecution { status, exit, parameters, started_at, ended_at, .. } =
            complete.execution();
        let manifests = repository.manifests(complete.lease.instance).unwrap().into_iter();
        let manifests = manifests.map(|it| Manifest { detail: Default::default(), ..it.manifest });
        let execution = (status, exit.code, parameters, started_at, ended_at);
        (Vec::from_iter(visits), execution, Vec::from_iter(manifests))
    };
    let before = what_stays();

    let detail = |run: &Run<'_>| {
        let visit = &run.visits()[0];
        let rows = all(repository.key_blocks(visit.manifest.unwrap(), None)).len()
            + all(repository.fates(visit.id, None)).len()
            + all(repository.rejects(visit.id)).len()
            + all(repository.changes(visit.id, ChangeFilter::All)).len();
        assert_eq!(run.instance().purged_at.is_some(), rows == 0);
        let manifest = repository.manifests(visit.instance).unwrap().remove(0).manifest;
        assert_eq!(manifest.is_purged(), rows == 0);
        if rows == 0 {
            let JobExecution { exit, error, .. } = run.execution();
            assert_eq!((&*exit.description, &*visit.exit.description), ("", ""));
            assert!(error.is_none_or(|error| error.message == ErrorReport::PURGED_MESSAGE));
            assert!(visit.partitions.iter().all(|progress| progress.checkpoint.is_empty()));
        }
        rows
    };
    let purge = |hours, job: Option<&str>| {
        let ended_before = Utc::now() + TimeDelta::hours(hours);
        let purged = repository.purge(&Purge { ended_before, job: job.map(String::from) }).unwrap();
        (purged, runs.each_ref().map(detail))
    };
    assert_eq!(purge(-1, None), (0, [4, 4, 4, 4, 4]));
    assert_eq!(purge(1, Some("import")), (2, [0, 0, 4, 4, 4]));
    assert_eq!(purge(1, None), (1, [0, 0, 0, 4, 4]));
    assert_eq!(what_stays(), before);
    assert!(Run::claim(repository, &Launch::of("import", 1).revision(None, None)).is_none());
}
