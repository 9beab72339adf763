//! Finds whom to mail. A name is a stranger's text until the operator's own system vouches for it.

use anyhow::{Context, Result, bail};
use http::StatusCode;
use lettre::Address;
use serde::Deserialize;
use serde_json::json;

use super::settings::Recipients;
use super::signed::{self, SignedClient};
use crate::config::Secrets;
use crate::gate::Typed;

const MAX_REPLY: usize = 16 << 10;

pub enum Owners {
    Lookup(SignedClient),
    Domains(Vec<String>),
}

#[derive(Deserialize)]
struct Reply {
    email: String,
    account: Option<String>,
}

pub struct Owner {
    pub address: Address,
    /// The account's name as it is registered, if the lookup tells.
    pub name: Option<String>,
}

impl Owners {
    pub fn new(recipients: &Recipients, secrets: &Secrets) -> Result<Self> {
        Ok(match recipients {
            Recipients::Lookup(endpoint) => Self::Lookup(SignedClient::new(
                endpoint,
                secrets.lookup_secret.as_ref(),
                secrets,
            )?),
            Recipients::Domains(domains) => Self::Domains(domains.clone()),
        })
    }

    pub async fn find(
        &self,
        Typed {
            gate,
            host,
            scope,
            name,
        }: &Typed,
    ) -> Result<Option<Owner>> {
        let client = match self {
            Self::Domains(domains) => {
                let owner = |address| Owner {
                    address,
                    name: None,
                };
                return Ok(in_domains(name, domains).map(owner));
            }
            Self::Lookup(client) => client,
        };
        let question = json!({ "account": name, "scope": scope, "gate": gate, "host": host });
        let response = client
            .post(&super::random_id(), &question.to_string())
            .await?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Ok(None),
            status => bail!("it answered {status}"),
        }
        // The parsers' own errors could quote the reply.
        let reply = serde_json::from_slice(&signed::read_body(response, MAX_REPLY).await?).ok();
        let owner = reply.and_then(|Reply { email, account }| {
            Some(Owner {
                address: email.parse().ok()?,
                name: account,
            })
        });
        owner
            .map(Some)
            .context(r#"its reply is not {"email": "ONE ADDRESS"}"#)
    }
}

/// Allows no `+`, which would give one mailbox endless names, and no `%`, `!` or quotes, by which
/// some servers pass mail on to another domain.
fn in_domains(name: &str, domains: &[String]) -> Option<Address> {
    let name = name.to_ascii_lowercase();
    let (user, domain) = name.split_once('@')?;
    let plain = user
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"._-'".contains(&byte));
    (plain && domains.iter().any(|listed| listed == domain)).then(|| name.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_mailbox_in_a_listed_domain_is_its_own_recipient() {
        let find =
            |name| in_domains(name, &["example.com".into()]).map(|address| address.to_string());
        assert_eq!(
            find("Pat.O'Neil@Example.COM").unwrap(),
            "pat.o'neil@example.com"
        );
        for name in [
            "example.com",
            "@example.com",
            "a@example.org",
            "a@sub.example.com",
            "a@example.com.example.org",
            "a@example.org@example.com",
            "a+1@example.com",
            "a%example.org@example.com",
            "example.org!a@example.com",
            "\"a b\"@example.com",
            "b@example.org,a@example.com",
            "a\r\n@example.com",
            "ä@example.com",
        ] {
            assert_eq!(find(name), None, "{name:?}");
        }
    }
}
