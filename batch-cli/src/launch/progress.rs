//! The progress bar, which is drawn only on a terminal, and the log of a run.

use std::sync::atomic::{AtomicBool, Ordering};

use batch_flow::Event;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use crate::{logging::log, render};

const CHECKING: &str = "{msg}: checking {wide_bar} {bytes}, {bytes_per_sec}, {eta} left";
const WRITING: &str = "{msg}: {wide_bar} {human_pos}/{human_len}, {rate}/s, {eta} left";
const WORKING: &str = "{msg}: running";

pub(super) struct Progress {
    bar: ProgressBar,
    is_checking: AtomicBool,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self { bar: ProgressBar::no_length(), is_checking: AtomicBool::new(false) }
    }

    pub(super) fn show(&self, event: &Event<'_>) {
        match *event {
            Event::Pinning { step, done, total } => {
                if !self.is_checking.load(Ordering::Relaxed) {
                    self.begin(step, CHECKING, 0, total);
                }
                self.bar.set_position(done);
            }
            Event::JobStarted { job, instance, attempt } => {
                self.debug(|| format!("instance {instance} ({job}), attempt {attempt}, begins"));
            }
            Event::StepStarted { step, .. } => {
                self.begin(step, WORKING, 0, None);
                self.debug(|| format!("step {step} begins"));
            }
            Event::Reading { step, done, total } => self.begin(step, WRITING, done, Some(total)),
            Event::Chunk { step, totals, .. } | Event::Pending { step, totals } => {
                // Of parallel steps, the bar follows the one that began last.
                if self.bar.message() == render::safe(step) {
                    self.bar.set_position(totals.read);
                }
                let verb =
                    if matches!(event, Event::Chunk { .. }) { "committed" } else { "written" };
                self.debug(|| format!("step {step} has {verb} {}", render::counts(&totals)));
            }
            Event::Retry { message, delay, .. } => self.bar.suspend(|| {
                log(&format!("trying again in {:.1}s: {message}", delay.as_secs_f64()));
            }),
            Event::StepEnded(step) => {
                self.debug(|| format!("step {} ends as {}", step.name, step.exit_code));
            }
            _ => {}
        }
    }

    pub(super) fn clear(&self) {
        self.is_checking.store(false, Ordering::Relaxed);
        self.bar.finish_and_clear();
    }

    fn begin(&self, step: &str, template: &str, done: u64, total: Option<u64>) {
        let rate = |state: &ProgressState, to: &mut dyn std::fmt::Write| {
            let _ = to.write_str(&render::number(state.per_sec() as u64));
        };
        let style = ProgressStyle::with_template(template).expect("our templates are valid");
        self.is_checking.store(template == CHECKING, Ordering::Relaxed);
        self.bar.set_style(style.with_key("rate", rate));
        // The bar of a backfill has been finished by the launch before.
        self.bar.reset();
        self.bar.update(|state| {
            state.set_len(total.unwrap_or_default());
            state.set_pos(done);
        });
        self.bar.reset_eta();
        self.bar.set_message(render::safe(step));
    }

    fn debug(&self, line: impl FnOnce() -> String) {
        if tracing::enabled!(tracing::Level::DEBUG) {
            self.bar.suspend(|| tracing::debug!("{}", line()));
        }
    }
}
