//! Standard error: what the libraries log, and what the operator is told beside a result.

use std::{
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use tracing::{Level, Metadata};
use tracing_subscriber::{
    filter::filter_fn, fmt::format::FmtSpan, layer::SubscriberExt, util::SubscriberInitExt,
};

use crate::{
    render::{safe, safe_json},
    wording::reword,
};

/// Whether every line has to be a JSON object.
static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Standard error, with a way to make a line harmless. There is nowhere to report that it failed.
struct Escaped(fn(&str) -> String);

impl Escaped {
    fn print(&self, text: &str) {
        let lines: String = text.lines().map(|line| self.0(line) + "\n").collect();
        let _ = io::stderr().write_all(lines.as_bytes());
    }
}

impl Write for Escaped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.print(&String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Shows what the libraries log, unless the program has a subscriber of its own.
pub(crate) fn start(format: LogFormat, verbose: bool) {
    let logger = |quiet| {
        let level = if verbose { Level::DEBUG } else { quiet };
        tracing_subscriber::fmt().with_max_level(level).with_target(false)
    };
    match format {
        LogFormat::Text => {
            // Its lines name their step themselves.
            let without_spans = filter_fn(|metadata: &Metadata<'_>| !metadata.is_span());
            let logger =
                logger(Level::WARN).with_writer(|| Escaped(|line| safe(&reword(line)))).finish();
            let _ = logger.with(without_spans).try_init();
        }
        LogFormat::Json => {
            let logger =
                logger(Level::INFO).json().flatten_event(true).with_span_events(FmtSpan::CLOSE);
            let is_ours = logger.with_writer(|| Escaped(safe_json)).try_init().is_ok();
            IS_JSON.store(is_ours, Ordering::Relaxed);
        }
    }
}

pub(crate) fn log(text: &str) {
    let text = &reword(text);
    if IS_JSON.load(Ordering::Relaxed) {
        tracing::info!("{text}")
    } else {
        Escaped(safe).print(text)
    }
}

pub(crate) fn log_error(message: &str, hint: Option<&str>) {
    if IS_JSON.load(Ordering::Relaxed) {
        return tracing::error!(hint, "{message}");
    }
    log(&format!("error: {message}"));
    hint.into_iter().for_each(|hint| log(&format!("hint: {hint}")));
}
