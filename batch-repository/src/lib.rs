//! The history and the commits of batch jobs, in SQLite or PostgreSQL.
