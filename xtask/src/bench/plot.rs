//! The results as an SVG: a group of bars for each workload, scaled to its slowest entrant.

use super::{
    report::{Line, seconds},
    tool::Tool,
};

const WIDTH: usize = 780;
const LABELS: usize = 220;
const LONGEST_BAR: f64 = 400.0;
const ROW: usize = 18;

pub(super) fn svg(groups: &[Vec<Line<'_>>], rows: u64) -> String {
    let time = |line: &Line<'_>| line.series.median(|it| it.seconds);
    let mut body =
        text(10, 22, "", &format!("Median wall time at --rows {rows}; shorter is better"));
    let mut y = 30;
    for lines in groups.iter().filter(|lines| lines.len() > 1) {
        let slowest = lines.iter().map(time).fold(0.0, f64::max);
        y += ROW + 8;
        body += &text(10, y, r#" font-weight="bold""#, &lines[0].workload.name);
        for line in lines {
            y += ROW;
            let length = (time(line) / slowest * LONGEST_BAR).ceil() as usize;
            let colour = if line.entrant.tool == Tool::Batchctl { "#1f6fb2" } else { "#a9b1ba" };
            let ratio = line.speedup.map(|it| format!(" ({it:.1}×)")).unwrap_or_default();
            body += &text(LABELS - 8, y, r#" text-anchor="end""#, &line.entrant.name);
            body += &format!(
                "<rect x=\"{LABELS}\" y=\"{}\" width=\"{length}\" height=\"13\" fill=\"{colour}\"/>\n",
                y - 11
            );
            body += &text(LABELS + length + 6, y, "", &format!("{} s{ratio}", seconds(time(line))));
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n",
        y + ROW
    )
}

fn text(x: usize, y: usize, attributes: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x}\" y=\"{y}\"{attributes}>{words}</text>\n")
}
