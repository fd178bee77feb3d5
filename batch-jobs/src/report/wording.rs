//! The caller's words for the remedies in a report.

use std::sync::Arc;

use batch_core::ErrorReport;
use batch_flow::Report;

/// Rewrites the [remedies](batch_core::Remedy) in hints, messages, notes and reasons, for example as
/// the flags of a command line. The default keeps the library's words.
#[derive(Clone)]
pub struct Wording(Arc<dyn Fn(&str) -> String + Send + Sync>);

impl Default for Wording {
    fn default() -> Self {
        Self::new(str::to_owned)
    }
}

impl Wording {
    /// Passes each text through `reword`, which usually calls [`batch_core::Remedy::reword`].
    pub fn new(reword: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self(Arc::new(reword))
    }

    /// Returns `text` in the caller's words.
    pub fn text(&self, text: &str) -> String {
        self.0(text)
    }

    /// Rewords these texts in place.
    pub fn texts<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        texts.into_iter().for_each(|text| *text = self.text(text));
    }

    /// Rewords an error's message and hint.
    pub fn error(&self, error: &mut ErrorReport) {
        self.texts([&mut error.message].into_iter().chain(&mut error.hint));
    }

    /// Rewords the notes and errors of an attempt and of its steps.
    pub fn attempt(&self, attempt: &mut Report) {
        self.texts(&mut attempt.notes);
        self.texts(attempt.steps.iter_mut().map(|step| &mut step.description));
        let of_steps = attempt.steps.iter_mut().flat_map(|step| &mut step.error);
        of_steps.chain(&mut attempt.error).for_each(|error| self.error(error));
    }
}
