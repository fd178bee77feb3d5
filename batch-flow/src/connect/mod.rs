//! Sources, targets and tasks that users make from their own code, or from a program.

mod command;
mod sequence;
mod writer;

pub use command::Command;
pub(crate) use command::Printed;
pub use sequence::{Items, Sequence, Verified};
pub use writer::{Delivery, Writer};
