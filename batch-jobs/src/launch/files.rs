//! From the files, globs and streams that a load names to its instances.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use batch_core::{Error, Result, Setting};
use batch_flow::Launch;
use batch_io::{Captured, Files};

use super::{
    backfill::{Backfill, Items},
    each,
    outcome::Skip,
    request::Request,
};
use crate::{
    app::App,
    paths::absolute,
    spec::{JobSpec, LoadInput, LoadSpec},
};

const STANDARD_INPUT: &str = "-";

/// The instances that load some files.
pub enum LoadPlan {
    /// One file was named, or the files are loaded together.
    One(Box<Request>),
    /// Like `One`, but the input is not ready.
    Skipped(Skip),
    /// Each file is an instance. A drop folder may have none.
    Several(Box<Backfill>),
}

impl LoadPlan {
    /// Plans the load of the `named` files and globs; `-` is standard input. If the input is a
    /// single stream, this copies it to the launch's work folder.
    pub fn new(app: &App, mut load: LoadSpec, named: &[PathBuf], launch: Launch) -> Result<Self> {
        load.make_paths_absolute()?;
        load.other_database(app)?;
        let files = expand(&load, named)?;
        let is_one = load.together || (named.len() == 1 && files == named);
        if is_one && !files.is_empty() {
            let request = request(&load, &files, launch)?;
            return Ok(request.map_or_else(Self::Skipped, |request| Self::One(request.into())));
        }
        if files.len() > 1 {
            check_separate_loads(&load, files.len())?;
        }
        // The launch of one file archives all that an interrupted instance has left.
        let archives = load.reading.archive.is_some();
        let were_present: Vec<_> = files.iter().map(|file| archives && file.exists()).collect();
        let labels = files.iter().map(|file| file.display().to_string()).collect();
        let items =
            if files.iter().any(|file| is_stream(file)) { Items::Streams } else { Items::Files };
        let make = move |index: usize, launch| match were_present[index] && !files[index].exists() {
            true => Ok(Err(Skip::MovedAway)),
            false => request(&load, &files[index..=index], launch),
        };
        Ok(Self::Several(Backfill::new(launch, items, labels, Box::new(make)).into()))
    }
}

/// Refuses the options that make no sense for `count` loads of one file each.
fn check_separate_loads(load: &LoadSpec, count: usize) -> Result<()> {
    if load.reading.expect_sha256.is_some() {
        let message = format!("several files cannot have one {}", Setting::ExpectSha256);
        return Err(Error::invalid(message));
    }
    if load.writing.delete_missing || load.writing.replace {
        let message = format!(
            "each of the {count} files is a load of its own, so with {} each would delete the rows \
             of the others",
            if load.writing.replace { Setting::Replace } else { Setting::DeleteMissing }
        );
        return Err(Error::invalid(message).with_hint(format!(
            "add {} if the files are parts of one set, or load one file at a time",
            Setting::Together
        )));
    }
    Ok(())
}

/// The files as they were named, each once, with a glob's matches in its place. A glob without
/// matches stays, to be reported as missing, unless it is that of a drop folder.
fn expand(load: &LoadSpec, named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let is_drop_folder = load.reading.archive.is_some() || load.reading.min_age.is_some();
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for named in named {
        let glob = named.to_str().filter(|text| each::is_glob(text));
        let matches = glob.map(each::files).transpose()?.unwrap_or_default();
        let stands_alone = glob.is_none() || (matches.is_empty() && !is_drop_folder);
        for file in if stands_alone { vec![named.clone()] } else { matches } {
            files.extend(seen.insert(absolute(&file)?).then_some(file));
        }
    }
    Ok(files)
}

/// The request that loads `files` as one input, or why it has to wait.
fn request(load: &LoadSpec, files: &[PathBuf], launch: Launch) -> Result<Result<Request, Skip>> {
    let is_young = |file: &&PathBuf| {
        let age = load.reading.min_age.zip(file.metadata().ok());
        age.is_some_and(|(age, metadata)| Files::is_younger(&metadata, age.0))
    };
    let input = match (files.iter().find(|file| is_stream(file)), files.iter().find(is_young)) {
        (Some(stream), _) if files.len() > 1 || load.reading.archive.is_some() => {
            return Err(Error::invalid(format!(
                "{} is a stream, so it can be neither archived nor loaded together with files",
                stream.display()
            )));
        }
        (Some(stream), _) => capture(stream, &launch)?,
        // Without one of its files, an input would be taken for a whole that it is not.
        (None, Some(young)) => return Ok(Err(Skip::TooYoung(young.clone()))),
        (None, None) => LoadInput::Files(files.to_vec()),
    };
    Request::new(JobSpec::Load(load.clone().into(), input), launch).map(Ok)
}

fn capture(path: &Path, launch: &Launch) -> Result<LoadInput> {
    let (name, stream): (_, Box<dyn Read>) = if path == Path::new(STANDARD_INPUT) {
        ("standard input".to_owned(), Box::new(io::stdin().lock()))
    } else {
        let name = path.display().to_string();
        let file = File::open(path)
            .map_err(|error| Error::invalid(format!("cannot read {name}: {error}")))?;
        (name, Box::new(file))
    };
    let copy = Captured::read(name, stream, &launch.work_root()?)?;
    Ok(LoadInput::Stream { sha256: copy.sha256().to_owned(), copy: Some(copy.into()) })
}

/// Whether a path can be read only once, or means another file to the next process.
fn is_stream(path: &Path) -> bool {
    let descriptors = ["/dev/stdin", "/dev/fd", "/proc/self/fd"];
    path == Path::new(STANDARD_INPUT)
        || descriptors.iter().any(|prefix| path.starts_with(prefix))
        || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
