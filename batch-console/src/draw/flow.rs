//! A job's flow, with the route that an instance has taken.

use batch_core::{BatchStatus, NodeKind, Visit};
use batch_flow::{Next, Outline, OutlineNode};
use batch_jobs::report::text;
use maud::{Markup, html};

use super::layers::{Edge, Spot, lay_out};
use crate::widgets::{self, clipped};

/// A larger flow cannot be read as a drawing. The timeline still has its route.
const MOST_SHAPES: usize = 120;
const LONGEST_LABEL: usize = 26;
const LAYER: f64 = 46.0;
const MARGIN: f64 = 26.0;

struct Shape {
    class: &'static str,
    name: String,
    /// Only a step or decider has this second line.
    detail: Option<String>,
    /// None if the route has not reached this shape.
    status: Option<BatchStatus>,
}

struct Arrow {
    from: usize,
    to: usize,
    label: String,
    is_taken: bool,
}

struct Chart<'a> {
    route: &'a [Visit],
    /// The instance's status.
    status: BatchStatus,
    shapes: Vec<Shape>,
    arrows: Vec<Arrow>,
}

/// Draws the flow, unless it has too many steps.
pub(crate) fn flow(outline: &Outline, route: &[Visit], status: BatchStatus) -> Option<Markup> {
    let mut chart = Chart { route, status, shapes: Vec::new(), arrows: Vec::new() };
    chart.add(outline, None)?;
    Some(chart.draw())
}

impl Shape {
    fn width(&self) -> f64 {
        let detail =
            self.detail.as_deref().map_or(0.0, |text| (text_width(text, 6.8) + 24.0).max(96.0));
        detail.max(text_width(&self.name, 7.8) + 24.0)
    }

    fn height(&self) -> f64 {
        if self.detail.is_some() { 44.0 } else { 24.0 }
    }
}

fn text_width(text: &str, per_column: f64) -> f64 {
    unicode_width::UnicodeWidthStr::width(text) as f64 * per_column
}

impl<'a> Chart<'a> {
    fn shape(
        &mut self,
        class: &'static str,
        name: &str,
        detail: Option<String>,
        status: Option<BatchStatus>,
    ) -> Option<usize> {
        let detail = detail.map(|detail| clipped(&detail, LONGEST_LABEL));
        self.shapes.push(Shape { class, name: clipped(name, LONGEST_LABEL), detail, status });
        Some(self.shapes.len() - 1).filter(|at| *at < MOST_SHAPES)
    }

