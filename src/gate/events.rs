//! What happened, for mail and webhooks. An event can come more than once, under the same id.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use super::{Gatekeeper, name::Typed, rulebook::Common};
use crate::{
    clock::millis,
    keyring::Purpose,
    store::{Holder, Lock, SubjectId},
};

pub const MOST_QUEUED: usize = 8192;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Lock(LockEvent),
    Unlock(UnlockEvent),
    AddressBlock(BlockEvent),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LockEvent {
    pub id: String,
    pub gate: String,
    pub subject: SubjectId,
    /// None for an address.
    pub account: Option<Typed>,
    pub holder: Holder,
    pub lock: Lock,
    /// Whether the owner is to be mailed.
    pub alert: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnlockEvent {
    pub id: String,
    pub gate: String,
    pub subject: SubjectId,
    /// None for an address.
    pub account: Option<Typed>,
    pub by: Unlocker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unlocker {
    Operator,
    Application,
    Link,
}

/// An address has spent its budget on failures. Its id stays the same for one window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BlockEvent {
    pub id: String,
    pub gate: String,
    pub address: SubjectId,
    /// In ms since the Unix epoch.
    pub ends: u64,
}

impl Gatekeeper {
    pub(super) fn event_id(&self, kind: &str, subject: &SubjectId, moment: u64) -> String {
        let parts = [
            kind.as_bytes(),
            subject.as_str().as_bytes(),
            &moment.to_be_bytes(),
        ];
        BASE64_URL_SAFE_NO_PAD.encode(self.keyring.data().hash::<15>(Purpose::Event, &parts))
    }

    /// Waits for room, since a lock or an unlock must not go untold. Shadow mode tells nobody.
    pub(super) async fn announce(&self, gate: &Common, event: Event) {
        if !gate.shadow {
            let _ = self.events.send(event).await;
        }
    }

    /// Never waits, and leaves half of the queue to locks: a botnet has very many addresses.
    pub(super) fn announce_block(&self, gate: &Common, address: SubjectId, wait: Duration) {
        if !gate.shadow && !self.events.is_closed() && self.events.capacity() > MOST_QUEUED / 2 {
            let now = self.clock.millis();
            let id = self.event_id("block", &address, now / millis(gate.window).max(1));
            let event = BlockEvent {
                id,
                gate: gate.name.clone(),
                address,
                ends: now + millis(wait),
            };
            let _ = self.events.try_send(Event::AddressBlock(event));
        }
    }
}
