//! Where the admin token comes from, for the server and for its clients.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::config::{Secret, Secrets};
use crate::keyring::derived_admin_token;

/// The admin tokens that the secrets give, best first. There are two while the secret changes.
pub fn configured(secrets: &Secrets) -> Vec<Secret> {
    match &secrets.admin_token {
        Some(token) => vec![token.clone()],
        None => (secrets.secret.iter().chain(&secrets.alternate_secret))
            .map(|secret| Secret::new(derived_admin_token(secret.expose())))
            .collect(),
    }
}

pub fn random() -> Secret {
    Secret::new(BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

/// A trial on the `memory` store may have no secret at all. Its token is then made at start and
/// left where the same user's CLI finds it, and never logged. Dropping this removes the file.
pub struct TrialFile(PathBuf);

impl TrialFile {
    fn path(port: u16) -> PathBuf {
        std::env::temp_dir().join(format!("portcullis-admin-{port}.token"))
    }

    pub fn write(port: u16, token: &Secret) -> io::Result<Self> {
        let path = Self::path(port);
        // Others can write to this folder, so never open a file or a link that is already there.
        let _ = fs::remove_file(&path);
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)?;
        file.write_all(token.expose())?;
        Ok(Self(path))
    }

    pub fn read(port: u16) -> Option<Secret> {
        Secret::from_file(&Self::path(port)).ok()
    }
}

impl Drop for TrialFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
