//! Settling an API call, and learning or forgetting its key.

use super::{
    Ending, Gatekeeper,
    known_keys::Known,
    rulebook::Api,
    ticket::{ApiClaim, KeyClaim, Teaching},
};
use crate::{
    clock::millis,
    outcome::{Outcome, Reply},
    store::{Digest, Holder, KeyCall, SubjectId},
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
        if api.gate.forget.matches(reply?, &[]) == Some(true) {
            return Some(News {
                outcome: Outcome::Failure,
                ..news
            });
        }
        let now = self.clock.millis();
        let known = self.known_keys.get(fingerprint, now)?;
        let is_fading = known.expires - now < millis(api.gate.remember) / 2;
        let is_renewed = is_fading && (outcome == Outcome::Success || news.consumer.is_some());
        let is_renamed = news.consumer.is_some() && news.consumer != known.consumer;
        (is_renewed || is_renamed).then_some(news)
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
        // Charging is idempotent, so a call that Check has counted is not counted again.
        let charged = news
            .consumer
            .and_then(|name| api.consumer_call(claim.key.id(), &name));
        match &claim.key {
            KeyClaim::Known { fingerprint, .. } if news.outcome == Outcome::Failure => {
                self.persist(|| self.tell_of_key(fingerprint, None)).await;
            }
            KeyClaim::Known {
                fingerprint,
                caller,
                ..
            } => {
                // Known keys pass during an outage, so each of their calls gets one try only.
                if let Some(charged) = charged {
                    let _ = self.store.charge(&charged).await;
                }
                let address = SubjectId::address(&api.common.namespace, *caller);
                self.renew(api, fingerprint, &address, news.consumer).await;
            }
            KeyClaim::Unknown {
                call,
                teaching,
                exempt,
            } => {
                if let Some(charged) = charged {
                    self.persist(|| self.store_for(local).charge(&charged))
                        .await;
                }
                let teaches = match teaching {
                    Teaching::None => false,
                    Teaching::BySuccessOrConsumer if news.outcome == Outcome::Success => true,
                    _ => news.consumer.is_some(),
                };
                self.settle_unknown(api, call, news, (teaches, *exempt, local))
                    .await;
            }
        }
    }

    async fn renew(&self, api: &Api, key: &Digest, address: &SubjectId, named: Option<Digest>) {
        let known = || self.known_keys.get(key, self.clock.millis());
        let consumer = named.or(known().and_then(|known| known.consumer));
        // Without a bound, a route that accepts anything would let one address fill the list.
        let (window, most) = (api.gate.window, api.gate.learn_limit);
        let asking = self.store.may_renew(address, key, window, most);
        let may_renew = consumer.is_some() || asking.await == Ok(true);
        // A 401 may have overtaken this report.
        if may_renew && known().is_some() {
            let renewed = Some(self.accepted(api, consumer));
            self.persist(|| self.tell_of_key(key, renewed)).await;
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
