//! One launch among others: repeated files, names of one table, and instances that exclude each other.

mod jobs;
mod names;
mod repeats;

use crate::support::Desk;

/// Writes a file with one record for each amount.
fn deliver(desk: &Desk<'_>, name: &str, amounts: &[u32]) {
    let records: String = amounts.iter().map(|amount| format!("{amount}\n")).collect();
    desk.write(name, format!("amount\n{records}"));
}

/// The amounts in a table, in order and with a space between them.
#[track_caller]
fn amounts(desk: &Desk<'_>, table: &str) -> String {
    desk.rows(&format!("SELECT amount FROM {table} ORDER BY amount")).join(" ")
}
