//! The `batchctl` binary.
fn main() {}
