//! The link in the owner's mail. Check answers it, so Envoy needs no other way to the sidecar.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Gatekeeper, LockEvent, Response, Typed, device, page::Page, rulebook::Rulebook};
use crate::{
    attempt::Request,
    keyring::Purpose,
    store::{Fault, Forgiven, Holder, Lane},
};

const PATH: &str = "/.portcullis/unlock";
const LIFETIME_MS: u64 = 7 * 24 * 3600 * 1000;

#[derive(Serialize, Deserialize)]
struct Link {
    typed: Typed,
    lane: Lane,
    /// When its lock began, which names that lock and no later one.
    since: u64,
}

pub fn is_for(request: &Request) -> bool {
    request
        .path
        .strip_prefix(PATH.as_bytes())
        .is_some_and(|rest| matches!(rest, [] | [b'?', ..]))
}

impl Gatekeeper {
    /// The path and query that lift this lock. None for an address, or an operator's lock.
    pub fn unlock_link(&self, event: &LockEvent) -> Option<String> {
        let lane = [Lane::Stranger, Lane::Device]
            .into_iter()
            .find(|lane| Holder::from(*lane) == event.holder)?;
        let link = Link {
            typed: event.account.clone()?,
            lane,
            since: event.lock.since,
        };
        let token = self
            .keyring
            .seal(Purpose::UnlockLink, &postcard::to_stdvec(&link).ok()?);
        Some(format!("{PATH}?token={token}"))
    }

    pub(super) async fn serve_unlock_link(
        self: &Arc<Self>,
        rules: &Rulebook,
        request: &Request<'_>,
    ) -> Response {
        match self.follow_link(rules, request).await {
            Ok(Some(response)) => response,
            Ok(None) => Page::LinkEnded.response(410),
            Err(_) => Page::Outage.response(503),
        }
    }

    /// None if the link is forged, used or too old.
    async fn follow_link(
        self: &Arc<Self>,
        rules: &Rulebook,
        request: &Request<'_>,
    ) -> Result<Option<Response>, Fault> {
        let now = self.clock.millis();
        let opened = token_of(request).and_then(|token| {
            let link = self.keyring.open(Purpose::UnlockLink, token.as_bytes())?;
            let link: Link = postcard::from_bytes(&link).ok()?;
            let login = rules
                .login(&link.typed.gate)
                .filter(|_| now < link.since + LIFETIME_MS)?;
            let account = login
                .gate
                .reader
                .account(&link.typed.name, &link.typed.scope)
                .ok()?;
            Some((token, link, login, account))
        });
        let Some((token, Link { typed, lane, since }, login, account)) = opened else {
            return Ok(None);
        };

        // Mail scanners follow links, so only the form's POST changes anything.
        if request.method != b"POST" {
            let locks = self
                .store
                .locks(&login.wide(&self.keyring, &account))
                .await?
                .in_force;
            let in_force = locks
                .iter()
                .any(|(holder, lock)| (*holder, lock.since) == (lane.into(), since));
            return Ok(in_force.then(|| Page::ConfirmUnlock { token: &token }.response(200)));
        }
        let (page, result, at) = match self
            .forgive_spelling(login, &account, &typed.host, Some((lane, since)))
            .await?
        {
            Forgiven::Nothing => return Ok(None),
            Forgiven::Open(at) => (Page::Unlocked, "open", at),
            Forgiven::StillLocked(at) => (Page::StillLocked, "still locked", at),
        };
        let subject = login.wide(&self.keyring, &account);
        tracing::info!(
            target: "portcullis::audit",
            action = "forgive", gate = typed.gate, %subject, result, token = "link",
            "unlocked by its owner"
        );

        let exact = login.exact(&self.keyring, &account, &typed.host);
        let carried =
            device::presented(&login.gate, &self.keyring, &request.headers, || exact, now);
        let others = carried.unwrap_or_default().others;
        let mut response = page.response(200);
        response.headers.extend(device::trust(
            &login.gate,
            &self.keyring,
            (&exact, at),
            &others,
            request.https,
        ));
        Ok(Some(response))
    }
}

fn token_of(request: &Request) -> Option<String> {
    let query = request.path.get(PATH.len() + 1..).unwrap_or_default();
    let mut fields = form_urlencoded::parse(request.body).chain(form_urlencoded::parse(query));
    fields
        .find(|(name, _)| name == "token")
        .map(|(_, token)| token.into_owned())
}
