//! How long a job's last runs took, and how many records they read.

use batch_core::report::InstanceSummary;
use maud::{Markup, html};

use crate::{
    console::pages::{link, parts},
    render,
};

pub(in crate::console) const PLOTTED: usize = 30;

/// `runs` are newest first, and are drawn from the right.
pub(in crate::console) fn plot(runs: &[InstanceSummary]) -> Markup {
    let seconds = |run: &InstanceSummary| {
        run.ended_at.map_or(0.0, |end| (end - run.started_at).as_seconds_f64())
    };
    let longest = runs.iter().max_by(|a, b| seconds(a).total_cmp(&seconds(b)));
    let most_read = runs.iter().map(|run| run.totals.read).max().unwrap_or(0);
    html! {
        h4 { "Duration" span { @if let Some(took) = longest.and_then(|run| render::took(run.started_at, run.ended_at)) { "up to " (took) } } }
        (bars(runs, longest.map_or(0.0, seconds), |run| vec![(parts::tone(run.instance.status), seconds(run))]))
        h4 { "Records" span { "up to " (render::number(most_read)) } }
        (bars(runs, most_read as f64, |InstanceSummary { totals, .. }| {
            let rejected = (totals.rejected > 0).then_some(("rejected", totals.rejected as f64));
            [("read", totals.read as f64)].into_iter().chain(rejected).collect()
        }))
    }
}

/// For each run, bars that stand before one another, each with its class.
fn bars(
    runs: &[InstanceSummary],
    top: f64,
    of: impl Fn(&InstanceSummary) -> Vec<(&'static str, f64)>,
) -> Markup {
    let across = |slots: f64| parts::percent(slots, PLOTTED as f64);
    let share = |value: f64| if top > 0.0 { (value / top).max(0.05) } else { 0.05 };
    html! {
        svg.plot {
            @for (back, run) in runs.iter().take(PLOTTED).enumerate() {
                @let (instance, x) = (&run.instance, across((PLOTTED - 1 - back) as f64 + 0.1));
                a href=(link::instance(instance.id)) tabindex="-1" {
                    title {
                        "#" (instance.id) " " (parts::clipped(&instance.parameters.to_string(), 80)) "\n"
                        (parts::ending(instance.status, &run.exit_code)) " " (parts::took(run).unwrap_or_default()) "\n"
                        (render::counts(&run.totals))
                    }
                    rect.target x=(x) width=(across(0.8)) height="100%" {}
                    @for (class, value) in of(run) {
                        rect.(class) x=(x) width=(across(0.8)) y=(parts::percent(1.0 - share(value), 1.0)) height=(parts::percent(share(value), 1.0)) rx="1" {}
                    }
                }
            }
        }
    }
}
