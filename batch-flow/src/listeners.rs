//! The listeners of one launch, and the notes for its report.

use std::sync::Mutex;

use batch_core::JobParameters;

use crate::{Event, catch_panic, event::Listener, lock, retry::OnRetry};

pub(crate) struct Listeners {
    listeners: Vec<Listener>,
    parameters: JobParameters,
    /// Each with its step's name.
    notes: Mutex<Vec<(String, String)>>,
}

impl Listeners {
    pub(crate) fn new(listeners: Vec<Listener>, parameters: JobParameters) -> Self {
        Self { listeners, parameters, notes: Mutex::default() }
    }

    pub(crate) fn notify(&self, event: &Event<'_>) {
        for listener in &self.listeners {
            let told = catch_panic(|| {
                listener(event);
                Ok(())
            });
            if let Err(error) = told {
                tracing::error!("a listener {}", self.parameters.censor(&error.to_string()));
            }
        }
    }

    /// Tells listeners of retries. Those without a `step` are about the repository.
    pub(crate) fn on_retry<'a>(&'a self, step: Option<&'a str>) -> OnRetry<'a> {
        Box::new(move |error, failures, delay| {
            let message = &self.parameters.censor(&error.to_string());
            if self.listeners.is_empty() {
                tracing::warn!(step, "trying again in {delay:.1?}: {message}");
            }
            self.notify(&Event::Retry { step, message, failures, delay });
        })
    }

    pub(crate) fn note(&self, step: &str, text: &str) {
        let text = self.parameters.redact(text);
        self.notify(&Event::Note { step, text: &text });
        lock(&self.notes).push((step.to_owned(), text));
    }

    /// Hands over the notes of one step, or of all.
    pub(crate) fn take_notes(&self, step: Option<&str>) -> Vec<String> {
        let mut notes = lock(&self.notes);
        let taken = notes.extract_if(.., |(of_step, _)| step.is_none_or(|step| step == of_step));
        taken.map(|(_, text)| text).collect()
    }
}
