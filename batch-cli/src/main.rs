//! The `batchctl` binary.

// Records cross threads by the million, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started, and each connection is used by one thread at a time.
    #[allow(unsafe_code)]
    unsafe {
        batch_repository::tune_sqlite();
    }
    batch_cli::Cli::new().main()
}
