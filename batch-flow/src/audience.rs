//! The listeners of one launch, and the notes for its report.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use batch_core::{Error, JobParameters};

use crate::{Event, Listener, lock, step::unwinding};

pub(crate) struct Audience {
    listeners: Vec<Arc<dyn Listener>>,
    parameters: JobParameters,
    /// Each with its step's name.
    notes: Mutex<Vec<(String, String)>>,
}

impl Audience {
    pub(crate) fn new(listeners: Vec<Arc<dyn Listener>>, parameters: JobParameters) -> Self {
        Self { listeners, parameters, notes: Mutex::default() }
    }

    pub(crate) fn tell(&self, event: &Event<'_>) {
        for listener in &self.listeners {
            let told = unwinding(|| {
                listener.on(event);
                Ok(())
            });
            if let Err(error) = told {
                tracing::error!("a listener {}", self.parameters.censor(&error.to_string()));
            }
        }
    }

    pub(crate) fn retrying(
        &self,
        step: Option<&str>,
        error: &Error,
        failures: u32,
        delay: Duration,
    ) {
        let message = &self.parameters.censor(&error.to_string());
        if self.listeners.is_empty() {
            tracing::warn!(step, "trying again in {delay:.1?}: {message}");
        }
        self.tell(&Event::Retry { step, message, failures, delay });
    }

    pub(crate) fn note(&self, step: &str, text: &str) {
        let text = self.parameters.redact(text);
        self.tell(&Event::Note { step, text: &text });
        lock(&self.notes).push((step.to_owned(), text));
    }

    /// Hands over the notes of one step, or of all.
    pub(crate) fn take_notes(&self, step: Option<&str>) -> Vec<String> {
        let mut notes = lock(&self.notes);
        let taken = notes.extract_if(.., |(own, _)| step.is_none_or(|step| step == own));
        taken.map(|(_, text)| text).collect()
    }
}
