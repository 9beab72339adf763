//! Container images made of this machine's programs, so that no registry is needed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{binary, program, repository, run};

/// Hands the Dockerfile the binaries that the tests run, since compiling them again takes minutes.
const CARGO: &str = r#"#!/bin/sh -e
[ "$1" = install ] || exit 0
for name; do :; done
test -f src/lib.rs -a -f lua/reserve.lua -a -d proto -a -f examples/app.rs
mkdir -p /out/bin
cp "/usr/bin/$name" /out/bin/
"#;

const USERS: &str = "root:x:0:0::/:/bin/sh\nredis:x:999:999::/data:/bin/sh\n";

struct Image(TempDir);

impl Image {
    async fn of(programs: &str) -> Self {
        let image = Self(TempDir::new().unwrap());
        for name in programs.split_whitespace() {
            image.install(&program(name), name).await;
        }
        image.write("etc/passwd", USERS);
        image.write("etc/group", "root:x:0:\nredis:x:999:\n");
        image
    }

    async fn install(&self, program: &Path, name: &str) {
        let folder = if name == "sh" { "bin" } else { "usr/bin" };
        self.copy(program, &format!("{folder}/{name}"));
        self.add_libraries_of(program).await;
    }

    async fn add_libraries_of(&self, program: &Path) {
        // ldd fails on a static program, which needs none.
        let listed = crate::support::try_run(Command::new("ldd").arg(program)).await;
        for word in String::from_utf8(listed.stdout).unwrap().split_whitespace() {
            if let Some(path) = word.strip_prefix('/') {
                self.copy(Path::new(word), path);
            }
        }
    }

    fn copy(&self, file: &Path, path: &str) {
        self.write(path, fs::read(file).unwrap());
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// `settings` are Dockerfile lines. Every folder is open to all, as a new volume then is too.
    async fn import(self, tag: String, settings: &[&str]) -> String {
        let script = r#"tar -c --mode=a+rwX -C "$0" . | docker import "$@""#;
        let mut command = Command::new("sh");
        command.args(["-ec", script]).arg(self.0.path());
        for line in ["ENV PATH=/usr/local/bin:/usr/bin:/bin"]
            .iter()
            .chain(settings)
        {
            command.args(["--change", line]);
        }
        run(command.args(["-", &tag])).await;
        tag
    }
}

/// Builds each image that `deploy/compose.yaml` names, but Grafana. Gives its variable and its tag.
pub async fn stand_ins(prefix: &str) -> Vec<(&'static str, String)> {
    let tag = |name| format!("{prefix}-{name}:stand-in");
    let portcullis = binary();
    let portcullis = Path::new(portcullis.get_program());
    run(Command::new(env!("CARGO")).current_dir(repository()).args([
        "build",
        "--locked",
        "--example",
        "app",
    ]))
    .await;

    let rust = Image::of("sh mkdir tee cp").await;
    rust.write("usr/bin/cargo", CARGO);
    rust.copy(portcullis, "usr/bin/portcullis");
    rust.copy(&portcullis.with_file_name("examples/app"), "usr/bin/app");
    // Like the real one, it has libraries and no shell.
    let runtime = Image::of("").await;
    runtime.add_libraries_of(portcullis).await;
    let redis = "redis-server redis-cli sh cat cut dirname grep od sha256sum sleep tr";
    let redis = Image::of(redis).await;
    redis.write("data/.keep", "");
    let envoy = Image::of("envoy sh sed").await;
    let mailpit = Image::of("mailpit").await;
    let prometheus = Image::of("prometheus").await;
    prometheus.write("prometheus/.keep", "");
    let start_prometheus = r#"ENTRYPOINT ["prometheus", "--storage.tsdb.path=/prometheus", "--config.file=/etc/prometheus/prometheus.yml"]"#;

    let mut images = Vec::new();
    for (variable, name, image, settings) in [
        ("RUST_IMAGE", "rust", rust, &[][..]),
        ("RUNTIME_IMAGE", "runtime", runtime, &[]),
        ("REDIS_IMAGE", "redis", redis, &[]),
        ("ENVOY_IMAGE", "envoy", envoy, &[]),
        (
            "MAILPIT_IMAGE",
            "mailpit",
            mailpit,
            &[r#"ENTRYPOINT ["mailpit"]"#],
        ),
        (
            "PROMETHEUS_IMAGE",
            "prometheus",
            prometheus,
            &[start_prometheus],
        ),
    ] {
        images.push((variable, image.import(tag(name), settings).await));
    }
    images
}
