//! Half a year of a job's business dates, a column for each week.

use std::ops::RangeInclusive;

use batch_core::{BatchStatus, report::Day};
use batch_jobs::report::text;
use chrono::{Datelike, Days, NaiveDate};
use maud::{Markup, html};

use crate::{link, widgets};

const WEEKS: u64 = 26;
const CELL: i64 = 14;
/// Room for the names of days and months.
const MARGIN: (i64, i64) = (26, 14);
const GAPS_NAMED: usize = 3;

/// A day is coloured by the first of these statuses that one of its instances has.
const WORST_FIRST: [BatchStatus; 8] = {
    use BatchStatus::*;
    [Unknown, Failed, Stopped, Stopping, Started, Starting, Abandoned, Completed]
};

pub(crate) struct Calendar {
    /// The first date shown, which is a Monday.
    start: NaiveDate,
    end: NaiveDate,
    /// The job's earliest and latest date.
    span: (NaiveDate, NaiveDate),
}

impl Calendar {
    /// A calendar that ends on `until`, or else today, unless the job's dates are far from that.
    pub(crate) fn new(
        span: (NaiveDate, NaiveDate),
        until: Option<NaiveDate>,
        today: NaiveDate,
    ) -> Self {
        let is_current = (0..WEEKS as i64 * 3).contains(&(today - span.1).num_days());
        let latest = if is_current { today } else { span.1 };
        let end = until.unwrap_or(latest).clamp(span.0, latest);
        let back = (WEEKS - 1) * 7 + u64::from(end.weekday().num_days_from_monday());
        Self { start: end - Days::new(back), end, span }
    }

    pub(crate) fn dates(&self) -> RangeInclusive<NaiveDate> {
        self.start..=self.end
    }

    fn each(&self) -> impl Iterator<Item = NaiveDate> {
        self.start.iter_days().take_while(|date| *date <= self.end)
    }

    /// The dates between the job's first and last that have no instance. A day of the week on which
    /// it hardly ever runs is no gap.
    fn gaps(&self, days: &[Day]) -> Vec<NaiveDate> {
        let within = || self.each().filter(|date| (self.span.0..=self.span.1).contains(date));
        let has_run = |date: &NaiveDate| !on(days, *date).is_empty();
        let mut weekdays = [(0, 0); 7];
        for date in within() {
            let (all, run) = &mut weekdays[date.weekday() as usize];
            (*all, *run) = (*all + 1, *run + u32::from(has_run(&date)));
        }
        let is_due = |date: &NaiveDate| {
            let (all, run) = weekdays[date.weekday() as usize];
            all < 3 || run * 3 >= all
        };
        within().filter(|date| is_due(date) && !has_run(date)).collect()
    }

    /// Draws the calendar. `days` are the job's days within [`Self::dates`], in order.
    pub(crate) fn draw(&self, job: &str, days: &[Day]) -> Markup {
        let gaps = self.gaps(days);
        let until = |date: NaiveDate| link::to("/", (("job", job), ("until", date)));
        let (width, height) = (MARGIN.0 + WEEKS as i64 * CELL, MARGIN.1 + 7 * CELL);
        html! {
            h4 {
                "Business dates, up to " (self.end.min(self.span.1))
                span {
                    @if self.span.0 < self.start { a href=(until(self.start - Days::new(1))) { "earlier" } }
                    @if self.end < self.span.1 { " " a href=(until(self.end + Days::new(WEEKS * 7))) { "later" } }
                }
            }
            svg.calendar viewBox={ "0 0 " (width) " " (height) } {
                @for (row, name) in [(0, "Mon"), (2, "Wed"), (4, "Fri"), (6, "Sun")] {
                    text x="0" y=(MARGIN.1 + row * CELL + 9) { (name) }
                }
                @for (at, date) in (0..).zip(self.each()) {
                    @let (x, y) = (MARGIN.0 + at / 7 * CELL, MARGIN.1 + at % 7 * CELL);
                    @if at % 7 == 0 && date.day() <= 7 && x + 2 * CELL < width {
                        text x=(x) y="9" { (date.format(if date.month() == 1 { "%Y" } else { "%b" })) }
                    }
                    (cell(job, date, on(days, date), gaps.contains(&date), (x, y)))
                }
            }
            p.gaps {
                @if gaps.is_empty() { span.quiet { "No gaps." } } @else {
                    strong.rejects { (text::plural(gaps.len() as u64, "gap")) ":" } " "
                    @let named: Vec<_> = gaps.iter().rev().take(GAPS_NAMED).map(NaiveDate::to_string).collect();
                    (named.join(", ")) @if gaps.len() > GAPS_NAMED { ", …" }
                }
            }
        }
    }
}

fn on(days: &[Day], date: NaiveDate) -> &[Day] {
    &days[days.partition_point(|day| day.date < date)..days.partition_point(|day| day.date <= date)]
}

fn cell(job: &str, date: NaiveDate, days: &[Day], is_gap: bool, (x, y): (i64, i64)) -> Markup {
    let square = |class, says: String| {
        html! { rect.(class) x=(x) y=(y) width=(CELL - 3) height=(CELL - 3) rx="2" { title { (date) ": " (says) } } }
    };
    let Some(worst) =
        WORST_FIRST.iter().find_map(|status| days.iter().find(|day| day.status == *status))
    else {
        return square(if is_gap { "gap" } else { "blank" }, "no run".into());
    };
    let address = match days {
        [Day { instances: 1, newest, .. }] => link::instance(*newest),
        _ => link::to("/instances", (("job", job), ("date", date))),
    };
    let says: Vec<_> =
        days.iter().map(|day| format!("{} {}", day.instances, widgets::tone(day.status))).collect();
    html! { a href=(address) tabindex="-1" { (square(widgets::tone(worst.status), says.join(", "))) } }
}

#[cfg(test)]
mod tests {
    use batch_core::InstanceId;

    use super::*;

    /// The gaps in January 2029, which starts on a Monday, of a job that ran on these of its days.
    fn gaps(ran: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let date = |day| NaiveDate::from_ymd_opt(2029, 1, day).unwrap();
        let day = |day| Day {
            date: date(day),
            status: BatchStatus::Completed,
            instances: 1,
            newest: InstanceId(1),
        };
        let days: Vec<_> = ran.into_iter().map(day).collect();
        let calendar = Calendar::new((days[0].date, days[days.len() - 1].date), None, date(31));
        calendar.gaps(&days).iter().map(Datelike::day).collect()
    }

    #[test]
    fn a_gap_is_a_missing_date_on_which_the_job_usually_runs() {
        assert_eq!(gaps([1, 2, 4]), [3]);
        assert_eq!(gaps((1..=31).filter(|day| ![0, 6].contains(&(day % 7)) && *day != 17)), [17]);
        assert_eq!(gaps([1, 8, 22, 29]), [15]);
        assert_eq!(gaps([5]), [0; 0]);
    }
}
