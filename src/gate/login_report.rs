//! Settling a login attempt.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{Ending, Gatekeeper, events::LockEvent, rulebook::Login, ticket::LoginClaim};
use crate::{
    outcome::{Outcome, Verdict},
    store::Holder,
};

impl Login {
    pub fn judge(&self, claim: &LoginClaim, ending: &Ending) -> Verdict {
        let outcome = match ending {
            Ending::Replied(reply) => {
                let verdict = self.gate.rules.judge(reply, &claim.witness);
                if verdict.outcome != Outcome::Success || claim.provable {
                    return verdict;
                }
                Outcome::Unknown
            }
            Ending::Abandoned(Some(reply)) if reply.status >= 500 => Outcome::Unknown,
            Ending::Abandoned(_) => Outcome::Failure,
            Ending::NotSent => Outcome::Released,
            Ending::Broken => Outcome::Unknown,
        };
        Verdict {
            outcome,
            blind: false,
        }
    }
}

impl Gatekeeper {
    pub(super) async fn settle_login(
        &self,
        login: &Login,
        claim: &LoginClaim,
        verdict: Verdict,
        local: bool,
    ) {
        let (slots, outcome) = (&claim.slots, verdict.outcome);
        let name = match outcome {
            Outcome::Failure => claim.typed.seal(&self.keyring),
            _ => Vec::new(),
        };
        let (store, policy) = (self.store_for(local), login.policy_for(slots, local, false));
        let tries = AtomicU32::new(0);
        let settling = || {
            tries.fetch_add(1, Ordering::Relaxed);
            store.settle(policy, slots, outcome, &name)
        };
        let Some(settled) = self.persist(settling).await else {
            return;
        };
        self.waiting.wake(&slots.account);
        self.waiting.wake(&slots.address);
        if settled.first {
            login.common.tally.settled(outcome);
            // Only now is it certain that no guard on another replica saw the whole reply.
            if verdict.blind {
                self.warn_blind(&login.common);
            }
        }
        // A try whose answer was lost may have lifted a lock.
        let may_have_freed =
            outcome == Outcome::Success && !settled.first && tries.into_inner() > 1;
        if (settled.freed || may_have_freed) && !local {
            Box::pin(self.persist(|| self.refusals_changed(&slots.account))).await;
        }
        if let Some(lock) = settled.lock {
            let rung = login
                .gate
                .budget
                .locks
                .get(usize::from(lock.level).wrapping_sub(1));
            let event = LockEvent {
                account: Some(claim.typed.clone()),
                alert: rung.is_some_and(|rung| rung.alert),
                ..self.lock_event(
                    &login.common,
                    slots.account,
                    Holder::from(slots.lane()),
                    lock,
                )
            };
            Box::pin(self.locked(&login.common, event, settled.first)).await;
        }
    }
}
