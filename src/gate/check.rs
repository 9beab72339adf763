//! The way into the gates: which one a request is for, and what all of them do alike.

use std::{sync::Arc, time::Duration};

use ipnet::IpNet;
use tokio::time::Instant;

use super::{
    Check, Decision, Gatekeeper, PROBE_HEADER, Response,
    blocks::{Asked, Privileged},
    denial::{Denial, allow_origin, expose_headers, reading_origin},
    probe::Probe,
    reason::Reason,
    rulebook::{Common, Login, Rulebook},
    unlock_link,
    waiting::{LONGEST_WAIT, Rebuff},
};
use crate::{
    attempt::{self, Match, Request, Standing, Target},
    store::{Cause, Refusal, SubjectId},
};

/// A request that a gate has taken.
pub struct Visit<'a> {
    pub check: &'a Check<'a>,
    pub target: &'a Target<'a>,
    pub matched: Match,
    pub started: Instant,
    pub caller: Result<Caller, Reason>,
}

#[derive(Clone, Copy)]
pub struct Caller {
    pub network: IpNet,
    /// From the address limit.
    pub exempt: bool,
    pub probe: Option<Probe>,
}

impl Gatekeeper {
    pub async fn check(self: &Arc<Self>, check: &Check<'_>) -> Decision {
        let started = Instant::now();
        let (rules, request) = (self.rules.load_full(), &check.request);
        if unlock_link::is_for(request) {
            return Decision::Respond(Box::pin(self.serve_unlock_link(&rules, request)).await);
        }
        let target = Target::new(request);
        let mut seen = None;
        let mut visit = |gate, matched| Visit {
            check,
            target: &target,
            matched,
            started,
            caller: self.identify(&rules, gate, check, &mut seen),
        };
        let api = rules.api_for(&target);
        let has_key = || api.is_some_and(|(api, _)| api.is_offered_a_key(request));
        let (mut decision, origins) = 'claimed: {
            let mut declined: Option<(&Login, Match)> = None;
            for (login, matched) in rules.logins_for(&target) {
                let gate = &login.gate;
                // A gate for all hosts leaves its path to the one that names this host.
                let is_replaced = declined.is_some_and(|(earlier, matched)| {
                    matched.exact && earlier.gate.route.path() == gate.route.path()
                });
                if is_replaced || (gate.shadow && has_key()) {
                    continue;
                }
                let mut visit = visit(&login.common, matched);
                // The key could earn the success that would be credited to the Basic name.
                if gate.reader.finds_basic(request) && has_key() {
                    let cause = attempt::Refusal::AmbiguousCredential;
                    visit.caller = Err(self.unreadable(&login.common, cause));
                }
                match self.check_login(login, &visit).await {
                    Some(decision) => break 'claimed (decision, &gate.cors_origins[..]),
                    None => declined = Some((login, matched)),
                }
            }
            if let Some((api, matched)) = api {
                let visit = visit(&api.common, matched);
                break 'claimed (
                    self.check_api(api, &visit).await,
                    &api.gate.cors_origins[..],
                );
            }
            declined.inspect(|(login, _)| login.common.tally.decided(Reason::NoCredential));
            (Decision::pass(), &[][..])
        };
        share_across_origins(&mut decision, request, origins);
        if let Some(seen) = seen {
            let admitted =
                matches!(&decision, Decision::Allow(allowed) if allowed.ticket.is_some());
            let seen = format!("{seen}; admitted={admitted}");
            decision.reply_headers().push((PROBE_HEADER, seen.into()));
        }
        decision
    }

    fn identify(
        &self,
        rules: &Rulebook,
        gate: &Common,
        check: &Check,
        seen: &mut Option<String>,
    ) -> Result<Caller, Reason> {
        // Behind a Unix socket, the peer is a process on Envoy's own machine.
        let peer = check.peer.unwrap_or(std::net::Ipv4Addr::LOCALHOST.into());
        let client = rules.config.client.resolve(peer, &check.request.headers);
        let client = client.map_err(|refusal| self.unreadable(gate, refusal))?;
        self.metrics.saw_address(client.network.addr());
        let probe = self.probe(&check.request);
        if probe.is_some() {
            *seen = Some(format!(
                "gate={}; address={}; peer={peer}; shadow={}; ignored_forwarded={}",
                gate.name, client.address, gate.shadow, client.ignored_forwarded
            ));
        } else if client.ignored_forwarded {
            self.metrics.ignored_forwarded.inc();
            if self.warnings.is_due("", "forwarded") {
                tracing::warn!(
                    %peer,
                    "ignoring X-Forwarded-For from a private peer. If it is a load balancer, all \
                     of its users share one address limit: add it to client.trusted_proxies"
                );
            }
        }
        match client.standing {
            Standing::Denied => Err(Reason::DenyList),
            standing => {
                let exempt = probe.is_some() || matches!(standing, Standing::Allowed);
                Ok(Caller {
                    network: client.network,
                    exempt,
                    probe,
                })
            }
        }
    }

    pub(super) fn unreadable(&self, gate: &Common, refusal: attempt::Refusal) -> Reason {
        let cause = refusal.label();
        let labels = [("gate", gate.name.clone()), ("cause", cause.into())];
        self.metrics.unreadable.get_or_create(&labels).inc();
        if self.warnings.is_due(&gate.name, cause) {
            tracing::warn!(gate = gate.name, cause, "unreadable request: {refusal}");
        }
        Reason::Unreadable
    }

    pub(super) fn decided(&self, gate: &Common, reason: Reason, visit: &Visit) {
        gate.tally.decided(reason);
        self.metrics
            .check_duration
            .observe(visit.started.elapsed().as_secs_f64());
    }

    /// Turns the store's refusal into a denial, and remembers it if it is firm.
    pub(super) fn rebuff(
        &self,
        gate: &Common,
        (subject, privileged): (&SubjectId, Privileged),
        refusal: Refusal,
        asked: Option<Asked>,
    ) -> Rebuff {
        let denial = Denial::of(subject, refusal);
        if let Some(asked) = asked {
            self.blocks.learn(subject, privileged, refusal, asked);
            if let (Reason::AddressLimit, true, Some(wait)) =
                (denial.reason, refusal.firm, refusal.wait)
            {
                self.announce_block(gate, *subject, wait);
            }
        }
        (denial, (refusal.cause == Cause::Busy).then_some(*subject))
    }
}

impl Common {
    /// Shadow mode delays nobody.
    pub fn patience(&self) -> Duration {
        if self.shadow {
            Duration::ZERO
        } else {
            LONGEST_WAIT
        }
    }
}

fn share_across_origins(decision: &mut Decision, request: &Request, listed: &[String]) {
    match decision {
        Decision::Respond(Response { headers, .. }) => {
            headers.extend(
                reading_origin(request, listed)
                    .into_iter()
                    .flat_map(allow_origin),
            );
        }
        // Whether the origin may read the reply at all is the application's decision.
        Decision::Allow(admission) => {
            if !admission.reply_headers.is_empty() && request.headers.first("origin").is_some() {
                admission.reply_headers.push(expose_headers());
            }
        }
    }
}
