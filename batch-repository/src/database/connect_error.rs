//! Deciding whether a failed connection to PostgreSQL is worth retrying.
//!
//! A server's messages are in the language of its `lc_messages`, so its errors are classified by
//! SQLSTATE. libpq has no codes for its own failures, and `PQping` reports a bad certificate as a
//! server that is down, so those are classified by their text. That is safe because libpq
//! translates only in a program that has called `setlocale`, and the bundled one never does.

use std::ffi::{CStr, CString};

use super::url::Url;

/// Phrases that libpq and PgBouncer use for transient failures.
const TRANSIENT_WORDS: [&str; 13] = [
    "Is the server running",
    "timeout",
    "timed out",
    "could not translate host name",
    "could not receive",
    "could not send",
    "SSL SYSCALL",
    "unexpected eof",
    "server closed the connection",
    "error response during",
    "no more connections",
    "server login has been failing",
    "the database system is",
];

/// What libpq says of a server that is not what `target_session_attrs` asks for, as during a failover.
const WRONG_ROLE_WORDS: [&str; 4] = [
    "session is read-only",
    "session is not read-only",
    "server is in hot standby mode",
    "server is not in hot standby mode",
];

/// The server is short of connections or memory, or is shutting down, recovering or starting.
const TRANSIENT_CODES: [&str; 4] = ["53", "57P01", "57P02", "57P03"];

/// PgBouncer has one language, and this code for all of its refusals.
const POOLERS_CODE: &str = "08P01";

/// What follows the severity of a server's error, in any language.
const AFTER_SEVERITY: &str = ":  ";

pub(super) fn is_transient(url: &Url, message: &str) -> bool {
    if !message.contains(AFTER_SEVERITY) {
        return has_words(message, &TRANSIENT_WORDS) || has_words(message, &WRONG_ROLE_WORDS);
    }
    let Some(refusal) = coded_refusal(url) else { return true };
    let has = |code: &str| refusal.contains(&format!("{AFTER_SEVERITY}{code}"));
    // Of several hosts, one may have refused and another be down.
    TRANSIENT_CODES.into_iter().any(has)
        || has_words(if has(POOLERS_CODE) { message } else { &refusal }, &TRANSIENT_WORDS)
}

fn has_words(message: &str, phrases: &[&str]) -> bool {
    // Quoted text comes from the user, and a host may well be called "timeout".
    let own_words: String = message.split('"').step_by(2).collect();
    phrases.iter().any(|words| own_words.contains(words))
}

/// Connects again, to get a message with each server's SQLSTATE in place of its text. Returns
/// `None` if that connection succeeds.
#[allow(unsafe_code)]
fn coded_refusal(url: &Url) -> Option<String> {
    let url = CString::new(url.expose()).ok()?;
    // SAFETY: the connection is ours until it is finished, and its message is copied before then.
    // Each of these functions takes a null connection.
    unsafe {
        // Only a connection that exists has a verbosity. This one is dropped before it has sent
        // anything, and made again by the call that, unlike polling, keeps to `connect_timeout`.
        let connection = pq_sys::PQconnectStart(url.as_ptr());
        pq_sys::PQsetErrorVerbosity(connection, pq_sys::PGVerbosity::PQERRORS_SQLSTATE);
        pq_sys::PQreset(connection);
        let is_made = pq_sys::PQstatus(connection) == pq_sys::ConnStatusType::CONNECTION_OK;
        let message = CStr::from_ptr(pq_sys::PQerrorMessage(connection));
        let refusal = (!is_made).then(|| message.to_string_lossy().into_owned());
        pq_sys::PQfinish(connection);
        refusal
    }
}
