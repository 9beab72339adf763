//! Looking up a subject, and listing locks.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures_util::future::try_join_all;
use serde::Serialize;

use super::{
    Gatekeeper, OperatorError, Subject, Typed, denial::whole_seconds, operator::Found,
    rulebook::Gate, ticket,
};
use crate::{
    config::Budget,
    store::{Counts, Fault, Holder, Lane, Lock, Locks, Policy, SubjectId},
};

const LARGEST_PAGE: usize = 1000;
/// Read a few at a time, so that a page never queues far ahead of a login.
const LOCKS_READ_AT_ONCE: usize = 64;

#[derive(Serialize)]
pub struct Status {
    pub gate: String,
    /// The account's hash or the address's network, as in keys and log lines.
    pub id: String,
    /// Whether a stranger's attempt would be denied now.
    pub blocked: bool,
    /// Seconds until that ends. None if it is not blocked, or only an unlock ends it.
    pub retry_after: Option<u64>,
    pub limit: u32,
    pub attempts: Counts,
    /// None for an address.
    pub device_attempts: Option<Counts>,
    /// In ms since the Unix epoch.
    pub devices_revoked: Option<u64>,
    pub locks: Vec<ListedLock>,
}

#[derive(Serialize)]
pub struct ListedLock {
    pub gate: String,
    pub id: String,
    /// As it was typed by whoever brought the lock: a stranger's text.
    pub account: Option<String>,
    pub scope: Option<String>,
    pub address: Option<String>,
    pub holder: Holder,
    #[serde(flatten)]
    pub lock: Lock,
}

#[derive(Serialize)]
pub struct Page {
    pub total: u64,
    /// Can be short, or even empty, before the last page.
    pub locks: Vec<ListedLock>,
    pub next: Option<String>,
}

impl Gatekeeper {
    pub async fn status(&self, gate: &str, subject: &Subject) -> Result<Status, OperatorError> {
        let Found { gate, id, typed } = self.find(gate, subject)?;
        let common = gate.common();
        let (policy, limit) = match (&gate, &typed) {
            (Gate::Login(login), Some(_)) => (
                login.policy(false, false).clone(),
                login.gate.budget.account_limit,
            ),
            _ => {
                let (name, window, limit) = (String::new(), common.window, common.address_limit);
                let budget = Budget {
                    name,
                    window,
                    account_limit: limit,
                    address_limit: 0,
                    locks: Vec::new(),
                };
                (Policy::new(&budget, ticket::LIFETIME), limit)
            }
        };
        let attempts = self.store.counts(&policy, &id, Lane::Stranger).await?;
        let device_attempts = match typed {
            Some(_) => Some(self.store.counts(&policy, &id, Lane::Device).await?),
            None => None,
        };
        let locks = self.store.locks(&id).await?;
        let wait = attempts.refusal.and_then(|refusal| refusal.wait);
        Ok(Status {
            gate: common.name.clone(),
            id: id.to_string(),
            blocked: attempts.refusal.is_some(),
            retry_after: wait.map(|wait| whole_seconds(wait).max(1)),
            limit,
            attempts,
            device_attempts,
            devices_revoked: locks.devices_revoked,
            locks: self.describe(&id, &locks).collect(),
        })
    }

    /// The locks in force on every gate, the soonest to end first.
    pub async fn locks(&self, cursor: Option<&str>, limit: usize) -> Result<Page, OperatorError> {
        let (score, entry) = cursor
            .map_or(Some(Default::default()), read_cursor)
            .ok_or(OperatorError::BadCursor)?;
        let listed = self
            .store
            .listed((score, &entry), limit.clamp(1, LARGEST_PAGE))
            .await?;
        let mut locks = Vec::new();
        for entries in listed.entries.chunks(LOCKS_READ_AT_ONCE) {
            let reads: Vec<_> = entries
                .iter()
                .map(|(holder, id)| self.listed_lock(*holder, *id))
                .collect();
            locks.extend(try_join_all(reads).await?.into_iter().flatten());
        }
        let next = listed.next.and_then(|next| postcard::to_stdvec(&next).ok());
        Ok(Page {
            total: listed.total,
            locks,
            next: next.map(|next| BASE64_URL_SAFE_NO_PAD.encode(next)),
        })
    }

    async fn listed_lock(
        &self,
        holder: Holder,
        id: SubjectId,
    ) -> Result<Option<ListedLock>, Fault> {
        let locks = self.store.locks(&id).await?;
        let listed = self
            .describe(&id, &locks)
            .find(|listed| listed.holder == holder);
        if listed.is_none() {
            self.store.unlist(holder, &id).await?;
        }
        Ok(listed)
    }

    fn describe(&self, id: &SubjectId, locks: &Locks) -> impl Iterator<Item = ListedLock> {
        let typed = Typed::open(&self.keyring, &locks.sealed_name);
        let budget = id.namespace().trim_end_matches(".shadow");
        locks
            .in_force
            .iter()
            .map(move |&(holder, lock)| ListedLock {
                gate: typed
                    .as_ref()
                    .map_or(budget, |typed| &typed.gate)
                    .to_owned(),
                id: id.to_string(),
                account: typed.as_ref().map(|typed| typed.name.clone()),
                scope: typed
                    .as_ref()
                    .map(|typed| typed.scope.clone())
                    .filter(|scope| !scope.is_empty()),
                address: id.is_address().then(|| id.to_string()),
                holder,
                lock,
            })
    }
}

fn read_cursor(cursor: &str) -> Option<(u64, String)> {
    postcard::from_bytes(&BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()
}
