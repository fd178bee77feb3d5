//! Drawings, as SVG within a page. The style sheet gives them their colours.

mod calendar;
mod flow;
mod layers;
mod plot;

pub(super) use calendar::Calendar;
pub(super) use flow::flow;
pub(super) use plot::{PLOTTED, plot};
