//! A task's checkpoint is only as good as the files that the task has put into the work folder.

use std::{fs, path::Path};

use batch_flow::{Job, Launch, Launcher, Step, testing::List};

use crate::support::{Script, memory, named, on_every_repository, story};

/// Fetches five pages, one to a call, and then counts the files in the work folder.
struct Paging {
    script: Script,
    fetched: List<u32>,
    counted: List<usize>,
    job: Job,
}

impl Paging {
    /// Only the pages from `first_spooled` on are written to the work folder.
    fn new(first_spooled: u32) -> Self {
        let (script, fetched, counted) = (Script::default(), List::default(), List::default());
        let (acts, log, counts) = (script.clone(), fetched.clone(), counted.clone());
        let prepare = Step::run("prepare", |task| {
            fs::create_dir_all(&task.work_dir)?;
            Ok(fs::write(task.work_dir.join("settings"), "")?)
        });
        let fetch = Step::run("fetch", move |task| {
            acts.act("fetch")?;
            let page = task.checkpoint.get("page")?.unwrap_or(1);
            log.edit(|log| log.push(page));
            if page >= first_spooled {
                fs::create_dir_all(task.work_dir.join("pages"))?;
                fs::write(task.work_dir.join(format!("pages/{page}")), "records")?;
            }
            task.checkpoint.put("page", page + 1)?;
            if page < 5 {
                task.repeat();
            }
            Ok(())
        });
        let count = Step::run("count", move |task| {
            let files = |folder: &Path| fs::read_dir(folder).map_or(0, Iterator::count);
            let found = [files(&task.work_dir), files(&task.work_dir.join("pages"))];
            counts.edit(|counts| counts.extend(found));
            Ok(())
        });
        let job = named().start(prepare.rerun()).next(fetch).next(count).build().unwrap();
        Self { script, fetched, counted, job }
    }

    /// Launches the job on a machine whose work folders are in `root`. It fails after so many pages.
    fn launch(&self, launcher: &Launcher, root: &Path, pages: usize) -> String {
        self.script.set("fetch", &[vec![""; pages], vec!["fail"]].concat());
        story(
            &launcher
                .launch(&self.job, &Launch { work_dir: Some(root.into()), ..Launch::default() }),
        )
    }
}

const FAILED: &str = "prepare fetch: FAILED";
const COMPLETED: &str = "prepare fetch count: COMPLETED";

#[test]
fn a_task_starts_over_when_its_files_are_gone() {
    on_every_repository(|launcher| {
        let (paging, [old, new]) = (Paging::new(1), [(); 2].map(|()| tempfile::tempdir().unwrap()));
        assert_eq!(paging.launch(launcher, old.path(), 2), FAILED);
        assert_eq!(paging.launch(launcher, new.path(), 9), COMPLETED);
        assert_eq!(paging.fetched.items(), [1, 2, 1, 2, 3, 4, 5]);
        assert_eq!(paging.counted.items(), [2, 5], "later steps find only the job's own files");
    });
}

#[test]
fn a_task_does_not_go_on_in_the_folder_of_an_earlier_start() {
    let (paging, launcher) = (Paging::new(1), memory());
    let [one, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    assert_eq!(paging.launch(&launcher, one.path(), 1), FAILED);
    assert_eq!(paging.launch(&launcher, other.path(), 3), FAILED);
    assert_eq!(paging.launch(&launcher, one.path(), 9), COMPLETED);
    assert_eq!(paging.counted.items(), [2, 5]);
}

#[test]
fn a_task_goes_on_when_its_files_are_there() {
    let (paging, launcher, root) = (Paging::new(1), memory(), tempfile::tempdir().unwrap());
    assert_eq!(paging.launch(&launcher, root.path(), 2), FAILED);
    assert_eq!(paging.launch(&launcher, root.path(), 9), COMPLETED);
    assert_eq!(paging.fetched.items(), [1, 2, 3, 4, 5]);
}

#[test]
fn a_task_that_has_written_no_file_goes_on_anywhere() {
    let (paging, launcher) = (Paging::new(3), memory());
    let [old, new] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    assert_eq!(paging.launch(&launcher, old.path(), 2), FAILED);
    assert_eq!(paging.launch(&launcher, new.path(), 9), COMPLETED);
    assert_eq!(paging.fetched.items(), [1, 2, 3, 4, 5]);
}
