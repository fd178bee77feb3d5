//! The results beside their goals, as a Markdown table.

use super::{
    entrant::{Entrant, Goal},
    results::{Results, Series},
    tool::Tool,
    workloads::Workload,
};

const MEMORY_GOAL_MEGABYTES: f64 = 150.0;

/// One entrant at one workload.
pub(super) struct Line<'a> {
    pub(super) workload: &'a Workload,
    pub(super) entrant: &'a Entrant,
    pub(super) series: &'a Series,
    /// How many times as fast batchctl is. None in batchctl's own line.
    pub(super) speedup: Option<f64>,
}

impl Line<'_> {
    /// The speedup that meets the goal.
    pub(super) fn wanted(&self) -> Option<f64> {
        self.entrant.goal.map(|goal| match goal {
            Goal::Faster(times) => times,
            Goal::Within(times) => times.recip(),
        })
    }

    pub(super) fn misses_goal(&self) -> bool {
        self.speedup.zip(self.wanted()).is_some_and(|(speedup, wanted)| speedup < wanted)
    }

    fn markdown(&self) -> String {
        let Self { workload, entrant, series, speedup } = self;
        let missed = |missed| if missed { " **missed**" } else { "" };
        let ratio = match (speedup, entrant.tool) {
            (None, _) => String::new(),
            (Some(speedup), Tool::Batchctl) => format!("{:.2}× its time", speedup.recip()),
            (Some(speedup), _) => format!("{speedup:.2}× as fast"),
        };
        let goal = match entrant.goal {
            None => String::new(),
            Some(Goal::Faster(times)) => format!("{times}×"),
            Some(Goal::Within(times)) => format!("at most {times}×"),
        };
        let (least, most) = series.range(|it| it.seconds);
        let (_, peak) = series.range(|it| it.peak_megabytes);
        let heavy = entrant.tool == Tool::Batchctl && peak >= MEMORY_GOAL_MEGABYTES;
        let cells = [
            workload.name.clone(),
            entrant.name.clone(),
            seconds(series.median(|it| it.seconds)),
            format!("{}–{} ({})", seconds(least), seconds(most), series.samples.len()),
            format!("{:.2}", series.median(|it| it.cpu_seconds)),
            format!("{:.2}", series.median(|it| it.machine_cpu_seconds)),
            format!("{peak:.0}{}", missed(heavy)),
            ratio,
            goal + missed(self.misses_goal()),
        ];
        format!("| {} |\n", cells.join(" | "))
    }
}

pub(super) fn lines<'a>(workload: &'a Workload, results: &'a Results, rows: u64) -> Vec<Line<'a>> {
    let series = |entrant: &Entrant| results.get(&workload.name, &entrant.name, rows);
    let time = |series: &Series| series.median(|it| it.seconds);
    let ours = series(&workload.entrants[0]).map(time);
    let line = |(position, entrant)| {
        let series = series(entrant)?;
        let speedup = ours.filter(|_| position > 0).map(|ours| time(series) / ours);
        Some(Line { workload, entrant, series, speedup })
    };
    workload.entrants.iter().enumerate().filter_map(line).collect()
}

/// Says so if the entrants at one workload did not all leave the same rows.
pub(super) fn disagreement(lines: &[Line<'_>]) -> Option<String> {
    let mut compared = lines.iter().filter(|line| line.entrant.compared).map(|line| line.series);
    let first = compared.next()?;
    let other = compared.find(|it| it.fingerprint != first.fingerprint)?;
    Some(format!(
        "{}: the rows differ (count|hash): {} left {}, and {} left {}",
        first.workload, first.entrant, first.fingerprint, other.entrant, other.fingerprint
    ))
}

pub(super) fn markdown(lines: &[Line<'_>]) -> String {
    let head = "| workload | who | median, s | range (runs) | CPU, s | with the server | peak MB \
                | batchctl takes or is | goal |\n\
                | --- | --- | ---: | ---: | ---: | ---: | ---: | --- | --- |\n";
    lines.iter().fold(head.to_owned(), |table, line| table + &line.markdown())
}

pub(super) fn seconds(value: f64) -> String {
    format!("{value:.*}", if value < 1.0 { 3 } else { 2 })
}
