use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use batch_core::{InstanceId, Visit};
use batch_flow::{
    BoxError, Error, Job, JobBuilder, Launch, LaunchError, Launcher, MemoryRepository, Report,
    Retry, Step, Verified, testing::List,
};
use batch_repository::TestDatabase;

pub(crate) const FIRST: InstanceId = InstanceId(1);

pub(crate) type Launched = Result<Report, LaunchError>;

pub(crate) fn memory() -> Launcher {
    Launcher::new(MemoryRepository::new())
}

pub(crate) fn on_every_repository(mut test: impl FnMut(&Launcher)) {
    test(&memory());
    TestDatabase::each(|database| test(&Launcher::new(database.database().repository())));
}

pub(crate) fn job(step: Step) -> Job {
    named().start(step).build().unwrap()
}

pub(crate) fn named() -> JobBuilder {
    Job::builder("job")
}

pub(crate) fn quickly(attempts: u32) -> Retry {
    Retry::attempts(attempts).delay(Duration::ZERO)
}

pub(crate) fn report(launched: &Launched) -> &Report {
    launched.as_ref().unwrap_or_else(|error| error.report().unwrap_or_else(|| panic!("{error}")))
}

/// The steps that ran and how the job ended, as in `a b: FAILED`, or else why it did not start.
pub(crate) fn story(launched: &Launched) -> String {
    match launched {
        Err(LaunchError::NotStarted { refusal: Some(refusal), .. }) => format!("{refusal:?}"),
        Err(LaunchError::NotStarted { error, .. }) => format!("{:?}", error.kind),
        _ => {
            let Report { steps, status, exit_code, .. } = report(launched);
            let ran: Vec<_> = steps.iter().map(|step| step.name.as_str()).collect();
            told(&ran, status.as_str(), exit_code)
        }
    }
}

pub(crate) fn told(ran: &[&str], status: &str, code: &str) -> String {
    let code = if code == status { String::new() } else { format!(" as {code}") };
    format!("{}: {status}{code}", ran.join(" "))
}

pub(crate) fn go(launcher: &Launcher, job: &Job) -> String {
    story(&launcher.launch(job, &Launch::default()))
}

pub(crate) fn visits(launcher: &Launcher) -> Vec<Visit> {
    launcher.repository().visits(FIRST).unwrap()
}

/// What steps are to do the next times they run: `fail`, `crash`, or give a code. Then they complete.
#[derive(Clone, Default)]
pub(crate) struct Script(Arc<Mutex<HashMap<String, VecDeque<String>>>>);

impl Script {
    pub(crate) fn set(&self, step: &str, actions: &[&str]) {
        let actions = actions.iter().map(|action| action.to_string()).collect();
        self.0.lock().unwrap().insert(step.to_owned(), actions);
    }

    pub(crate) fn act(&self, step: &str) -> Result<Option<String>, BoxError> {
        match self.0.lock().unwrap().get_mut(step).and_then(VecDeque::pop_front) {
            Some(action) if action == "fail" => Err("as scripted".into()),
            // A run that is fenced records nothing more, just like one that has died.
            Some(action) if action == "crash" => Err(Error::Fenced.into()),
            code => Ok(code),
        }
    }

    pub(crate) fn task(&self, name: &str) -> Step {
        let script = self.clone();
        Step::run(name, move |task| {
            script.act(&task.step)?.into_iter().for_each(|code| task.exit(code));
            Ok(())
        })
    }

    /// Copies 1 to 4 in chunks of two, and acts on the script at record 3.
    pub(crate) fn copy(&self, name: &str, to: &List<u32>) -> Step {
        let script = self.clone();
        let step = Step::chunk(name).read(Verified(List::of(1..=4))).process_with(move |cx, n| {
            if n == 3 {
                script.act(&cx.step)?;
            }
            Ok(Some(n))
        });
        step.write(to.clone()).chunk_size(2)
    }
}
