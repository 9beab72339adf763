//! A real Envoy, run from a shipped configuration.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::client::Call;
use super::process::{Process, eventually, free_port, program, repository};

/// The text of a file under `envoy/`, with a test's edits.
#[derive(Clone)]
pub struct EnvoyConfig(pub String);

impl EnvoyConfig {
    pub fn shipped(file: &str) -> Self {
        Self(fs::read_to_string(repository().join("envoy").join(file)).unwrap())
    }

    /// Replaces every `from`, and fails if there is none.
    pub fn edit(self, from: &str, to: &str) -> Self {
        assert!(self.0.contains(from), "the Envoy config has no {from:?}");
        Self(self.0.replace(from, to))
    }
}

pub struct Envoy {
    pub process: Process,
    pub port: u16,
    pub admin_port: u16,
    folder: TempDir,
}

impl Envoy {
    /// `sidecars` are gRPC addresses, each `IP:PORT` or `unix:PATH`.
    pub async fn start(config: EnvoyConfig, port: u16, app_port: u16, sidecars: &[&str]) -> Self {
        let admin_port = free_port();
        let endpoints: Vec<_> = sidecars.iter().map(|listen| endpoint(listen)).collect();
        let config = config
            .edit("port_value: 10000 ", &format!("port_value: {port} "))
            .edit("port_value: 8080 ", &format!("port_value: {app_port} "))
            .edit(&endpoint("127.0.0.1:9001"), &endpoints.join("\n        "));
        let admin = format!(
            "admin: {{ address: {} }}",
            address(&format!("127.0.0.1:{admin_port}"))
        );
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("envoy.yaml");
        fs::write(&file, format!("{}\n{admin}\n", config.0)).unwrap();

        let mut command = Command::new(program("envoy"));
        command
            .args([
                "--disable-hot-restart",
                "--concurrency",
                "2",
                "--log-level",
                "warn",
                "-c",
            ])
            .arg(file);
        let mut envoy = Self {
            process: Process::spawn(command),
            port,
            admin_port,
            folder,
        };
        envoy.ready().await;
        envoy
    }

    pub async fn restart(&mut self) {
        self.process.respawn();
        self.ready().await;
    }

    /// A counter or gauge by its full name; 0 if Envoy has not made it yet.
    pub async fn stat(&self, name: &str) -> u64 {
        let stats = Call::new(self.admin_port, "GET", "/stats?usedonly")
            .send()
            .await
            .body;
        let value = stats
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.map_or(0, |value| value.parse().unwrap())
    }

    /// Waits until Envoy's health checks find exactly `count` sidecars serving.
    pub async fn wait_for_sidecars(&self, count: u64) {
        eventually(&format!("Envoy sees {count} sidecars"), async || {
            self.stat("cluster.portcullis.membership_healthy").await == count
        })
        .await;
    }

    async fn ready(&mut self) {
        let probe = Call::new(self.admin_port, "GET", "/ready");
        self.process
            .wait_until("Envoy is ready", async || {
                probe
                    .clone()
                    .try_send()
                    .await
                    .is_ok_and(|reply| reply.status == 200)
            })
            .await;
        self.process.wait_for_port(self.port).await;
    }
}

fn endpoint(listen: &str) -> String {
    format!("- endpoint: {{ address: {} }}", address(listen))
}

fn address(listen: &str) -> String {
    match listen.split_once(':').unwrap() {
        ("unix", path) => format!("{{ pipe: {{ path: {path} }} }}"),
        (ip, port) => format!("{{ socket_address: {{ address: {ip}, port_value: {port} }} }}"),
    }
}
