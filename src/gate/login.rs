//! Admitting a login attempt.

use std::{sync::Arc, time::Duration};

use super::{
    Admission, CAPTCHA_HEADER, Decision, Gatekeeper, Response,
    check::Visit,
    delay::Delay,
    denial::{Denial, reading_origin},
    device::{self, Presented},
    name::{Exact, Typed},
    reason::Reason,
    rulebook::Login,
    ticket::{Claim, LoginClaim, Ticket},
    waiting::Rebuff,
};
use crate::{
    attempt::Attempt,
    outcome::Outcome,
    store::{Fault, Reservation, Reserved, SubjectId},
};

/// A request that names an account.
struct Candidate {
    attempt: Attempt,
    account: SubjectId,
    address: SubjectId,
    exempt: bool,
    device: Presented,
}

struct Admitted {
    slots: Reservation,
    failures: u32,
    at: u64,
    local: bool,
}

impl Gatekeeper {
    /// None if the request tries no password here, which leaves it to the next gate.
    pub(super) async fn check_login(
        self: &Arc<Self>,
        login: &Arc<Login>,
        visit: &Visit<'_>,
    ) -> Option<Decision> {
        let admitted = match self.screen(login, visit) {
            // Boxed, so that a denial from the cache does not carry the larger future around.
            Ok(Some(candidate)) => Box::pin(self.admit(login, visit, candidate)).await,
            Ok(None) => return None,
            Err(denial) => Err(denial),
        };
        let denial = match admitted {
            Ok((reason, admission)) => {
                self.decided(&login.common, reason, visit);
                return Some(Decision::Allow(admission));
            }
            Err(denial) => denial,
        };
        self.decided(&login.common, denial.reason, visit);
        if login.gate.shadow {
            return Some(Decision::pass());
        }
        let delay = self.delay_for(login, &denial, visit.started);
        let held = delay.as_ref().map_or(Duration::ZERO, Delay::left);
        let retry_after = denial.retry_after(&login.gate.retry_after, held);
        let response = denial.response(&login.gate.denial, retry_after);
        Some(Decision::Respond(Response { delay, ..response }))
    }

    /// All that can be decided without the store.
    fn screen(&self, login: &Login, visit: &Visit) -> Result<Option<Candidate>, Denial> {
        let (caller, request) = (visit.caller?, &visit.check.request);
        let read = login
            .gate
            .reader
            .read(request, visit.target, &visit.matched);
        let Some(attempt) = read.map_err(|refusal| self.unreadable(&login.common, refusal))? else {
            return Ok(None);
        };
        let now = self.clock.millis();
        let exact = || login.exact(&self.keyring, &attempt.account, visit.target.host());
        let device = device::presented(&login.gate, &self.keyring, &request.headers, exact, now);
        let candidate = Candidate {
            account: login.wide(&self.keyring, &attempt.account),
            address: SubjectId::address(&login.common.namespace, caller.network),
            exempt: caller.exempt,
            device: device.unwrap_or_default(),
            attempt,
        };
        let trusted = candidate.device.issued.is_some();
        self.known_block(&candidate, &candidate.account, trusted, now)
            .map_or(Ok(Some(candidate)), Err)
    }

    fn known_block(
        &self,
        candidate: &Candidate,
        account: &SubjectId,
        trusted: bool,
        now: u64,
    ) -> Option<Denial> {
        Denial::longest([
            self.blocks
                .get(&candidate.address, candidate.exempt || trusted, now),
            self.blocks.get(account, trusted, now),
        ])
    }

