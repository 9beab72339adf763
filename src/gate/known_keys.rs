//! The API keys that the application recently accepted, by fingerprint. Every replica has them all,
//! so that neither a customer nor a guess from a blocked address costs a store call.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Gatekeeper,
    expiring::{Expires, ExpiringMap},
};
use crate::store::{Digest, Fault, Journal};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Known {
    pub expires: u64,
    pub consumer: Option<Digest>,
}

impl Expires for Known {
    fn expires(&self) -> u64 {
        self.expires
    }
}

pub struct KnownKeys(pub ExpiringMap<Known>);

impl Default for KnownKeys {
    fn default() -> Self {
        // Shards fill unevenly.
        Self(ExpiringMap::new(Journal::Keys.capacity() * 9 / 8))
    }
}

impl KnownKeys {
    pub fn get(&self, fingerprint: &Digest, now: u64) -> Option<Known> {
        self.0.get(&fingerprint[..], now)
    }

    /// Takes up a journal entry. An empty value forgets the key.
    pub fn apply(&self, fingerprint: &[u8], value: &[u8]) {
        match postcard::from_bytes(value) {
            Ok(known) => self.0.insert(fingerprint, known),
            Err(_) => self.0.remove(fingerprint),
        }
    }
}

impl Gatekeeper {
    /// Remembers or forgets a key: here at once, and on the other replicas when they next read.
    pub(super) async fn tell_of_key(
        &self,
        fingerprint: &Digest,
        known: Option<Known>,
    ) -> Result<(), Fault> {
        let value = known
            .and_then(|known| postcard::to_stdvec(&known).ok())
            .unwrap_or_default();
        self.known_keys.apply(fingerprint, &value);
        let keep = self
            .rules
            .load()
            .apis
            .iter()
            .map(|api| api.gate.remember)
            .max();
        self.store
            .append(
                Journal::Keys,
                fingerprint,
                &value,
                keep.unwrap_or(Duration::from_secs(1)),
            )
            .await
    }
}
