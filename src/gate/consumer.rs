//! The limit that all of one consumer's API keys share.

use std::sync::Arc;

use super::{
    Gatekeeper, api::Entry, denial::Denial, reason::Reason, rulebook::Api, ticket::KeyClaim,
};
use crate::{
    config::{self, ConsumerSource},
    keyring::Purpose,
    store::{Allowance, AttemptId, ConsumerCall, Digest, SubjectId},
};

impl Gatekeeper {
    pub(super) async fn consume(
        self: &Arc<Self>,
        api: &Api,
        entry: &Entry,
        call: ConsumerCall,
    ) -> Result<Allowance, Denial> {
        let reserved = match &entry.key {
            Some(KeyClaim::Unknown { call, .. }) => Some(call),
            _ => None,
        };
        let release =
            reserved.map(|call| self.undo_on_drop(|| self.release_call(api, call, entry.local)));
        let call = &call;
        let consuming = self.ask(|local| {
            self.or_undo(self.store_for(local).consume(call), move || {
                let (keeper, call) = (self.clone(), call.clone());
                async move {
                    _ = keeper
                        .persist(|| keeper.store_for(local).refund(&call))
                        .await
                }
            })
        });
        let throttled = |refusal| Denial {
            reason: Reason::ConsumerLimit,
            refusal: Some(refusal),
        };
        let allowance = consuming.await?.0.map_err(throttled)?;
        release.map(scopeguard::ScopeGuard::into_inner);
        Ok(allowance)
    }

    pub(super) fn consumer_digest(&self, name: &[u8]) -> Digest {
        self.keyring.data().hash(Purpose::Consumer, &[name])
    }
}

impl Api {
    pub fn consumer_header(&self) -> Option<&str> {
        match &self.gate.consumer.as_ref()?.source {
            ConsumerSource::Header(name) => Some(name),
            ConsumerSource::Metadata(_) => None,
        }
    }

    pub fn consumer_call(&self, id: AttemptId, consumer: &Digest) -> Option<ConsumerCall> {
        let &config::Consumer { limit, window, .. } = self.gate.consumer.as_ref()?;
        Some(ConsumerCall {
            id,
            consumer: SubjectId::digest(&self.common.namespace, consumer),
            window,
            limit,
        })
    }
}
