//! Locking and unlocking by hand.

use std::{net::IpAddr, sync::Arc, time::Duration};

use tokio::time::timeout;

use super::{
    Event, Gatekeeper, LockEvent, Typed, UnlockEvent, Unlocker,
    rulebook::{Common, Gate, Login},
};
use crate::{
    attempt::{Account, normal_host},
    store::{Fault, Forgiven, Holder, Lane, Lock, Reach, SubjectId},
};

/// The longest that a device cookie can be set to last.
const LONGEST_COOKIE: Duration = Duration::from_secs(400 * 24 * 3600);

const LONGEST_FINISHING: Duration = Duration::from_secs(2);

pub enum Subject {
    Account(Account),
    Address(IpAddr),
}

#[derive(Debug, thiserror::Error)]
pub enum OperatorError {
    #[error("there is no such gate")]
    NoSuchGate,
    #[error("an API gate has no accounts: give an address")]
    NoAccounts,
    #[error("that is not a cursor from an earlier page")]
    BadCursor,
    #[error(transparent)]
    Store(#[from] Fault),
}

/// A subject, in one gate's terms.
pub(super) struct Found {
    pub gate: Gate,
    pub id: SubjectId,
    pub typed: Option<Typed>,
}

impl Gatekeeper {
    pub(super) fn find(&self, gate: &str, subject: &Subject) -> Result<Found, OperatorError> {
        let rules = self.rules.load();
        let (id, typed) = match subject {
            Subject::Account(account) => {
                let id = self.login_gate(gate)?.wide(&self.keyring, account);
                (id, Some(Typed::new(gate, account, "")))
            }
            Subject::Address(address) => {
                let namespace = &rules
                    .gate(gate)
                    .ok_or(OperatorError::NoSuchGate)?
                    .common()
                    .namespace;
                (
                    SubjectId::address(namespace, rules.config.client.network(*address)),
                    None,
                )
            }
        };
        Ok(Found {
            gate: rules.gate(gate).ok_or(OperatorError::NoSuchGate)?.clone(),
            id,
            typed,
        })
    }

    /// What stands for the subject in keys and log lines.
    pub fn subject_id(&self, gate: &str, subject: &Subject) -> Result<SubjectId, OperatorError> {
        Ok(self.find(gate, subject)?.id)
    }

    fn login_gate(&self, name: &str) -> Result<Arc<Login>, OperatorError> {
        match self.rules.load().gate(name) {
            Some(Gate::Login(login)) => Ok(login.clone()),
            Some(Gate::Api(_)) => Err(OperatorError::NoAccounts),
            None => Err(OperatorError::NoSuchGate),
        }
    }

    /// Locks out strangers and trusted devices alike, until an unlock if `length` is None.
    pub async fn lock(
        &self,
        gate: &str,
        subject: &Subject,
        length: Option<Duration>,
    ) -> Result<Lock, OperatorError> {
        let Found { gate, id, typed } = self.find(gate, subject)?;
        let name = typed
            .as_ref()
            .map(|typed| typed.seal(&self.keyring))
            .unwrap_or_default();
        let lock = self.store.lock(&id, length, &name).await?;
        self.store.list(Holder::Operator, &id, lock).await?;
        self.refusals_changed(&id).await?;
        let event = self.lock_event(gate.common(), id, Holder::Operator, lock);
        self.announce(
            gate.common(),
            Event::Lock(LockEvent {
                account: typed,
                ..event
            }),
        )
        .await;
        Ok(lock)
    }

    /// Clears the counts and the locks. False if there was nothing to clear.
    pub async fn unlock(
        &self,
        gate: &str,
        subject: &Subject,
        reach: Reach,
    ) -> Result<bool, OperatorError> {
        let Found { gate, id, typed } = self.find(gate, subject)?;
        // An account's mere counts were never announced, so their end is no news either.
        let is_news = typed.is_none() || !self.store.locks(&id).await?.in_force.is_empty();
        let cleared = self.store.unlock(&id, reach).await?;
        self.after_unlock(
            gate.common(),
            id,
            typed,
            (cleared && is_news).then_some(Unlocker::Operator),
        )
        .await?;
        Ok(cleared)
    }

    /// Clears what a success under that spelling on that host would, and a manual lock too.
    /// False if a lock stays: an operator's, or one that rests on other spellings.
    pub async fn forgive(
        self: &Arc<Self>,
        gate: &str,
        account: &Account,
        host: &str,
    ) -> Result<bool, OperatorError> {
        let (login, host) = (self.login_gate(gate)?, normal_host(host.as_bytes()));
        let forgiven = self.forgive_spelling(&login, account, &host, None).await?;
        Ok(matches!(forgiven, Forgiven::Open(_)))
    }

    pub(super) async fn forgive_spelling(
        self: &Arc<Self>,
        login: &Arc<Login>,
        account: &Account,
        host: &str,
        link: Option<(Lane, u64)>,
    ) -> Result<Forgiven, Fault> {
        let (id, exact) = (
            login.wide(&self.keyring, account),
            login.exact(&self.keyring, account, host),
        );
        // Taken first: nothing may wait between lifting the lock and telling of it.
        let room = self.background.room().await;
        let forgiven = self
            .store
            .forgive(login.policy(false, false), &id, exact.spelling(), link)
            .await?;
        if forgiven != Forgiven::Nothing {
            let by = link.map_or(Unlocker::Application, |_| Unlocker::Link);
            let by = matches!(forgiven, Forgiven::Open(_)).then_some(by);
            let typed = Typed::new(&login.gate.name, account, host);
            let (keeper, login) = (self.clone(), login.clone());
            // A link works once, so its owner could not repeat one that broke off here.
            let finishing = room.spawn(async move {
                let finish = || keeper.after_unlock(&login.common, id, Some(typed.clone()), by);
                keeper.persist(finish).await;
            });
            let _ = timeout(LONGEST_FINISHING, finishing).await;
        }
        Ok(forgiven)
    }

    /// Voids every device cookie that the account has been given so far.
    pub async fn revoke_devices(&self, gate: &str, account: &Account) -> Result<(), OperatorError> {
        let login = self.login_gate(gate)?;
        let id = login.wide(&self.keyring, account);
        self.store.revoke_devices(&id, LONGEST_COOKIE).await?;
        Ok(self.after_unlock(&login.common, id, None, None).await?)
    }

    /// Runs even if nothing was cleared, so that repeating an unlock mends one that broke off.
    async fn after_unlock(
        &self,
        gate: &Common,
        subject: SubjectId,
        account: Option<Typed>,
        by: Option<Unlocker>,
    ) -> Result<(), Fault> {
        self.refusals_changed(&subject).await?;
        let locks = self.store.locks(&subject).await?;
        for holder in Holder::ALL {
            if locks.in_force.iter().all(|(held, _)| *held != holder) {
                self.store.unlist(holder, &subject).await?;
            }
        }
        let is_barred = locks
            .in_force
            .iter()
            .any(|(held, _)| *held == Holder::Operator);
        if let Some(by) = by.filter(|_| !is_barred) {
            let (id, name) = (
                self.event_id("unlock", &subject, locks.now),
                gate.name.clone(),
            );
            self.announce(
                gate,
                Event::Unlock(UnlockEvent {
                    id,
                    gate: name,
                    subject,
                    account,
                    by,
                }),
            )
            .await;
        }
        Ok(())
    }
}
