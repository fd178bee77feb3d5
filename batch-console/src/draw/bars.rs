//! Bar charts: a step's balance, and the durations and records of a job's last runs.

use batch_core::report::InstanceSummary;
use batch_io::Balance;
use batch_jobs::report::text;
use maud::{Markup, html};

use crate::{link, widgets};

pub(crate) const PLOTTED: usize = 30;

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

/// Draws a bar with a colour for each state of the records.
/// Even one reject in a million gets a visible sliver.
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

/// `runs` are newest first, and are drawn from the right.
pub(crate) fn plot(runs: &[InstanceSummary]) -> Markup {
    let seconds = |run: &InstanceSummary| {
        run.ended_at.map_or(0.0, |end| (end - run.started_at).as_seconds_f64())
    };
    let longest = runs.iter().max_by(|a, b| seconds(a).total_cmp(&seconds(b)));
    let most_read = runs.iter().map(|run| run.totals.read).max().unwrap_or(0);
    html! {
        h4 { "Duration" span { @if let Some(took) = longest.and_then(|run| text::took(run.started_at, run.ended_at)) { "up to " (took) } } }
        (bars(runs, longest.map_or(0.0, seconds), |run| vec![(widgets::tone(run.instance.status), seconds(run))]))
        h4 { "Records" span { "up to " (text::number(most_read)) } }
        (bars(runs, most_read as f64, |InstanceSummary { totals, .. }| {
            let rejected = (totals.rejected > 0).then_some(("rejected", totals.rejected as f64));
            [("read", totals.read as f64)].into_iter().chain(rejected).collect()
        }))
    }
}

/// Draws overlapping bars for each run. `of` gives the CSS class and the value of each bar.
fn bars(
    runs: &[InstanceSummary],
    top: f64,
    of: impl Fn(&InstanceSummary) -> Vec<(&'static str, f64)>,
) -> Markup {
    let across = |slots: f64| widgets::percent(slots, PLOTTED as f64);
    let share = |value: f64| if top > 0.0 { (value / top).max(0.05) } else { 0.05 };
    html! {
        svg.plot {
            @for (back, run) in runs.iter().take(PLOTTED).enumerate() {
                @let (instance, x) = (&run.instance, across((PLOTTED - 1 - back) as f64 + 0.1));
                a href=(link::instance(instance.id)) tabindex="-1" {
                    title {
                        "#" (instance.id) " " (widgets::clipped(&instance.parameters.to_string(), 80)) "\n"
                        (widgets::ending(instance.status, &run.exit_code)) " " (widgets::took(run).unwrap_or_default()) "\n"
                        (text::counts(&run.totals))
                    }
                    rect.target x=(x) width=(across(0.8)) height="100%" {}
                    @for (class, value) in of(run) {
                        rect.(class) x=(x) width=(across(0.8)) y=(widgets::percent(1.0 - share(value), 1.0)) height=(widgets::percent(share(value), 1.0)) rx="1" {}
                    }
                }
            }
        }
    }
}