    fn visits(&self, node: &OutlineNode) -> Vec<&'a Visit> {
        self.route.iter().filter(|visit| visit.name == node.name).collect()
    }

    fn node(&mut self, node: &OutlineNode) -> Option<usize> {
        let visits = self.visits(node);
        let status =
            visits.last().map(|last| if last.status.is_open() { self.status } else { last.status });
        let detail = match visits.last().zip(status) {
            Some((last, BatchStatus::Completed)) => last.exit.code.clone(),
            Some((last, status)) => widgets::ending(status, &last.exit.code),
            None => text::variant(node.kind),
        };
        let detail =
            if visits.len() > 1 { format!("{}× · {detail}", visits.len()) } else { detail };
        let class = if node.kind == NodeKind::Decider { "decider" } else { "step" };
        self.shape(class, &node.name, Some(detail), status)
    }

    /// Adds a flow, and gives the shape at which it starts. A branch ends at `join`.
    fn add(&mut self, outline: &Outline, join: Option<usize>) -> Option<usize> {
        let shapes: Vec<_> =
            outline.nodes.iter().map(|node| self.node(node)).collect::<Option<_>>()?;
        let shape_of =
            |name: &str| Some(shapes[outline.nodes.iter().position(|node| node.name == name)?]);
        for (node, &shape) in outline.nodes.iter().zip(&shapes) {
            let from = if node.branches.is_empty() { shape } else { self.branches(node, shape)? };
            let (visits, ways) = (self.visits(node), node.ways());
            for (at, (_, next)) in ways.iter().enumerate() {
                if ways[..at].iter().any(|(_, earlier)| earlier == next) {
                    continue;
                }
                let labels = ways.iter().filter(|(label, way)| way == next && !label.is_empty());
                let mut labels: Vec<_> = labels
                    .map(|(label, _)| if label == "*" { "otherwise" } else { label })
                    .collect();
                labels.extend(matches!(next, Next::StopAndRestart(_)).then_some("stop first"));
                let is_taken = visits.iter().any(|visit| node.way_of(visit) == Some(next));
                // After a failure that nothing recovers from, an end does not complete the job.
                let status =
                    Some(if self.status.is_open() { BatchStatus::Started } else { self.status })
                        .filter(|_| is_taken);
                let to = match (next, join) {
                    (Next::To(name) | Next::StopAndRestart(name), _) if *name == node.name => {
                        self.shape("end", "again", None, status)?
                    }
                    (Next::To(name) | Next::StopAndRestart(name), _) => shape_of(name)?,
                    (Next::End(_), Some(join)) => join,
                    (Next::End(_) | Next::Fail(_), _) => {
                        self.shape("end", &next.to_string(), None, status)?
                    }
                };
                self.arrows.push(Arrow { from, to, label: labels.join(", "), is_taken });
            }
        }
        shapes.first().copied()
    }

    /// Adds the flows within a node, and gives the shape at which they meet again.
    fn branches(&mut self, node: &OutlineNode, from: usize) -> Option<usize> {
        let ended = self.shapes[from].status.filter(|status| !status.is_open());
        let join = self.shape("end", "join", None, ended)?;
        for branch in &node.branches {
            let to = self.add(branch, Some(join))?;
            let is_taken = self.shapes[to].status.is_some();
            self.arrows.push(Arrow { from, to, label: String::new(), is_taken });
        }
        Some(join)
    }

    fn draw(&self) -> Markup {
        let label = |arrow: &Arrow| clipped(&arrow.label, LONGEST_LABEL + 4);
        let edge = |arrow: &Arrow| Edge {
            from: arrow.from,
            to: arrow.to,
            label_width: text_width(&label(arrow), 6.4),
        };
        let widths: Vec<_> = self.shapes.iter().map(Shape::width).collect();
        let layout = lay_out(&widths, &self.arrows.iter().map(edge).collect::<Vec<_>>());
        let (width, height) =
            ((layout.width + 16.0).ceil(), (layout.layers - 1) as f64 * LAYER + 2.0 * MARGIN);
        let mut arrows: Vec<_> = self.arrows.iter().zip(&layout.edges).collect();
        arrows.sort_by_key(|(arrow, _)| arrow.is_taken);
        html! {
            svg.flow viewBox={ "-8 0 " (width) " " (height) } width=(width) height=(height) role="img" aria-label="The job's flow" {
                @for (arrow, spots) in arrows {
                    @let (line, head) = self.line(arrow, spots, layout.nodes[arrow.from].layer > layout.nodes[arrow.to].layer);
                    g.arrow.taken[arrow.is_taken] {
                        path.line d=(line) {}
                        path.head d=(head) {}
                        @if !arrow.label.is_empty() {
                            text x=(spots[1].x.round()) y=(y_of(spots[1]) + 3.0) { title { (clipped(&arrow.label, 500)) } (label(arrow)) }
                        }
                    }
                }
                @for (shape, spot) in self.shapes.iter().zip(&layout.nodes) {
                    @let (width, height) = (shape.width().round(), shape.height());
                    g.(shape.class).(shape.status.map_or("unvisited", widgets::tone)) transform={ "translate(" (spot.x.round()) " " (y_of(*spot)) ")" } {
                        rect x=(-width / 2.0) y=(-height / 2.0) width=(width) height=(height) rx=(if shape.class == "step" { 6.0 } else { height / 2.0 }) {}
                        text.name y=(if shape.detail.is_some() { -3 } else { 4 }) { (shape.name) }
                        @if let Some(detail) = &shape.detail { text.detail y="13" { (detail) } }
                    }
                }
            }
        }
    }

    /// The paths of an arrow's line and of its head. `spots` lead down, even if the arrow leads up.
    fn line(&self, arrow: &Arrow, spots: &[Spot], leads_up: bool) -> (String, String) {
        let (upper, lower) = if leads_up { (arrow.to, arrow.from) } else { (arrow.from, arrow.to) };
        let (first, last) = (spots[0], spots[spots.len() - 1]);
        let between = &spots[1..spots.len() - 1];
        // At a box, an arrow starts or ends on the side to which it leads, so as to meet no other.
        let beside = |shape: usize, spot: Spot, other: Spot| {
            let reach = (self.shapes[shape].width() / 2.0 - 20.0).max(0.0);
            spot.x + ((other.x - spot.x) / 3.0).clamp(-reach, reach)
        };
        let (head_above, head_below) = if leads_up { (5.0, 0.0) } else { (0.0, 5.0) };
        let top = y_of(first) + self.shapes[upper].height() / 2.0 + head_above;
        let bottom = y_of(last) - self.shapes[lower].height() / 2.0 - head_below;
        let mut points = vec![(beside(upper, first, spots[1]), top)];
        for (at, spot) in between.iter().enumerate() {
            if spot.layer % 2 == 0 {
                points.extend([(spot.x, y_of(*spot) - 22.0), (spot.x, y_of(*spot) + 22.0)]);
            } else if at == 0 && !arrow.label.is_empty() {
                points.push((spot.x, y_of(*spot)));
            }
        }
        points.push((beside(lower, last, spots[spots.len() - 2]), bottom));
        let curves = points.windows(2).map(|two| {
            let ((x0, y0), (x1, y1)) = (two[0], two[1]);
            format!("C{x0:.0} {0:.0} {x1:.0} {0:.0} {x1:.0} {y1:.0}", y0.midpoint(y1))
        });
        let line = format!("M{:.0} {:.0}{}", points[0].0, points[0].1, curves.collect::<String>());
        let ((x, y), sign) =
            if leads_up { (points[0], -1.0) } else { (points[points.len() - 1], 1.0) };
        (line, format!("M{x:.0} {:.0}l-4 {}h8z", y + 5.0 * sign, -7.0 * sign))
    }
}

fn y_of(spot: Spot) -> f64 {
    MARGIN + spot.layer as f64 * LAYER
}
