//! A format and a storage of your own: loads LTSV files from a bucket into a table, and exports a
//! query to the bucket. Run it with `cargo run -p batch-io --example extend`.

mod bucket;
mod ltsv;

use std::io::Write;

use batch_core::BoxError;
use batch_flow::{Job, Launch, Launcher, Step};
use batch_io::{FileTarget, Files, Records, Row, Sources, Tables};
use batch_repository::Database;
use bucket::Bucket;
use ltsv::{LtsvReader, LtsvWriter};

fn main() -> Result<(), BoxError> {
    let bucket = Bucket::default();
    bucket.put("inbox/1.ltsv", "id:a1\tpage:/home\nid:a2\tpage:/help\n");
    bucket.put("inbox/2.ltsv", "page:/home\tid:b1\n");

    let folder = tempfile::tempdir()?;
    let db = Database::new(&folder.path().join("visits.db").to_string_lossy())?;
    let files = Files::matching(["inbox/*.ltsv"]).in_storage(bucket.clone());
    let load = Step::chunk("load")
        .read(Records::<Row>::from_files(files).in_format(LtsvReader(&["id", "page"])))
        .write(db.upsert("visits").key(["id"]).create());
    let export = Step::chunk("export")
        .read(db.query::<Row>("SELECT page, count(*) AS visits FROM visits GROUP BY 1 ORDER BY 1"))
        .write(FileTarget::new("pages.ltsv").in_storage(bucket.clone()).in_format(LtsvWriter));
    let job = Job::builder("visits").start(load).next(export).build()?;

    let launch = Launch { work_dir: Some(folder.path().join("work")), ..Launch::default() };
    Launcher::new(db.repository()).launch(&job, &launch)?;
    Ok(std::io::stdout().write_all(&bucket.get("pages.ltsv").unwrap_or_default())?)
}
