//! Compiles `proto/` with protox, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = ["check.proto", "access_log.proto", "guard.proto"];
    let full = "::envoy_types::pb::envoy::service";
    tonic_prost_build::configure()
        .build_client(false)
        .codec_path("crate::envoy::codec::Codec")
        .bytes(".")
        .skip_debug(["."])
        .include_file("schema.rs")
        .extern_path(
            ".envoy.service.auth.v3.CheckResponse",
            format!("{full}::auth::v3::CheckResponse"),
        )
        .extern_path(
            ".envoy.service.ext_proc.v3.ProcessingResponse",
            format!("{full}::ext_proc::v3::ProcessingResponse"),
        )
        .compile_fds(protox::compile(files, ["proto"])?)?;
    Ok(())
}
