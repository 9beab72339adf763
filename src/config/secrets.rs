//! Secrets come from the environment, or from files that it names, never from the configuration.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use super::values::ensure;
use super::{ConfigError, read_text};

const MIN_SECRET: usize = 32;
const MIN_TOKEN: usize = 16;
const MAX_SECRET_FILE: u64 = 16 * 1024;

#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub fn expose_text(&self) -> &str {
        &self.0
    }

    /// The variable `name`, or the file that `name_FILE` points to.
    pub fn from_env(name: &str) -> Result<Option<Self>, ConfigError> {
        Self::lookup(name, &|name| std::env::var_os(name))
    }

    /// Editors and `echo` add a byte order mark or a line end. Neither is part of a secret, or
    /// two replicas given "the same" one would disagree.
    pub fn from_file(path: &Path) -> Result<Self, String> {
        Self::from_text(&read_text(path, MAX_SECRET_FILE)?)
    }

    fn from_text(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            Err("is empty: give it a value".into())
        } else if text.contains(char::is_control) {
            Err(
                "must be one line of UTF-8 text, such as the output of `openssl rand -hex 32`"
                    .into(),
            )
        } else {
            Ok(Self::new(text))
        }
    }

    fn lookup(name: &str, env: &Environment<'_>) -> Result<Option<Self>, ConfigError> {
        let file_name = format!("{name}_FILE");
        // Compose and Helm turn an unset value into an empty variable.
        let given = |name: &str| env(name).filter(|value| !value.is_empty());
        match (given(name), given(&file_name)) {
            (None, None) => Ok(None),
            (Some(_), Some(_)) => Err(ConfigError::new(
                name,
                format_args!("{file_name} is set too: keep one of them"),
            )),
            (Some(value), None) => {
                let text = value
                    .to_str()
                    .ok_or_else(|| "must be UTF-8 text".to_owned());
                text.and_then(Self::from_text)
                    .map(Some)
                    .map_err(|mend| ConfigError::new(name, mend))
            }
            // The path stays out of the message, in case it is the secret in the wrong variable.
            (None, Some(path)) => Self::from_file(path.as_ref())
                .map(Some)
                .map_err(|mend| ConfigError::new(file_name, format_args!("the file {mend}"))),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

type Environment<'a> = dyn Fn(&str) -> Option<OsString> + 'a;

#[derive(Debug, Clone, Default)]
pub struct Secrets {
    pub secret: Option<Secret>,
    pub alternate_secret: Option<Secret>,
    pub admin_token: Option<Secret>,
    pub unlock_token: Option<Secret>,
    pub grpc_token: Option<Secret>,
    pub smtp_password: Option<Secret>,
    pub webhook_secret: Option<Secret>,
    pub lookup_secret: Option<Secret>,
}

impl Secrets {
    pub fn from_env() -> Result<Self, ConfigError> {
        Self::lookup(&|name| std::env::var_os(name))
    }

    pub(super) fn lookup(env: &Environment<'_>) -> Result<Self, ConfigError> {
        let at_least = |name: &str, least: usize| -> Result<_, ConfigError> {
            let secret = Secret::lookup(name, env)?;
            ensure(
                secret.as_ref().is_none_or(|secret| secret.0.len() >= least),
                name,
                format_args!(
                    "is too short: use {least} bytes or more, such as the output of `openssl rand -hex 32`"
                ),
            )?;
            Ok(secret)
        };
        let token = |name: &str| -> Result<_, ConfigError> {
            let token = at_least(name, MIN_TOKEN)?;
            ensure(
                token
                    .iter()
                    .flat_map(Secret::expose)
                    .all(u8::is_ascii_graphic),
                name,
                "travels in a header: use ASCII letters, digits and punctuation, without spaces",
            )?;
            Ok(token)
        };
        let signing = |name: &str| {
            let secret = Secret::lookup(name, env)?;
            ensure(
                secret
                    .iter()
                    .all(|secret| crate::alerts::signing_keys(secret).is_some()),
                name,
                "write whsec_ and then 24 bytes or more in base64, such as the output of `openssl rand -base64 32`",
            )?;
            Ok::<_, ConfigError>(secret)
        };
        let secrets = Self {
            secret: at_least("PORTCULLIS_SECRET", MIN_SECRET)?,
            alternate_secret: at_least("PORTCULLIS_ALTERNATE_SECRET", MIN_SECRET)?,
            admin_token: token("PORTCULLIS_ADMIN_TOKEN")?,
            unlock_token: token("PORTCULLIS_UNLOCK_TOKEN")?,
            grpc_token: token("PORTCULLIS_GRPC_TOKEN")?,
            smtp_password: Secret::lookup("PORTCULLIS_SMTP_PASSWORD", env)?,
            webhook_secret: signing("PORTCULLIS_WEBHOOK_SECRET")?,
            lookup_secret: signing("PORTCULLIS_LOOKUP_SECRET")?,
        };
        secrets.check_together()?;
        Ok(secrets)
    }

    fn check_together(&self) -> Result<(), ConfigError> {
        ensure(
            self.alternate_secret.is_none() || self.secret.is_some(),
            "PORTCULLIS_ALTERNATE_SECRET",
            "only accompanies a secret: set PORTCULLIS_SECRET too",
        )?;
        // The application and Envoy hold these two, and must gain no further power by it.
        let stronger = [&self.secret, &self.alternate_secret, &self.admin_token];
        for (name, token) in [
            ("PORTCULLIS_UNLOCK_TOKEN", &self.unlock_token),
            ("PORTCULLIS_GRPC_TOKEN", &self.grpc_token),
        ] {
            ensure(
                token.is_none() || !stronger.contains(&token),
                name,
                "equals the secret or the admin token: give it a value of its own",
            )?;
        }
        Ok(())
    }
}
