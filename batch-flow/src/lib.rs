//! Steps, flows and the launcher of batch jobs that run exactly once.
