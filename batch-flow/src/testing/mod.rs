//! A kit for testing jobs.
