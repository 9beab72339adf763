//! Calls the admin API, for the CLI and `doctor`.

use std::time::Duration;

use anyhow::{Context, bail};
use reqwest::{RequestBuilder, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::wire::Failure;
use crate::config::{ConfigError, Secret};

pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: Secret,
}

/// Follows no redirect, and loads root certificates only for HTTPS: a minimal image has none.
pub fn http_client(url: &Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_secs(60));
    if url.scheme() == "https" {
        builder
    } else {
        builder.tls_certs_only([])
    }
}

impl Client {
    pub fn new(base: Url, token: Secret) -> anyhow::Result<Self> {
        Ok(Self {
            http: http_client(&base).build()?,
            base,
            token,
        })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &[(&str, &str)],
    ) -> anyhow::Result<T> {
        self.send(self.http.get(self.url(route)).query(query)).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.send(self.http.post(self.url(route)).json(body)).await
    }

    fn url(&self, route: &str) -> String {
        format!("{}/v1/{route}", self.base.as_str().trim_end_matches('/'))
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let origin = self.base.origin().ascii_serialization();
        let not_admin =
            || format!("{origin} did not answer as the admin API does: is that the admin port?");
        let reply = request.bearer_auth(self.token.expose_text()).send().await;
        let reply = reply
            .map_err(reqwest::Error::without_url)
            .with_context(|| format!("cannot reach the admin API at {origin} (see --admin)"))?;
        let status = reply.status();
        if status.is_success() {
            return reply.json().await.with_context(not_admin);
        }
        let failure: Failure = reply.json().await.with_context(not_admin)?;
        match status {
            StatusCode::BAD_REQUEST => bail!(ConfigError::new("", failure.message)),
            StatusCode::UNAUTHORIZED => bail!(
                "{origin} refused the token: use the same PORTCULLIS_ADMIN_TOKEN or PORTCULLIS_SECRET as the sidecar"
            ),
            _ => bail!(failure.message),
        }
    }
}
