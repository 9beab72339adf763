//! Settling an API call, and learning or forgetting its key.

use super::{
    Ending, Gatekeeper,
    known_keys::Known,
    rulebook::Api,
    ticket::{ApiClaim, KeyClaim},
};
use crate::{
    clock::millis,
    outcome::{Outcome, Reply},
    store::{Digest, Holder, KeyCall},
};

/// What a report says about a key.
pub struct News {
    outcome: Outcome,
    consumer: Option<Digest>,
}

impl Gatekeeper {
    /// None if the report changes nothing, as for nearly every call with a known key.
    pub(super) fn judge_call(&self, api: &Api, claim: &ApiClaim, ending: &Ending) -> Option<News> {
        // Clients often leave a streamed reply early, which says nothing against their key.
        let reply = match ending {
            Ending::Replied(reply) | Ending::Abandoned(Some(reply)) => Some(reply),
            _ => None,
        };
        let outcome = match (reply, ending) {
            (Some(reply), _) => self.judge_reply(api, reply),
            (None, Ending::NotSent) => Outcome::Released,
            (None, _) => Outcome::Unknown,
        };
        let named = reply
            .zip(api.consumer_header())
            .and_then(|(reply, name)| reply.headers.first(name));
        let named = named.filter(|name| !name.is_empty() && outcome != Outcome::Failure);
        let news = News {
            outcome,
            consumer: named.map(|name| self.consumer_digest(name)),
        };

        let KeyClaim::Known { fingerprint, .. } = &claim.key else {
            return Some(news);
        };
        api.common.tally.settled(outcome);
        let now = self.clock.millis();
        let known = self.known_keys.get(fingerprint, now);
        if api.gate.forget.matches(reply?, &[]) == Some(true) {
            return Some(News {
                outcome: Outcome::Failure,
                ..news
            });
        }
        let known = known.filter(|_| outcome == Outcome::Success)?;
        let is_fading = known.expires - now < millis(api.gate.remember) / 2;
        let consumer = news.consumer.or(known.consumer);
        (is_fading || consumer != known.consumer).then_some(News { outcome, consumer })
    }

    fn judge_reply(&self, api: &Api, reply: &Reply) -> Outcome {
        match (
            api.gate.failure.matches(reply, &[]),
            api.gate.success.matches(reply, &[]),
        ) {
            (Some(true), _) => Outcome::Failure,
            _ if reply.status >= 500 => Outcome::Unknown,
            (Some(false), Some(true)) => Outcome::Success,
            (Some(false), Some(false)) => Outcome::Released,
            (None, _) | (_, None) => {
                self.warn_blind(&api.common);
                Outcome::Unknown
            }
        }
    }

    pub(super) async fn settle_call(&self, api: &Api, claim: &ApiClaim, news: News, local: bool) {
        match &claim.key {
            KeyClaim::Known { fingerprint, .. } => {
                let known =
                    (news.outcome == Outcome::Success).then(|| self.accepted(api, news.consumer));
                self.persist(|| self.tell_of_key(fingerprint, known)).await;
            }
            KeyClaim::Unknown {
                call,
                teachable,
                exempt,
            } => {
                let teaches = *teachable && news.outcome == Outcome::Success;
                self.settle_unknown(api, call, news, (teaches, *exempt, local))
                    .await;
            }
        }
    }

    async fn settle_unknown(
        &self,
        api: &Api,
        call: &KeyCall,
        news: News,
        flags: (bool, bool, bool),
    ) {
        let (teaches, exempt, local) = flags;
        let (store, policy) = (self.store_for(local), api.policy(local, exempt));
        if let Some(charged) = news
            .consumer
            .and_then(|consumer| api.consumer_call(call.id, &consumer))
        {
            self.persist(|| store.charge(&charged)).await;
        }
        // Counted apart, so that junk keys cannot keep a consumer's key unlearned and so unlimited.
        let kind = if news.consumer.is_some() {
            ":consumers"
        } else {
            ""
        };
        let teaching = (kind, if teaches { api.gate.learn_limit } else { 0 });
        let Some(settled) = self
            .persist(|| store.settle_call(policy, call, news.outcome, teaching))
            .await
        else {
            return;
        };
        if settled.first {
            api.common.tally.settled(news.outcome);
        }
        let known = self.known_keys.get(&call.fingerprint, self.clock.millis());
        if settled.may_teach
            && known.is_none_or(|known| known.consumer.is_none() && news.consumer.is_some())
        {
            let known = Some(self.accepted(api, news.consumer));
            self.persist(|| self.tell_of_key(&call.fingerprint, known))
                .await;
        }
        self.waiting.wake(&call.address);
        if let Some(ban) = settled.ban {
            let event = self.lock_event(&api.common, call.address, Holder::Stranger, ban);
            Box::pin(self.locked(&api.common, event, true)).await;
        }
    }

    fn accepted(&self, api: &Api, consumer: Option<Digest>) -> Known {
        Known {
            expires: self.clock.millis() + millis(api.gate.remember),
            consumer,
        }
    }
}
