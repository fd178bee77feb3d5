//! One small case for each rule. batch-flow compares whole runs of random flows with a model.

use std::time::Duration;

use super::{
    VisitAction::{Keep, Resume, RunAnew},
    *,
};
use crate::{
    BatchStatus::{Abandoned, Completed, Failed},
    store::{Progress, Slot},
    *,
};

/// A chunk step whose transition is taken whatever its code.
struct Step(&'static str, Next);

impl Node for Step {
    fn name(&self) -> &str {
        self.0
    }
    fn kind(&self) -> NodeKind {
        NodeKind::Chunk
    }
    fn is_rerun(&self) -> bool {
        self.0 == "unzip"
    }
    fn appends(&self) -> bool {
        self.0 == "append"
    }
    fn next(&self, _: &str, _: bool) -> Option<&Next> {
        Some(&self.1)
    }
    fn branches(&self) -> impl Iterator<Item = &[Self]> {
        std::iter::empty()
    }
}

fn instance(status: BatchStatus) -> JobInstance {
    JobInstance {
        id: InstanceId(1),
        job: "job".into(),
        key: InstanceKey(String::new()),
        revision: 1,
        parameters: JobParameters::default(),
        link: None,
        status,
        attempts: 1,
        term: Term(1),
        created_at: Default::default(),
        abandoned_because: None,
        purged_at: None,
    }
}

/// One failed execution that made these visits, each as its step, status and committed records.
fn history(route: &[(&str, BatchStatus, u64)]) -> InstanceHistory {
    let (mut visits, mut steps, exit) = (Vec::new(), Vec::new(), ExitStatus::new(""));
    for (position, &(name, status, read)) in (0..).zip(route) {
        let slot = Slot { visit: VisitId(position.into()), partition: 0 };
        let counts = Counts { read, inserted: read, ..Counts::default() };
        let completion = (status == Completed).then(Default::default);
        visits.push(Visit {
            id: slot.visit,
            instance: InstanceId(1),
            name: name.into(),
            kind: NodeKind::Chunk,
            place: Place { position, ..Place::default() },
            on_route: true,
            status,
            exit: exit.clone(),
            failure_handled: false,
            published: ExecutionContext::default(),
            manifest: None,
            partitions: vec![Progress { seq: read, counts, completion, ..Progress::start(slot) }],
        });
        steps.push(StepExecution {
            id: StepExecutionId(position.into()),
            slot,
            name: name.into(),
            kind: NodeKind::Chunk,
            status,
            exit: exit.clone(),
            error: None,
            counts,
            started_at: Default::default(),
            ended_at: None,
        });
    }
    let execution = JobExecution {
        id: ExecutionId(1),
        instance: InstanceId(1),
        attempt: 1,
        term: Term(0),
        status: Failed,
        exit,
        error: None,
        parameters: JobParameters::default(),
        definition: String::new(),
        invocation: ExecutionContext::default(),
        owner: Owner { host: String::new(), user: String::new(), process: 0 },
        lease: Duration::ZERO,
        started_at: Default::default(),
        ended_at: None,
        steps,
        pending: 0,
    };
    let executions = vec![execution];
    InstanceHistory { instance: instance(Failed), executions, visits, manifests: Vec::new() }
}

/// unzip, load, append, check, and then `fail`.
fn flow() -> [Step; 4] {
    let to = |name: &str| Next::To(name.into());
    let last = Step("check", Next::Fail(None));
    [Step("unzip", to("load")), Step("load", to("append")), Step("append", to("check")), last]
}

fn actions(route: &[(&str, BatchStatus, u64)], from: Option<&str>) -> Result<Vec<VisitAction>> {
    Ok(plan(&flow(), &history(route), from)?.iter().map(|planned| planned.action).collect())
}

#[test]
fn a_restart_resumes_at_the_earliest_failure_and_drops_what_followed_it() {
    let route = [("load", Completed, 5), ("append", Failed, 2), ("check", Failed, 0)];
    assert_eq!(actions(&route, None).unwrap(), [Keep, Resume]);
}

#[test]
fn only_the_last_pass_of_a_rerun_step_runs_again_and_later_records_bind_its_input() {
    let route = [("unzip", Completed, 0), ("unzip", Completed, 0), ("load", Failed, 2)];
    let flow = flow();
    let route = plan(&flow, &history(&route), None).unwrap();
    let facts = route.iter().map(|it| (it.action, it.follows_other_work, it.input_must_match));
    assert!(facts.eq([(Keep, false, true), (RunAnew, false, true), (Resume, true, true)]));
}

#[test]
fn the_step_that_led_to_fail_is_retried_without_writing_its_records_again() {
    assert_eq!(actions(&[("check", Completed, 0)], None).unwrap(), [RunAnew]);
    assert_eq!(actions(&[("check", Completed, 3)], None).unwrap(), [Resume]);
}

#[test]
fn going_back_repeats_what_follows_except_appended_rows() {
    let route = [("load", Completed, 0), ("append", Completed, 2), ("check", Completed, 2)];
    assert_eq!(actions(&route, Some("load")).unwrap(), [RunAnew, Resume, RunAnew]);
}

#[test]
fn a_restart_can_neither_skip_a_step_nor_lose_one() {
    let kind = |route, from| actions(&[route], from).unwrap_err().kind();
    assert_eq!(kind(("load", Failed, 0), Some("check")), ErrorKind::Refused);
    assert_eq!(kind(("load", Failed, 0), Some("chek")), ErrorKind::Invalid);
    assert_eq!(kind(("removed", Failed, 0), None), ErrorKind::Refused);
}

#[test]
fn status_request_and_input_decide_between_restart_revision_and_refusal() {
    let decide = |status, request, input| match admit(&instance(status), &request, || Ok(input)) {
        Ok(Admission::Restart) => Ok(None),
        Ok(Admission::Revision(link)) => Ok(Some(link.kind)),
        Err(error) => Err(error.kind()),
    };
    let (plain, changed) = (Request::default(), || InputState::Changed(String::new()));
    let (again, new) =
        (Request { again: true, ..plain }, Request { on_changed: OnChanged::New, ..plain });
    let correct = Request { correct: Some("typo"), ..plain };
    assert_eq!(decide(Failed, again, InputState::Same), Ok(None));
    assert_eq!(decide(Failed, new, changed()), Err(ErrorKind::InputChanged));
    assert_eq!(decide(Failed, correct, changed()), Ok(Some(LinkKind::Corrects)));
    assert_eq!(decide(Completed, plain, InputState::Same), Err(ErrorKind::AlreadyComplete));
    assert_eq!(decide(Completed, new, changed()), Ok(Some(LinkKind::Follows)));
    assert_eq!(decide(Completed, plain, InputState::Arrived), Ok(Some(LinkKind::Follows)));
    assert_eq!(decide(Abandoned, plain, InputState::Same), Err(ErrorKind::Refused));
    assert_eq!(decide(Abandoned, again, InputState::Same), Ok(Some(LinkKind::Repeats)));
}
