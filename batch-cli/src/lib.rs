//! batchctl: load files, run jobs and see what became of every record.