    async fn admit(
        self: &Arc<Self>,
        login: &Arc<Login>,
        visit: &Visit<'_>,
        candidate: Candidate,
    ) -> Result<(Reason, Admission), Denial> {
        let (gate, request, host) = (&login.gate, &visit.check.request, visit.target.host());
        let exact = login.exact(&self.keyring, &candidate.attempt.account, host);
        let wanted = Reservation {
            id: Default::default(),
            spelling: exact.spelling(),
            account: candidate.account,
            address: candidate.address,
            device_issued: candidate.device.issued,
            spare: false,
        };
        let reserve = || self.reserve(login, &candidate, &exact, wanted.clone());
        let Admitted {
            slots,
            failures,
            at,
            local,
        } = self
            .waiting
            .patiently(login.common.patience(), request.size(), reserve)
            .await?;

        let reason = slots
            .device_issued
            .map_or(Reason::Reserved, |_| Reason::TrustedDevice);
        let issued = self.clock.now();
        if !local {
            self.sample.watch(login, &slots, issued);
        }
        let claim = LoginClaim {
            slots,
            typed: Typed::new(&gate.name, &candidate.attempt.account, host),
            exact,
            provable: visit.matched.exact && candidate.attempt.provable,
            failures,
            reserved_at: at,
            https: request.https,
            origin: reading_origin(request, &gate.cors_origins).map(str::to_owned),
            witness: gate.rules.witness(request),
            other_devices: candidate.device.others,
            probe: visit.caller.ok().and_then(|caller| caller.probe),
        };
        let ticket = Ticket {
            issued,
            local,
            claim: Claim::Login(claim),
        }
        .seal(&self.keyring);
        let captcha = login.wants_captcha(failures);
        let reply_headers = captcha
            .then(|| (CAPTCHA_HEADER, "true".into()))
            .into_iter()
            .collect();
        let plain_reply = gate.rules.reads_body();
        Ok((
            reason,
            Admission {
                ticket: Some(ticket),
                captcha,
                plain_reply,
                reply_headers,
            },
        ))
    }

    async fn reserve(
        self: &Arc<Self>,
        login: &Arc<Login>,
        candidate: &Candidate,
        exact: &Exact,
        mut slots: Reservation,
    ) -> Result<Admitted, Rebuff> {
        // New each time, so that undoing an earlier try cannot free this one's slots.
        slots.id = rand::random();
        loop {
            let (now, trusted) = (self.clock.millis(), slots.device_issued.is_some());
            if let Some(denial) = self.known_block(candidate, &slots.account, trusted, now) {
                return Err((denial, None));
            }
            let (asked, exempt) = (self.blocks.asking(now), candidate.exempt || trusted);
            let reserving = self.ask(|local| self.reserve_in(login, &slots, exempt, local));
            let (reserved, local) = reserving.await.map_err(|fault| (fault.into(), None))?;
            let (address, account) = match reserved {
                Reserved::Admitted { failures, at } => {
                    return Ok(Admitted {
                        slots,
                        failures,
                        at,
                        local,
                    });
                }
                Reserved::Refused { address, account } => (address, account),
                Reserved::Revoked if trusted => {
                    slots.device_issued = None;
                    continue;
                }
                Reserved::Crowded if !slots.spare => {
                    (slots.account, slots.spare) = (login.spare(exact), true);
                    continue;
                }
                Reserved::Revoked | Reserved::Crowded => (None, None),
            };
            let asked = (!local).then_some(asked);
            let rebuff = |subject, refusal| self.rebuff(&login.common, subject, refusal, asked);
            let by_address = address.map(|refusal| rebuff((&slots.address, exempt), refusal));
            let by_account = account.map(|refusal| rebuff((&slots.account, trusted), refusal));
            let denial =
                Denial::longest([by_address, by_account].map(|by| by.map(|(denial, _)| denial)));
            let denial = denial.unwrap_or(Reason::StoreFault.into());
            let busy = by_account.or(by_address).and_then(|(_, busy)| busy);
            return Err((denial, busy.filter(|_| denial.reason == Reason::Busy)));
        }
    }

    async fn reserve_in(
        self: &Arc<Self>,
        login: &Arc<Login>,
        slots: &Reservation,
        exempt: bool,
        local: bool,
    ) -> Result<Reserved, Fault> {
        let release = || {
            let (keeper, login, slots) = (self.clone(), login.clone(), slots.clone());
            async move {
                let (store, policy) = (
                    keeper.store_for(local),
                    login.policy_for(&slots, local, exempt),
                );
                keeper
                    .persist(|| store.settle(policy, &slots, Outcome::Released, &[]))
                    .await;
            }
        };
        let reserving = self
            .store_for(local)
            .reserve(login.policy_for(slots, local, exempt), slots);
        self.or_undo(reserving, release).await
    }
}

impl Login {
    pub fn wants_captcha(&self, failures: u32) -> bool {
        !self.gate.shadow && self.gate.captcha_after > 0 && failures >= self.gate.captcha_after
    }
}
