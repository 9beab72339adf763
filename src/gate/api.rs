//! Admitting an API call.

use std::{sync::Arc, time::Duration};

use super::{
    Admission, Decision, Gatekeeper,
    check::{Caller, Visit},
    denial::Denial,
    rate_limit_fields::Allowances,
    reason::Reason,
    rulebook::Api,
    ticket::{ApiClaim, Claim, KeyClaim, Teaching, Ticket},
    waiting::Rebuff,
};
use crate::{
    attempt::{Credential, Request},
    config::{self, ConsumerSource},
    keyring::Purpose,
    outcome::{Outcome, Rule},
    store::{Allowance, AttemptId, Digest, KeyCall, SubjectId},
};

/// A key's standing, once it has got past the address's budget.
pub(super) struct Entry {
    reason: Reason,
    pub key: Option<KeyClaim>,
    consumer: Option<Digest>,
    pub local: bool,
}

impl Gatekeeper {
    pub(super) async fn check_api(self: &Arc<Self>, api: &Arc<Api>, visit: &Visit<'_>) -> Decision {
        let mut left = Allowances::default();
        let admitted = self.admit_call(api, visit, &mut left).await;
        let reason = admitted
            .as_ref()
            .map_or_else(|denial| denial.reason, |entry| entry.reason);
        self.decided(&api.common, reason, visit);
        let mut decision = match admitted {
            Ok(Entry { key, local, .. }) => {
                let claim = key.map(|key| {
                    Claim::Api(ApiClaim {
                        gate: api.gate.name.clone(),
                        key,
                    })
                });
                let ticket = claim.map(|claim| Ticket {
                    issued: self.clock.now(),
                    local,
                    claim,
                });
                let ticket = ticket.map(|ticket| ticket.seal(&self.keyring));
                let plain_reply = api.rules().iter().any(|rule| rule.reads_body());
                Decision::Allow(Admission {
                    ticket,
                    plain_reply,
                    ..Admission::default()
                })
            }
            Err(_) if api.gate.shadow => Decision::pass(),
            Err(denial) => {
                let retry_after = denial.retry_after(&[], Duration::ZERO);
                let mut response = denial.response(&config::Denial::Json, retry_after);
                let spent = retry_after
                    .map(Duration::from_secs)
                    .filter(|_| response.status == 429);
                let spent = spent.map(|rises_in| Allowance {
                    remaining: 0,
                    rises_in,
                });
                if reason == Reason::ConsumerLimit {
                    left = Allowances {
                        failures: None,
                        consumer: spent,
                    };
                } else if spent.is_some() {
                    left.failures = spent;
                    response.status = if reason == Reason::Busy {
                        429
                    } else {
                        api.gate.deny_status
                    };
                }
                Decision::Respond(response)
            }
        };
        if !api.gate.shadow {
            decision
                .reply_headers()
                .extend(api.rate_limit_fields(&left));
        }
        decision
    }

    async fn admit_call(
        self: &Arc<Self>,
        api: &Arc<Api>,
        visit: &Visit<'_>,
        left: &mut Allowances,
    ) -> Result<Entry, Denial> {
        let (caller, id) = (visit.caller?, rand::random());
        let named = match api.gate.consumer.as_ref().map(|consumer| &consumer.source) {
            Some(ConsumerSource::Metadata(path)) => (visit.check.metadata)(path),
            _ => None,
        };
        let named = named.map(|name| self.consumer_digest(&name));
        let credential = api.gate.keys.read(&visit.check.request);
        let fingerprint =
            match credential.map_err(|refusal| self.unreadable(&api.common, refusal))? {
                Credential::Key(key) => {
                    let parts = [api.common.namespace.as_bytes(), &key];
                    let teaching = match visit.matched.exact {
                        true => Teaching::BySuccessOrConsumer,
                        false => Teaching::ByConsumer,
                    };
                    Some((self.keyring.data().hash(Purpose::ApiKey, &parts), teaching))
                }
                Credential::Password => Some((rand::random(), Teaching::None)),
                // An earlier filter that names the consumer has usually removed the credential.
                Credential::Absent if !api.gate.required || named.is_some() => None,
                Credential::Absent | Credential::Malformed => return Err(Reason::BadKey.into()),
            };

        let mut entry = Entry {
            reason: Reason::NoCredential,
            key: None,
            consumer: None,
            local: false,
        };
        if let Some((fingerprint, teaching)) = fingerprint {
            let now = self.clock.millis();
            entry = match self.known_entry(id, fingerprint, caller, now) {
                Some(entry) => entry,
                None => {
                    let address = SubjectId::address(&api.common.namespace, caller.network);
                    self.blocks
                        .get(&address, caller.exempt, now)
                        .map_or(Ok(()), Err)?;
                    let call = KeyCall {
                        id,
                        fingerprint,
                        address,
                    };
                    let from = (caller, visit.check.request.size());
                    Box::pin(self.admit_unknown(api, call, teaching, from, left)).await?
                }
            };
        }
        if let Some(call) = named
            .or(entry.consumer)
            .and_then(|consumer| api.consumer_call(id, &consumer))
        {
            left.consumer = Some(Box::pin(self.consume(api, &entry, call)).await?);
        }
        Ok(entry)
    }

