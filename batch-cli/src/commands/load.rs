//! `load`.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use batch_core::{Error, Result};
use batch_flow::Launch;
use batch_io::{Captured, Files};
use batch_jobs::App;

use crate::{
    failure::Verdict,
    launch::{self, Plan, Several, each},
    options::{Launching, absolute},
    output::Output,
    recipe::{Load, LoadInput, Recipe},
};

const STANDARD_INPUT: &str = "-";

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    /// Files or globs; - is standard input. Each file is an instance of its own
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    several: Several,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    launching: Launching,
}

impl Arguments {
    pub(super) fn run(mut self, app: &App, out: &mut Output) -> Verdict {
        for path in [&mut self.load.reading.archive, &mut self.load.reading.layout] {
            *path = path.as_deref().map(absolute).transpose()?;
        }
        app.other(self.load.target.as_ref().map(|target| &target.0))?;

        let files = self.files()?;
        let is_one = self.load.together || (self.files.len() == 1 && files == self.files);
        if is_one && !files.is_empty() {
            return launch::one(app, out, &self.launching, self.plan(&files)?);
        }
        if files.len() > 1 && self.load.reading.expect_sha256.is_some() {
            return Err(Error::invalid("several files cannot have one --expect-sha256").into());
        }
        if files.len() > 1 && self.load.writing.delete_missing {
            let message = format!(
                "each of the {} files is a load of its own, so with --delete-missing each would \
                 delete the rows of the others",
                files.len()
            );
            let hint =
                "add --together if the files are parts of one set, or load one file at a time";
            return Err(Error::invalid(message).with_hint(hint).into());
        }
        // The launch of one file archives all that an interrupted instance has left.
        let archives = self.load.reading.archive.is_some();
        let were_present: Vec<_> = files.iter().map(|file| archives && file.exists()).collect();
        let plans = files.chunks(1).zip(were_present).map(|(file, was_present)| {
            let plan = match was_present && !file[0].exists() {
                true => Ok(Plan::Wait("it has been moved away meanwhile".to_owned())),
                false => self.plan(file),
            };
            (file[0].display().to_string(), plan)
        });
        launch::several(app, out, (&self.launching, self.several), plans)
    }

    /// As they were named, with each glob's in its place.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let reading = &self.load.reading;
        let is_drop_folder = reading.archive.is_some() || reading.min_age.is_some();
        let (mut files, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for named in &self.files {
            let glob = named.to_str().filter(|text| each::is_glob(text));
            let matches = glob.map(each::files).transpose()?.unwrap_or_default();
            let stands_alone = glob.is_none() || (matches.is_empty() && !is_drop_folder);
            for file in if stands_alone { vec![named.clone()] } else { matches } {
                files.extend(seen.insert(absolute(&file)?).then_some(file));
            }
        }
        Ok(files)
    }

    fn plan(&self, files: &[PathBuf]) -> Result<Plan> {
        let input = match files.iter().find(|file| is_stream(file)) {
            Some(stream) if files.len() > 1 || self.load.reading.archive.is_some() => {
                let message = format!(
                    "{} is a stream, so it can be neither archived nor loaded together with files",
                    stream.display()
                );
                return Err(Error::invalid(message));
            }
            Some(stream) => self.capture(stream)?,
            None => {
                // Without one of its files, an input would be taken for a whole that it is not.
                if let Some(young) = files.iter().find(|file| self.is_young(file)) {
                    return Ok(Plan::Wait(format!(
                        "{} is younger than --min-age",
                        young.display()
                    )));
                }
                LoadInput::Files(files.iter().map(|file| absolute(file)).collect::<Result<_>>()?)
            }
        };
        Ok(Plan::run(Recipe::Load(Box::new(self.load.clone()), input), Launch::default()))
    }

    fn is_young(&self, file: &Path) -> bool {
        let age = self.load.reading.min_age.zip(file.metadata().ok());
        age.is_some_and(|(age, metadata)| Files::is_younger(&metadata, age.0))
    }

    fn capture(&self, path: &Path) -> Result<LoadInput> {
        let (name, stream): (_, Box<dyn Read>) = if path == Path::new(STANDARD_INPUT) {
            ("standard input".to_owned(), Box::new(io::stdin().lock()))
        } else {
            let name = path.display().to_string();
            let file = File::open(path)
                .map_err(|error| Error::invalid(format!("cannot read {name}: {error}")))?;
            (name, Box::new(file))
        };
        let folder = self.launching.apply(Launch::default()).work_root()?;
        let copy = Captured::read(name, stream, &folder)?;
        Ok(LoadInput::Stream { sha256: copy.sha256().to_owned(), copy: Some(copy.into()) })
    }
}

/// Whether it can be read only once, or its name means another file to the next process.
fn is_stream(path: &Path) -> bool {
    let is_descriptor =
        ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|it| path.starts_with(it));
    path == Path::new(STANDARD_INPUT)
        || is_descriptor
        || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
