//! The project's chores: test, lint, migrate, bench and crash.
fn main() {}