    fn known_entry(
        &self,
        id: AttemptId,
        fingerprint: Digest,
        caller: Caller,
        now: u64,
    ) -> Option<Entry> {
        self.known_keys.get(&fingerprint, now).map(|known| Entry {
            reason: Reason::KnownKey,
            key: Some(KeyClaim::Known {
                id,
                fingerprint,
                caller: caller.network,
            }),
            consumer: known.consumer,
            local: false,
        })
    }

    async fn admit_unknown(
        self: &Arc<Self>,
        api: &Arc<Api>,
        call: KeyCall,
        teaching: Teaching,
        (caller, size): (Caller, usize),
        left: &mut Allowances,
    ) -> Result<Entry, Denial> {
        // Where replies name the consumer, calls wait for the key's first reply if they can:
        // otherwise a burst with a new key would pass its consumer's limit.
        let waits_to_learn = api.consumer_header().is_some() && !api.gate.shadow;
        let reserve = |joins| self.reserve_call(api, &call, teaching, caller, joins);
        let patiently = self
            .waiting
            .patiently(api.common.patience(), size, || reserve(!waits_to_learn));
        let (entry, allowance) = match patiently.await {
            Err(denial) if denial.reason == Reason::Busy && waits_to_learn => {
                reserve(true).await.map_err(|(denial, _)| denial)?
            }
            decided => decided?,
        };
        left.failures = allowance.filter(|_| !caller.exempt);
        Ok(entry)
    }

    async fn reserve_call(
        self: &Arc<Self>,
        api: &Arc<Api>,
        call: &KeyCall,
        teaching: Teaching,
        caller: Caller,
        joins: bool,
    ) -> Result<(Entry, Option<Allowance>), Rebuff> {
        // Another replica may have learned the key a moment ago.
        if !joins
            && let Err(fault) = self.catch_up_on_keys().await
            && self.fallback.is_none()
        {
            return Err((fault.into(), None));
        }
        let (now, exempt) = (self.clock.millis(), caller.exempt);
        if let Some(entry) = self.known_entry(call.id, call.fingerprint, caller, now) {
            return Ok((entry, None));
        }
        if let Some(denial) = self.blocks.get(&call.address, exempt, now) {
            return Err((denial, None));
        }
        let asked = self.blocks.asking(now);
        let reserving = self.ask(|local| {
            let reserving =
                self.store_for(local)
                    .reserve_call(api.policy(local, exempt), call, joins);
            self.or_undo(reserving, move || self.release_call(api, call, local))
        });
        match reserving.await.map_err(|fault| (fault.into(), None))? {
            (Ok(allowance), local) => {
                let key = Some(KeyClaim::Unknown {
                    call: call.clone(),
                    teaching,
                    exempt,
                });
                Ok((
                    Entry {
                        reason: Reason::Reserved,
                        key,
                        consumer: None,
                        local,
                    },
                    Some(allowance),
                ))
            }
            (Err(refusal), local) => Err(self.rebuff(
                &api.common,
                (&call.address, exempt),
                refusal,
                (!local).then_some(asked),
            )),
        }
    }

    pub(super) fn release_call(
        self: &Arc<Self>,
        api: &Api,
        call: &KeyCall,
        local: bool,
    ) -> impl Future<Output = ()> + Send + use<> {
        let (keeper, policy, call) = (self.clone(), api.policy(local, false), call.clone());
        async move {
            let store = keeper.store_for(local);
            keeper
                .persist(|| store.settle_call(policy, &call, Outcome::Released, ("", 0)))
                .await;
        }
    }
}

impl Api {
    /// Whether the request holds a key, sound or not, that this gate would enforce its limits on.
    pub fn is_offered_a_key(&self, request: &Request) -> bool {
        let credential = self.gate.keys.read(request);
        !self.gate.shadow && !matches!(credential, Ok(Credential::Absent | Credential::Password))
    }

    pub fn rules(&self) -> [&Rule; 3] {
        [&self.gate.success, &self.gate.failure, &self.gate.forget]
    }
}
