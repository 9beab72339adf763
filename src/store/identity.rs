//! The agreement between a replica and its Redis on the format and the secret.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use parking_lot::{Mutex, RwLock};

use super::{Answer, Call, Fault, Script};
use crate::keyring::Keyring;

const FORMAT: &str = "1";
pub const KEY: &str = "portcullis:{meta}";

pub struct Identity {
    keyring: Arc<Keyring>,
    verdict: RwLock<Result<(), Fault>>,
    created: Mutex<String>,
    epoch: AtomicU64,
}

impl Identity {
    pub fn new(keyring: Arc<Keyring>) -> Self {
        Self {
            keyring,
            verdict: RwLock::new(Err(Fault::Unreachable("not connected yet".into()))),
            created: Mutex::default(),
            epoch: AtomicU64::default(),
        }
    }

    pub fn call(&self) -> Call {
        let call = Call::new(Script::Identity, "agree").key(KEY);
        let call = call.arg(FORMAT).arg(self.keyring.data().fingerprint());
        let offered = self.keyring.sealed_data_keys();
        offered.iter().fold(call, |call, (fingerprint, sealed)| {
            call.arg(fingerprint).arg(sealed)
        })
    }

    pub fn judge(&self, answer: Answer, new_connection: bool) -> Result<(), Fault> {
        let (format, created, data_key): (String, String, Vec<u8>) = answer.parse()?;
        *self.verdict.write() = if format != FORMAT {
            Err(Fault::OtherFormat(format.into()))
        } else if self.keyring.adopt_data_key(&data_key) {
            Ok(())
        } else {
            Err(Fault::OtherSecret)
        };
        let known = std::mem::replace(&mut *self.created.lock(), created.clone());
        if new_connection || known != created {
            self.epoch.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    }

    pub fn verdict(&self) -> Result<(), Fault> {
        self.verdict.read().clone()
    }

    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Relaxed)
    }
}
