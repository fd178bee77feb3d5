//! The `batchctl` binary.

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started, and each connection is used by one thread at a time.
    #[allow(unsafe_code)]
    unsafe {
        batch_repository::tune_sqlite();
    }
    batch_cli::Cli::new().main()
}
