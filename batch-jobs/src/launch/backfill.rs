//! Launching several instances of one job, in order.

use batch_core::{Error, Parameter, Result, Role, Setting, StopFlag};
use batch_flow::Launch;
use batch_repository::Memo;

use super::{
    each,
    outcome::{Outcome, Skip},
    pass_over::Page,
    request::Request,
    runner::Runner,
};
use crate::app::App;

/// The most instances that are looked up together.
const LONGEST_PAGE: usize = 256;

/// What a backfill's instances are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Items {
    /// Loads of a file each.
    Files,
    /// Loads of which some read a stream. Making a request uses its stream up.
    Streams,
    /// Runs of a job, which may do anything to tables.
    Values,
}

/// Makes the request for the instance at an index. It is called for a launch only when that instance's
/// turn has come, because earlier launches may move its file.
type Maker = dyn Fn(usize, Launch) -> Result<Result<Request, Skip>>;

/// Several instances of one job, such as one for each day or each file. See [`Runner::backfill`].
pub struct Backfill {
    /// The options that all launches share.
    pub launch: Launch,
    /// Whether to go on with the other instances after one has failed.
    pub keep_going: bool,
    items: Items,
    labels: Vec<String>,
    make: Box<Maker>,
}

impl Backfill {
    pub(super) fn new(launch: Launch, items: Items, labels: Vec<String>, make: Box<Maker>) -> Self {
        Self { launch, keep_going: false, items, labels, make }
    }

    fn request(&self, index: usize) -> Result<Result<Request, Skip>> {
        (self.make)(index, Launch { expects_complete: true, ..self.launch.clone() })
    }

    /// The page for the instances from `index` on, after a `streak` of complete ones. It is as long
    /// as that streak, so that little is read in vain.
    fn page(&self, app: &App, index: usize, streak: usize) -> Option<Page> {
        let indexes = (index..self.labels.len()).take(streak.min(LONGEST_PAGE));
        let requests = indexes.map_while(|index| self.request(index).ok()?.ok());
        (streak > 0 && self.items != Items::Streams).then(|| Page::read(app, requests))?
    }

    /// An instance for each value of the identifying parameter `name`. The request gives that
    /// parameter as a range of dates or integers, such as `1..12`, or as a glob.
    pub fn each_value(app: &App, Request { spec, launch }: Request, name: &str) -> Result<Self> {
        let job = spec.job(app, &launch)?;
        let declared = job.declared().iter().find(|declared| declared.name == name);
        if declared.is_none_or(|declared| declared.role != Role::Identifying) {
            let message = format!("job {} has no identifying parameter {name}", job.name());
            return Err(Error::invalid(message));
        }
        let range = launch.parameters.iter().find(|(given, _)| given == name).ok_or_else(|| {
            Error::invalid(format!("{} has no values", Setting::Each.to(name)))
                .with_hint(format!("add {name}=FIRST..LAST, or {name}='GLOB'"))
        })?;
        let (name, values) = (name.to_owned(), each::values(&range.1.to_string())?);
        let label = |value: &String| format!("{:?}", Parameter::identifying(&name, value.as_str()));
        let labels = values.iter().map(label).collect();
        let make = move |index: usize, mut launch: Launch| {
            if let Some((_, value)) = launch.parameters.iter_mut().find(|(given, _)| *given == name)
            {
                *value = values[index].as_str().into();
            }
            Ok(Ok(Request { spec: spec.clone(), launch }))
        };
        Ok(Self::new(launch, Items::Values, labels, Box::new(make)))
    }

    /// A name for each instance, in order: its file, or its parameter as `name=value`.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }
}

impl Runner {
    /// Launches an instance for each item that is taken, and gives its label and outcome. Complete
    /// instances are passed over. A failure is the last item, unless the backfill keeps going and
    /// has not been asked to stop.
    pub fn backfill(self, backfill: &Backfill) -> impl Iterator<Item = (&str, Outcome)> {
        let (mut runner, mut has_failed) = (self.ok_if_complete(true), false);
        if backfill.items == Items::Files {
            runner.app = runner.app.with_memo(Memo::of_catalog());
        }
        let (mut page, mut streak) = (None::<Page>, 0);
        backfill.labels.iter().enumerate().map_while(move |(index, label)| {
            let is_stopped = backfill.launch.stop.as_ref().is_some_and(StopFlag::is_raised);
            if has_failed && (is_stopped || !backfill.keep_going) {
                return None;
            }
            if !runner.dry_run && page.as_ref().is_none_or(Page::is_used_up) {
                page = backfill.page(&runner.app, index, streak);
            }
            let outcome = page.as_mut().and_then(Page::pass_over).unwrap_or_else(|| {
                page = None;
                let outcome = backfill.request(index).and_then(|request| match request {
                    Ok(request) => runner.launch(request),
                    Err(skip) => Ok(Outcome::Skipped(skip)),
                });
                outcome.unwrap_or_else(|error| Outcome::NotStarted(None, error.report()))
            });
            streak = if let Outcome::AlreadyComplete(..) = outcome { streak + 1 } else { 0 };
            has_failed = outcome.error().is_some();
            Some((label.as_str(), outcome))
        })
    }
}
