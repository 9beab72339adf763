//! An account exactly as it was typed, and what is derived from that.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::rulebook::Login;
use crate::{
    attempt::Account,
    keyring::{Keyring, Purpose},
    store::{Spelling, SubjectId},
};

/// Travels only sealed.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Typed {
    pub gate: String,
    pub host: String,
    pub scope: String,
    pub name: String,
}

impl fmt::Debug for Typed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Typed")
            .field("gate", &self.gate)
            .finish_non_exhaustive()
    }
}

impl Typed {
    pub(super) fn new(gate: &str, account: &Account, host: &str) -> Self {
        let (scope, name) = (account.scope().into(), account.name().into());
        Self {
            gate: gate.into(),
            host: host.into(),
            scope,
            name,
        }
    }

    pub(super) fn seal(&self, keyring: &Keyring) -> Vec<u8> {
        keyring.data().seal(
            Purpose::Name,
            &postcard::to_stdvec(self).unwrap_or_default(),
        )
    }

    pub(super) fn open(keyring: &Keyring, sealed: &[u8]) -> Option<Self> {
        postcard::from_bytes(&keyring.data().open(Purpose::Name, sealed)?).ok()
    }
}

/// One spelling of an account on one host: all that a success proves anything about.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Exact([u8; 16]);

impl Exact {
    pub fn spelling(&self) -> Spelling {
        std::array::from_fn(|at| self.0[at])
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Login {
    /// What the account is counted under.
    pub fn wide(&self, keyring: &Keyring, account: &Account) -> SubjectId {
        let parts = [account.folded_scope(), account.folded()].map(str::as_bytes);
        SubjectId::digest(
            &self.common.namespace,
            &keyring.data().hash(Purpose::Account, &parts),
        )
    }

    /// What a trusted device is counted under while other spellings hold its account's device lane.
    pub fn spare(&self, exact: &Exact) -> SubjectId {
        SubjectId::digest(
            &self.common.namespace,
            &std::array::from_fn(|at| exact.0[at]),
        )
    }

    pub fn exact(&self, keyring: &Keyring, account: &Account, host: &str) -> Exact {
        let spelling = account.spelling(self.gate.reader.case_sensitive());
        let parts = [host, account.scope(), &spelling].map(str::as_bytes);
        Exact(keyring.data().hash(Purpose::Spelling, &parts))
    }
}
