//! Pinned sources and exactly-once targets for batch jobs.
