//! The response guard: holds and shapes the application's reply, and reports it.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use super::{
    CAPTCHA_HEADER, Ending, Gatekeeper, Header, OpenTicket, Response,
    denial::{allow_origin, expose_headers, json_failure},
    device,
    probe::{GUARD_HEADER, Probe},
    report::Gated,
    rulebook::Login,
    ticket::LoginClaim,
};
use crate::outcome::{Outcome, Reply};

/// Who made a reply, as far as Envoy says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Application,
    Envoy,
    Untold,
}

#[derive(Debug, Default)]
pub struct Shaping {
    /// Takes the place of the whole reply, headers included.
    pub replacement: Option<Response>,
    pub added_headers: Vec<Header>,
}

impl OpenTicket {
    pub fn needs_body(&self, reply: &Reply) -> bool {
        match &self.gated {
            Gated::Login(login, _) => login.gate.rules.needs_body(reply),
            Gated::Api(api, _) => api.rules().iter().any(|rule| rule.needs_body(reply)),
        }
    }
}

impl Gatekeeper {
    /// Resolves when the reply may go to the client.
    pub async fn guard(
        self: &Arc<Self>,
        ticket: OpenTicket,
        reply: Reply<'_>,
        source: Source,
    ) -> Shaping {
        let (status, ending) = (reply.status, Ending::Replied(reply));
        let mut shaping = Shaping::default();
        // The access log knows better what became of a request that the application did not answer.
        let mut reports = source == Source::Application;
        // The next attempt should find this one settled, unless that changes nothing for it.
        let mut waits = true;
        if let (Gated::Login(login, claim), true) = (&ticket.gated, source != Source::Envoy) {
            let outcome = login.judge(claim, &ending).outcome;
            if source == Source::Untold {
                self.warn_untold(login);
                reports = outcome == Outcome::Failure;
            }
            waits = outcome != Outcome::Success || claim.failures > 0;
            self.hold(login, outcome, status, ticket.issued).await;
            if !login.gate.shadow && (reports || outcome != Outcome::Success) {
                shaping = self.shape(login, claim, outcome, status);
            }
        }
        if let Gated::Login(
            _,
            LoginClaim {
                probe: Some(probe), ..
            },
        ) = &ticket.gated
        {
            shaping.added_headers.push((GUARD_HEADER, "on".into()));
            reports &= *probe != Probe::LogOnly;
        }
        // The access log can wait for room. A client cannot.
        if reports
            && self.background.has_room()
            && let Some(settling) = self.report(ticket, &ending).await
            && waits
        {
            self.wait_for_report(settling).await;
        }
        shaping
    }

    async fn hold(&self, login: &Login, outcome: Outcome, status: u16, issued: Duration) {
        let now = self.clock.now();
        let took = now.saturating_sub(issued);
        // Successes count too, so that honest logins raise the hold before anyone probes it.
        if status < 500 && !matches!(outcome, Outcome::Released | Outcome::Passed) {
            login.hold.observe(&login.gate, took, now);
        }
        let may_be_wrong_password = matches!(outcome, Outcome::Failure | Outcome::Unknown);
        if may_be_wrong_password && let Some(length) = login.hold.length(&login.gate, now) {
            sleep(length.saturating_sub(took)).await;
            self.metrics
                .hold_duration
                .observe(length.max(took).as_secs_f64());
        }
    }

    fn shape(&self, login: &Login, claim: &LoginClaim, outcome: Outcome, status: u16) -> Shaping {
        let mut shaping = Shaping::default();
        if outcome == Outcome::Success {
            let trusted = (&claim.exact, claim.reserved_at);
            let cookie = device::trust(
                &login.gate,
                &self.keyring,
                trusted,
                &claim.other_devices,
                claim.https,
            );
            shaping.added_headers.extend(cookie);
        }
        let refused = matches!(outcome, Outcome::Failure | Outcome::Unknown);
        if login.gate.uniform_failures && refused && matches!(status, 401 | 403 | 404) {
            let mut uniform = json_failure(401);
            uniform
                .headers
                .extend(claim.origin.as_deref().into_iter().flat_map(allow_origin));
            shaping.replacement = Some(uniform);
        }
        // Check has told the client already, unless this is the failure that brings the signal.
        let failures = claim.failures + u32::from(outcome == Outcome::Failure);
        if login.wants_captcha(failures) && !login.wants_captcha(claim.failures) {
            shaping
                .added_headers
                .extend([(CAPTCHA_HEADER, "true".into()), expose_headers()]);
        }
        shaping
    }

    fn warn_untold(&self, login: &Login) {
        login.common.tally.blind.inc();
        if self.warnings.is_due(&login.common.name, "untold") {
            tracing::error!(
                gate = login.common.name,
                "the response guard cannot tell the application's replies from Envoy's, so it \
                 trusts no device. Add response.code_details to ext_proc's response attributes"
            );
        }
    }
}
