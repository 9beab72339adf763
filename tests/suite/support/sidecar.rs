//! The built `portcullis` binary, serving.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::client::Call;
use super::process::{Process, free_port};

pub const SECRET: &str = "a-secret-for-tests-of-32-bytes-or-more";
pub const ADMIN_TOKEN: &str = "an-admin-token-for-tests-0123456789";

/// The binary, with none of the caller's `PORTCULLIS_*` variables.
pub fn binary() -> Command {
    clean_command(Path::new(env!("CARGO_BIN_EXE_portcullis")))
}

fn clean_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command
}

pub struct Sidecar {
    pub process: Process,
    /// `127.0.0.1:PORT` or `unix:PATH`.
    pub listen: String,
    pub admin_port: u16,
    pub metrics_port: u16,
    pub config_file: PathBuf,
    folder: TempDir,
}

impl Sidecar {
    /// `env` beats the defaults, which are free ports, [`SECRET`] and [`ADMIN_TOKEN`]. An empty
    /// value unsets a variable.
    pub async fn start(config: &str, store: &str, env: &[(&str, &str)]) -> Self {
        Self::start_program(binary().get_program().as_ref(), config, store, env).await
    }

    pub async fn start_program(
        program: &Path,
        config: &str,
        store: &str,
        env: &[(&str, &str)],
    ) -> Self {
        let folder = TempDir::new().unwrap();
        let config_file = folder.path().join("portcullis.toml");
        fs::write(&config_file, with_patient_store(config)).unwrap();
        let (admin_port, metrics_port) = (free_port(), free_port());
        let listen = match env.iter().find(|(name, _)| *name == "PORTCULLIS_LISTEN") {
            Some((_, listen)) => listen.to_string(),
            None => format!("127.0.0.1:{}", free_port()),
        };
        let mut command = clean_command(program);
        command
            .current_dir(folder.path())
            .args(["serve", "--config"])
            .arg(&config_file)
            .env("PORTCULLIS_STORE", store)
            .env("PORTCULLIS_SECRET", SECRET)
            .env("PORTCULLIS_ADMIN_TOKEN", ADMIN_TOKEN)
            .env("PORTCULLIS_LISTEN", &listen)
            .env("PORTCULLIS_ADMIN_LISTEN", format!("127.0.0.1:{admin_port}"))
            .env(
                "PORTCULLIS_METRICS_LISTEN",
                format!("127.0.0.1:{metrics_port}"),
            );
        for (name, value) in env {
            match *value {
                "" => command.env_remove(name),
                _ => command.env(name, value),
            };
        }
        let process = Process::spawn(command);
        let mut sidecar = Self {
            process,
            listen,
            admin_port,
            metrics_port,
            config_file,
            folder,
        };
        sidecar.ready().await;
        sidecar
    }

    /// Kills it if it still runs, and starts it on the same ports.
    pub async fn restart(&mut self) {
        self.process.respawn();
        self.ready().await;
    }

    pub fn rewrite_config(&self, config: &str) {
        fs::write(&self.config_file, with_patient_store(config)).unwrap();
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    /// A call to the admin API, with the token.
    pub fn admin(&self, method: &str, path: &str) -> Call {
        Call::new(self.admin_port, method, path).bearer(ADMIN_TOKEN)
    }

    /// The command line, pointed at this sidecar.
    pub fn cli(&self, arguments: &[&str]) -> Command {
        let mut command = binary();
        command
            .args(arguments)
            .env(
                "PORTCULLIS_ADMIN_LISTEN",
                format!("127.0.0.1:{}", self.admin_port),
            )
            .env("PORTCULLIS_ADMIN_TOKEN", ADMIN_TOKEN);
        command
    }

    pub async fn metrics(&self) -> String {
        Call::new(self.metrics_port, "GET", "/metrics")
            .send()
            .await
            .body
    }

    /// The sum of the series called `name` that have all of `labels`; 0 if there is none.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let wanted = |series: &str| {
            series.split('{').next() == Some(name)
                && labels
                    .iter()
                    .all(|(key, value)| series.contains(&format!("{key}=\"{value}\"")))
        };
        self.metrics()
            .await
            .lines()
            .filter_map(|line| line.rsplit_once(' '))
            .filter(|(series, _)| wanted(series))
            .map(|(_, value)| value.parse::<f64>().unwrap())
            .sum()
    }

    async fn ready(&mut self) {
        let probe = Call::new(self.metrics_port, "GET", "/readyz");
        self.process
            .wait_until("the sidecar is ready", async || {
                probe
                    .clone()
                    .try_send()
                    .await
                    .is_ok_and(|reply| reply.status == 200)
            })
            .await;
    }
}

/// A loaded machine must not look like a Redis outage, unless the test sets its own timeout.
fn with_patient_store(config: &str) -> String {
    let mut config: toml::Table = config.parse().unwrap();
    let store = config
        .entry("store")
        .or_insert_with(|| toml::Table::new().into());
    store
        .as_table_mut()
        .unwrap()
        .entry("timeout")
        .or_insert_with(|| "2s".into());
    config.to_string()
}
