//! The `batchctl` binary.

// Records cross threads by the million, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    batch_cli::Cli::new().main()
}
