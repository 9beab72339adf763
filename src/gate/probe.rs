//! Requests by which `portcullis doctor` sees how the gate reads them, without spending its
//! address's budget.

use serde::{Deserialize, Serialize};

use super::{Gatekeeper, PROBE_HEADER};
use crate::{attempt::Request, keyring::Purpose};

/// Set on a probe's reply by the response guard.
pub const GUARD_HEADER: &str = "x-portcullis-guard";
/// On a probe, asks for [`Probe::LogOnly`].
pub const LOG_ONLY_HEADER: &str = "x-portcullis-probe-log-only";

const LIFETIME_MS: u64 = 5 * 60 * 1000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Probe {
    Plain,
    /// The guard leaves it unsettled, which shows whether the access log arrives.
    LogOnly,
}

impl Gatekeeper {
    pub fn mint_probe(&self) -> String {
        let expires = self.clock.millis() + LIFETIME_MS;
        self.keyring.seal(Purpose::Probe, &expires.to_be_bytes())
    }

    pub(super) fn probe(&self, request: &Request) -> Option<Probe> {
        let opened = self
            .keyring
            .open(Purpose::Probe, request.headers.first(PROBE_HEADER)?)?;
        let is_live = u64::from_be_bytes(opened.try_into().ok()?) > self.clock.millis();
        is_live.then(|| {
            request
                .headers
                .first(LOG_ONLY_HEADER)
                .map_or(Probe::Plain, |_| Probe::LogOnly)
        })
    }
}
