//! Running the rejects of an earlier instance through their step again.

use std::any::Any;

/// What turns a step into a replay of its rejects. The step's target and then its source adapt
/// themselves, in [`Target::replay`](crate::Target::replay) and [`Input::replay`](super::Input::replay).
pub struct Replay {
    /// Whether the records were written without a key, so that a second replay could double them.
    pub is_keyless: bool,
    /// The rejects, in a form that only the kind of source that first read them knows.
    pub rejects: Box<dyn Any>,
}
