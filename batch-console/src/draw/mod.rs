//! Drawings, as SVG within a page. The style sheet gives them their colours.

mod bars;
mod calendar;
mod flow;
mod layers;

pub(crate) use bars::{PLOTTED, balance_bar, plot, shares};
pub(crate) use calendar::Calendar;
pub(crate) use flow::flow;
