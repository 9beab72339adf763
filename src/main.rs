use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Fails only if a provider is already installed, and then that one serves.
    #[expect(
        deprecated,
        reason = "only for its lack of post-quantum key exchange; ring builds without CMake"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    portcullis::cli::main()
}
