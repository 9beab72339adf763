//! The ticket: all that any replica needs to settle an admitted attempt.

use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{
    device::Token,
    name::{Exact, Typed},
    probe::Probe,
};
use crate::{
    keyring::{Keyring, Purpose},
    store::{AttemptId, Digest, KeyCall, Reservation},
};

pub const LIFETIME: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub issued: Duration,
    /// Its slots are in one replica's fallback store.
    pub local: bool,
    pub claim: Claim,
}

#[derive(Serialize, Deserialize)]
#[expect(
    clippy::large_enum_variant,
    reason = "short-lived, and boxing costs an allocation"
)]
pub enum Claim {
    Login(LoginClaim),
    Api(ApiClaim),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LoginClaim {
    pub slots: Reservation,
    pub typed: Typed,
    pub exact: Exact,
    /// Whether a success would prove that this name's password was checked.
    pub provable: bool,
    /// The lane's failures before this attempt.
    pub failures: u32,
    /// On the store's clock, which revocations use.
    pub reserved_at: u64,
    pub https: bool,
    pub origin: Option<String>,
    pub witness: Vec<u8>,
    pub other_devices: Vec<Token>,
    pub probe: Option<Probe>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ApiClaim {
    pub gate: String,
    pub key: KeyClaim,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum KeyClaim {
    Known {
        id: AttemptId,
        fingerprint: Digest,
        caller: IpNet,
    },
    Unknown {
        call: KeyCall,
        teaching: Teaching,
        exempt: bool,
    },
}

/// Which replies make an unknown credential a known key.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Teaching {
    /// A password, whose fingerprint is random.
    None,
    /// On a near-miss path only a named consumer shows that the key was checked.
    ByConsumer,
    BySuccessOrConsumer,
}

impl Ticket {
    pub fn seal(&self, keyring: &Keyring) -> String {
        let plain = postcard::to_extend(self, Vec::with_capacity(256));
        keyring.seal(Purpose::Ticket, &plain.unwrap_or_default())
    }

    /// None if it is forged, altered or late.
    pub fn open(keyring: &Keyring, text: &[u8], now: Duration) -> Option<Self> {
        let ticket: Self = postcard::from_bytes(&keyring.open(Purpose::Ticket, text)?).ok()?;
        (now.saturating_sub(ticket.issued) < LIFETIME).then_some(ticket)
    }

    pub fn id(&self) -> AttemptId {
        match &self.claim {
            Claim::Login(login) => login.slots.id,
            Claim::Api(api) => api.key.id(),
        }
    }
}

impl KeyClaim {
    pub fn id(&self) -> AttemptId {
        match self {
            Self::Known { id, .. } => *id,
            Self::Unknown { call, .. } => call.id,
        }
    }
}
