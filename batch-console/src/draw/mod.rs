//! Drawings, as SVG within a page. The style sheet gives them their colours.

mod balance;
mod calendar;
mod flow;
mod layers;
mod plot;

pub(crate) use balance::{balance_bar, shares};
pub(crate) use calendar::Calendar;
pub(crate) use flow::flow;
pub(crate) use plot::{PLOTTED, plot};
