//! The life of a step's input: it is pinned, compared with its manifest, and released at the end.

mod compare;
mod pin;
mod release;
mod repeats;

pub(crate) use compare::{compare_consumed, compare_upcoming, difference, is_same_pin, verify};
pub(crate) use pin::pin;
pub(crate) use release::{may_archive, release, release_after, remove_copies};
pub(crate) use repeats::{Leftovers, check_stored_files, pin_new_files};
