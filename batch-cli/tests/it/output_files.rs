//! How files are replaced and archived, and what becomes of their drafts.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, chown, symlink},
    path::PathBuf,
};

use crate::support::{Desk, FIVE, Ran, assert_has, on_both, on_sqlite};

const EXPORT: &str = "export --table receipts --to out/r.csv --chunk-size 2";
/// A user and a group that the tests do not run as.
const STRANGER: u32 = 4343;

fn fill(desk: &Desk<'_>) {
    desk.write("in.csv", FIVE);
    desk.json(0, "load in.csv --table receipts --key receipt_id");
    desk.write("bad.csv", "id,n\n1,1\n1,2\n");
    desk.json(0, "load bad.csv --table bad --key id --max-rejects 1");
}

/// Runs a command so that it fails at its commit of this number.
fn fail_at(desk: &Desk<'_>, commit: u32, command: &str) {
    desk.trip_commit(commit);
    desk.error(1, command);
    desk.untrip();
}

fn names(desk: &Desk<'_>, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(desk.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn drafts(desk: &Desk<'_>) -> Vec<PathBuf> {
    let hidden = names(desk, "out").into_iter().filter(|name| name.starts_with('.'));
    hidden.map(|name| desk.path("out").join(name)).collect()
}

/// The mode, owner and group.
fn access(desk: &Desk<'_>, name: &str) -> (u32, u32, u32) {
    let metadata = fs::metadata(desk.path(name)).unwrap();
    (metadata.mode() & 0o777, metadata.uid(), metadata.gid())
}

/// The commands that write a file, each with the file whose access it must keep and the new file.
const WRITERS: [(&str, &str, &str); 4] = [
    ("export --table receipts --to out/a.csv", "out/a.csv", "out/a.csv"),
    ("export --table receipts --to out/a.parquet", "out/a.parquet", "out/a.parquet"),
    ("rejects 2 --to out/b.csv", "out/b.csv", "out/b.csv"),
    ("load c.csv --table c --key receipt_id --archive out", "c.csv", "out/c.csv"),
];

