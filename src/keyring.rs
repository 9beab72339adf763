//! Every key, derived from the operator's secret.
//!
//! What passes through clients and Envoy is protected by the secret itself. What rests in the
//! store is protected by a data key, which the store holds sealed under each secret in use, so
//! that the secret can change while hashes and locks stay.

use std::sync::Arc;

use aes_gcm_siv::{
    Aes256GcmSiv, KeyInit,
    aead::{Aead, Payload},
};
use arc_swap::ArcSwap;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const NONCE_BYTES: usize = 12;

/// Keeps what was made for one use from being accepted for another.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Purpose {
    Account = 1,
    Spelling = 2,
    ApiKey = 3,
    Consumer = 4,
    Name = 5,
    Outbox = 6,
    DataKey = 7,
    Ticket = 8,
    Device = 9,
    UnlockLink = 10,
    Probe = 11,
    Event = 12,
}

pub struct Keyring {
    secret: Key,
    alternate: Option<Key>,
    data: ArcSwap<Key>,
}

/// One secret's hash and cipher.
pub struct Key {
    material: [u8; 32],
    mac: Hmac<Sha256>,
    cipher: Aes256GcmSiv,
}

impl Keyring {
    pub fn new(secret: &[u8], alternate: Option<&[u8]>) -> Self {
        let secret = Key::from_secret(secret);
        Self {
            data: ArcSwap::from_pointee(Key::new(derive(&secret.material, "data"))),
            alternate: alternate.map(Key::from_secret),
            secret,
        }
    }

    /// The key for what rests in the store.
    pub fn data(&self) -> arc_swap::Guard<Arc<Key>> {
        self.data.load()
    }

    /// Seals `plain` as URL-safe text that only a replica with this secret can read or make.
    pub fn seal(&self, purpose: Purpose, plain: &[u8]) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.secret.seal(purpose, plain))
    }

    pub fn open(&self, purpose: Purpose, text: &[u8]) -> Option<Vec<u8>> {
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        self.secrets().find_map(|key| key.open(purpose, &sealed))
    }

    pub fn sign(&self, purpose: Purpose, parts: &[&[u8]]) -> [u8; 16] {
        self.secret.hash(purpose, parts)
    }

    pub fn verify(&self, purpose: Purpose, parts: &[&[u8]], signature: &[u8]) -> bool {
        self.secrets()
            .any(|key| key.hash::<16>(purpose, parts).ct_eq(signature).into())
    }

    /// For the secret and its alternate (or the secret again): its fingerprint, and the data key
    /// sealed under it.
    pub fn sealed_data_keys(&self) -> [(String, Vec<u8>); 2] {
        [
            &self.secret,
            self.alternate.as_ref().unwrap_or(&self.secret),
        ]
        .map(|key| {
            (
                key.fingerprint(),
                key.seal(Purpose::DataKey, &self.data().material),
            )
        })
    }

    /// Takes up the store's data key. False if neither secret opens it.
    pub fn adopt_data_key(&self, sealed: &[u8]) -> bool {
        let opened = self
            .secrets()
            .find_map(|key| key.open(Purpose::DataKey, sealed));
        let Some(material) = opened.and_then(|bytes| <[u8; 32]>::try_from(bytes).ok()) else {
            return false;
        };
        if material != self.data().material {
            self.data.store(Arc::new(Key::new(material)));
        }
        true
    }

    fn secrets(&self) -> impl Iterator<Item = &Key> {
        std::iter::once(&self.secret).chain(&self.alternate)
    }
}

impl Key {
    fn from_secret(secret: &[u8]) -> Self {
        Self::new(Sha256::digest(secret).into())
    }

    fn new(material: [u8; 32]) -> Self {
        Self {
            material,
            mac: hmac(&derive(&material, "hash")),
            cipher: Aes256GcmSiv::new(&derive(&material, "seal").into()),
        }
    }

    /// HMAC-SHA256 of the parts, cut to `N` bytes (at most 32).
    pub fn hash<const N: usize>(&self, purpose: Purpose, parts: &[&[u8]]) -> [u8; N] {
        let mut mac = self.mac.clone();
        mac.update(&[purpose as u8]);
        for part in parts {
            mac.update(&(part.len() as u32).to_be_bytes());
            mac.update(part);
        }
        let digest = mac.finalize().into_bytes();
        std::array::from_fn(|at| digest[at])
    }

    /// AES-GCM-SIV, since a flood seals far more tickets than random GCM nonces safely allow.
    pub fn seal(&self, purpose: Purpose, plain: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload {
            msg: plain,
            aad: &[purpose as u8],
        };
        // Fails only past 64 GiB, and then yields something that does not open.
        let sealed = self
            .cipher
            .encrypt(&nonce.into(), payload)
            .unwrap_or_default();
        [&nonce[..], &sealed].concat()
    }

    pub fn open(&self, purpose: Purpose, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let payload = Payload {
            msg,
            aad: &[purpose as u8],
        };
        self.cipher.decrypt(&(*nonce).into(), payload).ok()
    }

    pub fn fingerprint(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(&derive(&self.material, "fingerprint")[..12])
    }
}

/// The admin token of a deployment that sets none.
pub fn derived_admin_token(secret: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(derive(&Key::from_secret(secret).material, "admin token"))
}

fn hmac(key: &[u8; 32]) -> Hmac<Sha256> {
    // HMAC pads its key to one block with zeros; doing that here makes the call infallible.
    let block: [u8; 64] = std::array::from_fn(|at| key.get(at).copied().unwrap_or(0));
    Hmac::new(&block.into())
}

fn derive(material: &[u8; 32], label: &str) -> [u8; 32] {
    hmac(material)
        .chain_update(label)
        .finalize()
        .into_bytes()
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sealed_text_opens_only_whole_for_its_purpose_and_secret() {
        let keyring = Keyring::new(b"one", None);
        let sealed = keyring.seal(Purpose::Ticket, b"alice").into_bytes();
        assert_eq!(keyring.open(Purpose::Ticket, &sealed).unwrap(), b"alice");
        assert!(keyring.open(Purpose::UnlockLink, &sealed).is_none());
        assert!(
            Keyring::new(b"two", None)
                .open(Purpose::Ticket, &sealed)
                .is_none()
        );
        for at in 0..sealed.len() {
            let mut altered = sealed.clone();
            altered[at] = if altered[at] == b'A' { b'Q' } else { b'A' };
            assert!(keyring.open(Purpose::Ticket, &altered).is_none());
            assert!(keyring.open(Purpose::Ticket, &sealed[..at]).is_none());
        }
    }

    #[test]
    fn a_new_secret_inherits_the_hashes_of_its_alternate() {
        let (old, new) = (
            Keyring::new(b"old", None),
            Keyring::new(b"new", Some(b"old")),
        );
        let hash = |keyring: &Keyring| keyring.data().hash::<10>(Purpose::Account, &[b"alice"]);
        assert_ne!(hash(&old), hash(&new));
        let [(_, sealed), _] = old.sealed_data_keys();
        assert!(!Keyring::new(b"new", None).adopt_data_key(&sealed));
        assert!(new.adopt_data_key(&sealed));
        assert_eq!(hash(&old), hash(&new));
    }

    #[test]
    fn parts_do_not_run_together() {
        let keyring = Keyring::new(b"one", None);
        let signature = keyring.sign(Purpose::Device, &[b"ab", b"c"]);
        assert!(keyring.verify(Purpose::Device, &[b"ab", b"c"], &signature));
        assert!(!keyring.verify(Purpose::Device, &[b"a", b"bc"], &signature));
    }
}
