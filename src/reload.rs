//! Applies a changed configuration file to a running sidecar.
//!
//! The content is polled: a watch on the path would miss the symlink swap by which Kubernetes
//! updates a ConfigMap.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info, warn};

use crate::config::{Config, ConfigError, Overrides, Secrets};
use crate::gate::Gatekeeper;

const POLL: Duration = Duration::from_secs(1);

/// A file's text, or why it cannot be read.
type Content = Result<String, ConfigError>;

pub struct ConfigFile {
    pub path: PathBuf,
    /// What the running configuration was made from.
    pub text: String,
    pub overrides: Overrides,
    pub secrets: Secrets,
}

/// Takes over SIGHUP before it returns, since by default that signal ends the process.
pub fn watch(
    file: Option<ConfigFile>,
    gatekeeper: Arc<Gatekeeper>,
) -> std::io::Result<impl Future<Output = ()>> {
    let mut hangups = signal(SignalKind::hangup())?;
    Ok(async move {
        let Some(file) = file else {
            while hangups.recv().await.is_some() {
                warn!("SIGHUP ignored: there is no configuration file to reload");
            }
            return;
        };
        let mut tried: Content = Ok(file.text.clone());
        let mut previous = tried.clone();
        loop {
            let asked = tokio::time::timeout(POLL, hangups.recv()).await.is_ok();
            let content = file.read().await;
            // A file that is still being written can be valid and yet lack its last gates.
            let changed_and_still = content != tried && content == previous;
            if asked || changed_and_still {
                file.apply(&content, &gatekeeper).await;
                tried = content.clone();
            }
            previous = content;
        }
    })
}

impl ConfigFile {
    async fn read(&self) -> Content {
        let path = self.path.clone();
        off_thread(move || Config::read(&path)).await
    }

    async fn parse(&self, content: &Content) -> Result<Config, ConfigError> {
        let (path, text, overrides) = (self.path.clone(), content.clone()?, self.overrides.clone());
        // As a failed export leaves it. Taken at its word, it would replace every gate.
        if text.trim().is_empty() && !self.text.trim().is_empty() {
            return Err(
                ConfigError::new("", "is empty: write [[login]] to ask for the defaults")
                    .in_file(&path),
            );
        }
        let config = off_thread(move || Config::parse_file(&path, &text, &overrides)).await?;
        // Or the next restart would be the first to fail.
        config.check_ready(&self.secrets)?;
        Ok(config)
    }

    async fn apply(&self, content: &Content, gatekeeper: &Gatekeeper) {
        match self.parse(content).await {
            Err(reason) => error!(
                reason = reason.to_string(),
                "configuration not reloaded; the old rules stay"
            ),
            Ok(mut config) => {
                let waiting = keep_fixed_settings(&mut config, &gatekeeper.config());
                if !waiting.is_empty() {
                    warn!(keys = waiting.join(", "), "these changes need a restart");
                }
                for caution in config.cautions() {
                    warn!("{caution}");
                }
                let gates = config.logins.len() + config.apis.len();
                gatekeeper.reconfigure(config);
                info!(gates, "configuration reloaded");
            }
        }
    }
}

/// The runtime may have one thread, and logins must not wait for a disk or for 1,000 regexes.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ConfigError> + Send + 'static,
) -> Result<T, ConfigError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| ConfigError::new("", error))?
}

/// Puts back what only a restart can change, and names the keys that differed.
fn keep_fixed_settings(new: &mut Config, running: &Config) -> Vec<&'static str> {
    let mut differing = Vec::new();
    macro_rules! keep {
        ($($($part:ident).+),*) => {$(
            if new.$($part).+ != running.$($part).+ {
                new.$($part).+.clone_from(&running.$($part).+);
                differing.push(stringify!($($part).+));
            }
        )*};
    }
    keep!(
        server.listen,
        server.admin,
        server.metrics,
        server.threads,
        server.shutdown_delay,
        server.tls
    );
    keep!(server.network_guarded, log.format, log.level);
    keep!(
        store.url,
        store.timeout,
        store.tls,
        store.on_failure,
        store.memory_entries
    );
    keep!(store.local_account_limit, store.local_address_limit);
    differing
}
