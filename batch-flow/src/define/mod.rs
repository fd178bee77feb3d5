//! What a user declares: a job, its parameters, its flow and its steps. Nothing here runs a job.
//!
//! `flow` and `step` refer to each other, because a step may hold flows.

mod flow;
mod job;
pub(crate) mod parameter;
mod step;

pub use flow::{
    BuildError, BuildFault, BuildFaultKind, Flow, On, Outline, OutlineNode, Pattern, StepRef,
};
pub(crate) use flow::{Graph, Node};
pub use job::{Job, JobBuilder, JobHead};
pub use parameter::{Declared, ParameterType};
pub(crate) use step::{
    Feed, OpenPipeline, Pending, Pipeline, Work, at_record, create_work_folder, from_user,
    remove_marker,
};
pub use step::{Finished, Reading, Records, Step, TaskContext};
