//! Reports of how attempts ended, from the access log or the response guard.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::{task::JoinHandle, time::timeout};

use super::{
    Gatekeeper,
    events::{Event, LockEvent},
    rulebook::{Api, Common, Login},
    ticket::{ApiClaim, Claim, LoginClaim, Ticket},
};
use crate::{
    outcome::Reply,
    store::{AttemptId, Holder, Lock, SubjectId},
};

const LONGEST_SETTLING: Duration = Duration::from_millis(250);

pub enum Ending<'a> {
    /// The application's reply.
    Replied(Reply<'a>),
    /// The client left, or never took the reply, after the request was sent on.
    Abandoned(Option<Reply<'a>>),
    /// The request provably never reached the application.
    NotSent,
    /// A time-out, a reset, or another reply of Envoy's own.
    Broken,
}

/// A genuine ticket, with the gate that it is for.
pub struct OpenTicket {
    pub(super) id: AttemptId,
    pub(super) issued: Duration,
    pub(super) local: bool,
    pub(super) gated: Gated,
}

#[expect(
    clippy::large_enum_variant,
    reason = "short-lived, and boxing costs an allocation"
)]
pub(super) enum Gated {
    Login(Arc<Login>, LoginClaim),
    Api(Arc<Api>, ApiClaim),
}

/// Saves the store a call when the log repeats what the guard has reported. Forgetting is harmless.
pub struct RecentReports(Box<[AtomicU64]>);

impl Default for RecentReports {
    fn default() -> Self {
        Self((0..1 << 14).map(|_| AtomicU64::new(0)).collect())
    }
}

impl RecentReports {
    fn cell(&self, id: AttemptId) -> (&AtomicU64, u64) {
        let id = u64::from_ne_bytes(id);
        (&self.0[id as usize % self.0.len()], id)
    }

    pub fn contains(&self, id: AttemptId) -> bool {
        let (cell, id) = self.cell(id);
        cell.load(Ordering::Relaxed) == id
    }

    /// True if it was not there.
    fn insert(&self, id: AttemptId) -> bool {
        let (cell, id) = self.cell(id);
        cell.swap(id, Ordering::Relaxed) != id
    }
}

impl Gatekeeper {
    /// None if the ticket is forged or late, or its gate has gone.
    pub fn open(&self, ticket: &[u8]) -> Option<OpenTicket> {
        let Some(ticket) = Ticket::open(&self.keyring, ticket, self.clock.now()) else {
            self.metrics.invalid_tickets.inc();
            return None;
        };
        let (rules, id) = (self.rules.load(), ticket.id());
        let gated = match ticket.claim {
            Claim::Login(claim) => {
                // A reload can have moved the gate to another budget, or out of shadow mode.
                let is_current =
                    |login: &&Arc<Login>| login.common.namespace == claim.slots.account.namespace();
                Gated::Login(
                    rules.login(&claim.typed.gate).filter(is_current)?.clone(),
                    claim,
                )
            }
            Claim::Api(claim) => Gated::Api(rules.api(&claim.gate)?.clone(), claim),
        };
        Some(OpenTicket {
            id,
            issued: ticket.issued,
            local: ticket.local,
            gated,
        })
    }

    /// Settles the attempt in the background, and returns that work if there is any.
    pub async fn report(
        self: &Arc<Self>,
        ticket: OpenTicket,
        ending: &Ending<'_>,
    ) -> Option<JoinHandle<()>> {
        if !self.recent_reports.insert(ticket.id) {
            return None;
        }
        let (keeper, local) = (self.clone(), ticket.local);
        Some(match ticket.gated {
            Gated::Login(login, claim) => {
                let verdict = login.judge(&claim, ending);
                let room = self.background.room().await;
                room.spawn(async move { keeper.settle_login(&login, &claim, verdict, local).await })
            }
            Gated::Api(api, claim) => {
                let news = self.judge_call(&api, &claim, ending)?;
                let room = self.background.room().await;
                room.spawn(async move { keeper.settle_call(&api, &claim, news, local).await })
            }
        })
    }

    /// Gives a report a moment to reach the store, unless that is down.
    pub async fn wait_for_report(&self, settling: JoinHandle<()>) {
        if !settling.is_finished() && self.store.is_answering() {
            let _ = timeout(LONGEST_SETTLING, settling).await;
        }
    }

    pub(super) fn warn_blind(&self, gate: &Common) {
        gate.tally.blind.inc();
        if self.warnings.is_due(&gate.name, "blind") {
            tracing::error!(
                gate = gate.name,
                "a rule needs a cookie, a body or a header that this report lacks, so the attempt \
                 clears nothing. Turn on the response guard (ext_proc) for this route, or log the \
                 header and list it in server.logged_headers"
            );
        }
    }

    pub(super) fn lock_event(
        &self,
        gate: &Common,
        subject: SubjectId,
        holder: Holder,
        lock: Lock,
    ) -> LockEvent {
        let id = self.event_id(holder.name(), &subject, lock.since);
        LockEvent {
            id,
            gate: gate.name.clone(),
            subject,
            account: None,
            holder,
            lock,
            alert: false,
        }
    }

    /// Follows up a lock that failures brought. `first` is false for a repeated report.
    pub(super) async fn locked(&self, gate: &Common, event: LockEvent, first: bool) {
        let LockEvent {
            subject,
            holder,
            lock,
            ..
        } = event;
        if first {
            let labels = [
                ("gate", gate.name.clone()),
                ("level", lock.level.to_string()),
            ];
            self.metrics.locks.get_or_create(&labels).inc();
            // A stuffing run brings thousands of first-level locks a second.
            if lock.level > 1 || self.warnings.is_due(&gate.name, "lock") {
                let (level, lane, shadow) = (lock.level, holder.name(), gate.shadow);
                tracing::info!(gate = gate.name, %subject, level, lane, shadow, "locked");
            }
        }
        if !gate.shadow {
            let listing = self.persist(|| self.store.list(holder, &subject, lock));
            tokio::join!(self.announce(gate, Event::Lock(event)), listing);
        }
    }
}
