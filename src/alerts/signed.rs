//! JSON POSTs, signed by the Standard Webhooks scheme.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, Response, Url, redirect};
use sha2::Sha256;

use super::settings::Endpoint;
use crate::clock::Clock;
use crate::config::{Secret, Secrets};

/// For the whole exchange, the reply's body included.
const TIMEOUT: Duration = Duration::from_secs(5);
const MIN_KEY_BYTES: usize = 24;

pub struct SignedClient {
    client: Client,
    url: Url,
    keys: Vec<Vec<u8>>,
}

impl SignedClient {
    /// Without a secret of its `own`, the endpoint gets a key that is derived from its URL, so that
    /// one receiver cannot sign for another.
    pub fn new(endpoint: &Endpoint, own: Option<&Secret>, secrets: &Secrets) -> Result<Self> {
        let keys: Vec<_> = match own {
            Some(secret) => signing_keys(secret).context("a signing secret is malformed")?,
            None => (secrets.secret.iter().chain(&secrets.alternate_secret))
                .map(|secret| hmac(secret.expose(), endpoint.0.as_bytes()))
                .collect::<Result<_>>()?,
        };
        if keys.is_empty() {
            tracing::warn!("webhooks and owner lookups are unsigned: set PORTCULLIS_SECRET");
        }
        let url = Url::parse(&endpoint.0)?;
        let mut builder = Client::builder()
            .user_agent(concat!("portcullis/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .no_proxy()
            .timeout(TIMEOUT);
        if url.scheme() == "http" {
            // A minimal image may have no roots to load.
            builder = builder.tls_certs_only([]);
        }
        Ok(Self {
            client: builder.build()?,
            url,
            keys,
        })
    }

    pub async fn post(&self, id: &str, body: &str) -> Result<Response> {
        let timestamp = Clock::System.now().as_secs();
        let request = (self.client.post(self.url.clone()))
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header(
                "webhook-signature",
                signatures(&self.keys, id, timestamp, body)?,
            )
            .body(body.to_owned());
        Ok(request.send().await.map_err(reqwest::Error::without_url)?)
    }
}

pub async fn read_body(mut response: Response, most_bytes: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(reqwest::Error::without_url)?
    {
        ensure!(
            body.len() + chunk.len() <= most_bytes,
            "the reply is over {most_bytes} bytes"
        );
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// `whsec_BASE64`, or several with spaces between while a secret is being changed.
pub fn signing_keys(secret: &Secret) -> Option<Vec<Vec<u8>>> {
    let key = |text: &str| {
        let key = BASE64_STANDARD.decode(text.strip_prefix("whsec_")?).ok()?;
        (key.len() >= MIN_KEY_BYTES).then_some(key)
    };
    secret.expose_text().split_whitespace().map(key).collect()
}

fn signatures(keys: &[Vec<u8>], id: &str, timestamp: u64, body: &str) -> Result<String> {
    let content = format!("{id}.{timestamp}.{body}");
    let sign = |key: &Vec<u8>| {
        Ok(format!(
            "v1,{}",
            BASE64_STANDARD.encode(hmac(key, content.as_bytes())?)
        ))
    };
    Ok(keys.iter().map(sign).collect::<Result<Vec<_>>>()?.join(" "))
}

fn hmac(key: &[u8], content: &[u8]) -> Result<Vec<u8>> {
    Ok(Hmac::<Sha256>::new_from_slice(key)?
        .chain_update(content)
        .finalize()
        .into_bytes()
        .to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The test vector of the Standard Webhooks libraries.
    #[test]
    fn signatures_are_those_of_the_reference_libraries() {
        let key = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
        let keys = signing_keys(&Secret::new(format!("{key} {key}"))).unwrap();
        let signed = signatures(
            &keys,
            "msg_p5jXN8AQM9LWM0D4loKWxJek",
            1_614_265_330,
            r#"{"test": 2432232314}"#,
        );
        let expected = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";
        assert_eq!(signed.unwrap(), format!("{expected} {expected}"));
    }

    #[test]
    fn a_short_or_bare_secret_is_refused() {
        for text in [
            "whsec_c2hvcnQ=",
            "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
            "whsec_not base64",
        ] {
            assert_eq!(signing_keys(&Secret::new(text)), None, "{text}");
        }
    }
}