#[test]
fn a_new_file_keeps_the_mode_owner_and_group_of_the_old_one() {
    on_sqlite(|desk| {
        fill(desk);
        for (command, old, new) in WRITERS {
            desk.write(old, FIVE);
            fs::set_permissions(desk.path(old), Permissions::from_mode(0o640)).unwrap();
            if chown(desk.path(old), Some(STRANGER), Some(STRANGER)).is_err() {
                eprintln!("SKIPPED: only root can test another owner and group");
            }
            let before = access(desk, old);
            desk.json(0, command);
            assert_eq!(access(desk, new), before, "{command}");
        }
        assert!(drafts(desk).is_empty());
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_new_file_has_the_acl_of_the_old_one_and_not_that_of_its_folder() {
    use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};
    const ACCESS: &str = "system.posix_acl_access";
    // The kernel's form of "owner rw, this user r, group none, mask r, others none".
    let letting_read = |user: u32| {
        let entries = [(1, 6, !0), (2, 4, user), (4, 0, !0), (0x10, 4, !0), (0x20, 0, !0)];
        let entries = entries.map(|(tag, rights, id): (u32, u32, u32)| [tag | rights << 16, id]);
        [&[2], entries.as_flattened()]
            .concat()
            .iter()
            .flat_map(|it| it.to_le_bytes())
            .collect::<Vec<_>>()
    };
    for own in [None, Some(letting_read(STRANGER + 1))] {
        on_sqlite(|desk| {
            fill(desk);
            fs::create_dir(desk.path("out")).unwrap();
            let (default, flags) = (letting_read(STRANGER), XattrFlags::empty());
            if setxattr(desk.path("out"), "system.posix_acl_default", &default, flags).is_err() {
                return eprintln!("SKIPPED: the file system has no ACLs");
            }
            for (command, old, new) in WRITERS {
                desk.write(old, FIVE);
                let _ = removexattr(desk.path(old), ACCESS);
                fs::set_permissions(desk.path(old), Permissions::from_mode(0o640)).unwrap();
                own.iter().for_each(|acl| setxattr(desk.path(old), ACCESS, acl, flags).unwrap());
                desk.json(0, command);
                let mut buffer = [0; 256];
                let length = getxattr(desk.path(new), ACCESS, &mut buffer[..]).ok();
                assert_eq!(length.map(|length| buffer[..length].to_vec()), own, "{command}");
                assert_eq!(access(desk, new).0, 0o640, "{command}");
            }
        });
    }
}

#[test]
fn the_draft_that_replaces_a_file_is_private_and_gets_the_mode_that_the_file_has_at_the_end() {
    on_sqlite(|desk| {
        fill(desk);
        desk.write("out/r.csv", "old");
        fail_at(desk, 3, EXPORT);
        assert_eq!(fs::metadata(&drafts(desk)[0]).unwrap().mode() & 0o777, 0o600);
        fs::set_permissions(desk.path("out/r.csv"), Permissions::from_mode(0o440)).unwrap();
        desk.json(0, EXPORT);
        assert_eq!((desk.read("out/r.csv"), access(desk, "out/r.csv").0), (FIVE.into(), 0o440));
    });
}

#[test]
fn only_a_regular_file_that_is_no_part_of_a_database_is_replaced() {
    on_sqlite(|desk| {
        fill(desk);
        desk.json(0, "migrate --db other.db");
        Ran::of(&mut desk.script("mkfifo pipe && mkdir folder")).exits(0);
        let links = [("pipe", "to-pipe"), ("other.db-wal", "to-log"), ("loop", "loop")];
        links.iter().for_each(|(target, link)| symlink(target, desk.path(link)).unwrap());
        let before = (names(desk, ""), fs::read(desk.path("other.db")).unwrap());
        let beside = ["other.db", "other.db-wal", "other.db-shm", "other.db-journal"];
        for path in ["pipe", "to-pipe", "folder", "to-log", "loop"].iter().chain(&beside) {
            for command in ["export --table receipts", "rejects 2"] {
                assert_has(&desk.error(2, &format!("{command} --to {path}")), &["is not replaced"]);
            }
        }
        let mut after = names(desk, "");
        after.retain(|name| name != "state" || before.0.contains(name));
        assert_eq!((after, fs::read(desk.path("other.db")).unwrap()), before);
        desk.json(0, "export --table receipts --to sales-journal");

        // A restart looks again.
        fail_at(desk, 2, EXPORT);
        Ran::of(&mut desk.script("mkfifo out/r.csv")).exits(0);
        assert_has(&desk.error(1, EXPORT), &["is not a regular file"]);
        assert!(fs::metadata(desk.path("out/r.csv")).unwrap().file_type().is_fifo());
    });
}

#[test]
fn a_link_stays_a_link_even_if_its_file_is_yet_to_be_written() {
    on_sqlite(|desk| {
        fill(desk);
        for (command, name) in [("export --table receipts", "a.csv"), ("rejects 2", "b.csv")] {
            symlink(format!("out/{name}"), desk.path(name)).unwrap();
            for _then_again in 0..2 {
                desk.json(0, &format!("{command} --to {name}"));
                assert!(desk.path(name).is_symlink() && desk.path("out").join(name).is_file());
            }
        }
    });
}

#[test]
fn a_lost_or_damaged_draft_is_written_again_with_true_counts_and_rejects() {
    let damages: [fn(&PathBuf); 3] = [
        |draft| fs::remove_file(draft).unwrap(),
        |draft| fs::write(draft, "r").unwrap(),
        |draft| fs::write(draft, vec![b'x'; fs::read(draft).unwrap().len()]).unwrap(),
    ];
    on_sqlite(|desk| {
        // XML cannot hold the first record.
        desk.write("in.csv", "id,v\n1,\u{1}\n2,b\n3,c\n");
        desk.json(0, "load in.csv --table t --key id");
        for (format, rejected) in [("xml", 1), ("parquet", 0)] {
            let file = desk.path(&format!("out/t.{format}"));
            let export =
                format!("export --table t --to out/t.{format} --chunk-size 2 --max-rejects 1");
            desk.json(0, &export);
            let whole = fs::read(&file).unwrap();
            for (is_sealed, damage) in
                [false, true].iter().flat_map(|it| damages.map(|how| (*it, how)))
            {
                if is_sealed {
                    // A folder in the way of the file stops the restart once it has sealed the draft.
                    fail_at(desk, 3, &export);
                    fs::remove_file(&file).unwrap();
                    fs::create_dir(&file).unwrap();
                    desk.error(1, &export);
                    fs::remove_dir(&file).unwrap();
                } else {
                    fail_at(desk, 2, &export);
                }
                // An earlier file of the same length must not pass for the published draft.
                fs::write(&file, vec![b'y'; whole.len()]).unwrap();
                drafts(desk).iter().for_each(damage);

                let report = desk.json(0, &export);
                assert!(fs::read(&file).unwrap() == whole && drafts(desk).is_empty());
                assert_has(&report["notes"].to_string(), &["started over"]);
                assert_eq!(
                    (&report["totals"]["read"], &report["totals"]["rejected"]),
                    (&3.into(), &rejected.into())
                );
                let rejects = desk.json(0, &format!("rejects {}", report["instance"]));
                assert_eq!(rejects.as_array().unwrap().len(), rejected);
            }
        }
    });
}

#[test]
fn a_draft_that_is_damaged_while_it_is_written_is_not_published() {
    on_sqlite(|desk| {
        let records = crate::support::receipts(1000);
        desk.write("in.csv", &records);
        desk.json(0, "load in.csv --table receipts --key receipt_id");
        let held = desk.hold(&EXPORT.replace("size 2", "size 5"));
        let draft = fs::File::options().write(true).open(&drafts(desk)[0]).unwrap();
        std::os::unix::fs::FileExt::write_all_at(&draft, b"7", 17).unwrap();
        assert_has(&held.finish().exits(1).stderr, &["gone or damaged"]);
        assert!(!desk.path("out/r.csv").exists());
        desk.json(0, &EXPORT.replace("size 2", "size 500"));
        assert!(desk.read("out/r.csv") == records);
    });
}

#[test]
fn a_draft_of_the_first_version_has_no_checksum_and_is_resumed() {
    on_sqlite(|desk| {
        fill(desk);
        fail_at(desk, 2, EXPORT);
        desk.db.execute(
            r#"UPDATE batch_progress SET checkpoint = json_remove(checkpoint, '$."file.draft".checksum')"#,
        );
        assert_eq!(desk.json(0, EXPORT)["steps"][0]["counts"]["read"], 3);
        assert_eq!(desk.read("out/r.csv"), FIVE);
    });
}

const JOB: &str = r#"
name = "report"
[[step]]
name = "write"
read = { table = "receipts" }
write = { file = "out/r.csv" }
"#;

#[test]
fn no_draft_or_snapshot_outlives_its_instance() {
    on_both(|desk| {
        fill(desk);
        let run = "run job.toml --chunk-size 2 --work-dir work --again";
        let copies = || {
            let found = Ran::of(&mut desk.script("find out work -type f -name '.*'")).exits(0);
            found.stdout.lines().count()
        };
        let fail = || {
            desk.write("job.toml", JOB);
            fail_at(desk, 2, run);
            assert_eq!(copies(), 2);
            desk.json(0, "list --limit 1")[0]["instance"].clone()
        };

        let instance = fail();
        fs::remove_file(desk.path("job.toml")).unwrap();
        desk.json(0, &format!("abandon {instance} --reason unwanted"));
        assert_eq!(copies(), 0);

        // The correction writes elsewhere, and has another work folder.
        fail();
        desk.write("job.toml", JOB.replace("out/", "other/"));
        desk.json(0, "run job.toml --correct moved");
        assert_eq!(copies(), 0);

        // As if `abandon` had been killed before it removed the files.
        let instance = fail();
        desk.db.execute(&format!(
            "UPDATE batch_instance SET status = 'ABANDONED' WHERE id = {instance}"
        ));
        desk.json(0, "purge --older-than 0s");
        assert_eq!(copies(), 0);

        fail();
        desk.json(0, "purge --older-than 0s");
        assert_eq!(copies(), 2, "an unfinished instance keeps them");
    });
}

#[test]
fn archiving_removes_what_a_killed_archiving_left_and_trusts_no_link() {
    on_sqlite(|desk| {
        desk.write("in/a.csv", FIVE);
        for name in [".archivingAb3dE9", ".batch-new-Ab3dE9", ".archiving-notes"] {
            desk.write(&format!("done/{name}"), "receipt_id");
        }
        symlink("../in/a.csv", desk.path("done/a.csv")).unwrap();
        desk.json(0, "load in/a.csv --table receipts --key receipt_id --archive done");
        let names = names(desk, "done");
        assert_eq!((names.len(), &*names[0]), (3, ".archiving-notes"), "{names:?}");
        let copy = names.iter().find(|name| name.starts_with("a.") && *name != "a.csv").unwrap();
        assert_has(&desk.error(2, &format!("rejects 1 --to done/{copy}")), &["own input"]);
        assert_eq!(desk.read(&format!("done/{copy}")), FIVE);
    });
}
