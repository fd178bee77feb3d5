//! Guesses which rows of delimited text or of a sheet are not records.
//!
//! Everything here is a pure function of rows, and each rule is one sentence of `docs/formats.md`.
//! Only titles and an underline are ever passed over. Any other doubt refuses the file or rejects
//! the row, so that a wrong guess loses nothing.

mod body;
mod endings;
mod footer;
mod header;
mod row;

pub(crate) use body::{Body, NonRecord, opens_table};
pub(super) use footer::{first_subtotal, footer_start};
pub(super) use header::{Doubt, Grounds, Proposal, is_underline, propose};
pub(crate) use row::SampleRow;
pub(super) use row::says_total;
