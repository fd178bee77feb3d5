//! A step's balance, as a bar with a colour for each state of its records.

use batch_io::Balance;
use batch_jobs::report::text;
use maud::{Markup, html};

use crate::widgets;

/// The parts of a balance, each with its name.
pub(crate) fn shares(balance: Balance) -> [(&'static str, u64); 4] {
    let Balance { accepted, filtered, rejected, unprocessed, .. } = balance;
    [
        ("accepted", accepted),
        ("filtered", filtered),
        ("rejected", rejected),
        ("unprocessed", unprocessed),
    ]
}

/// Draws the bar. Even one reject in a million gets a visible sliver.
pub(crate) fn balance_bar(balance: Balance) -> Markup {
    let length = |count: u64| {
        if count > 0 { (count as f64).max(balance.records as f64 / 200.0) } else { 0.0 }
    };
    let (whole, mut start) = (shares(balance).iter().map(|(_, count)| length(*count)).sum(), 0.0);
    let pieces = shares(balance).map(|(name, count)| {
        let x = widgets::percent(start, whole);
        start += length(count);
        html! {
            rect.(name) x=(x) width=(widgets::percent(length(count), whole)) height="100%" {
                title { (text::number(count)) " " (name) }
            }
        }
    });
    html! { svg.bar role="img" aria-label="The records, by where they stand" { @for piece in pieces { (piece) } } }
}
