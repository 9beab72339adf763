//! Is a wrong password reported, and counted as a failure?

use std::time::{Duration, Instant};

use super::finding::Findings;
use super::prober::{Answer, Prober, Variation};
use crate::admin::wire::{Login, Status};
use crate::gate::LOG_ONLY_HEADER;

#[derive(PartialEq)]
enum Counted {
    Unreported,
    Failure,
    Undecided,
    /// A success or a release: both give the slot back.
    Not,
}

pub async fn check(
    prober: &mut Prober<'_>,
    login: &Login,
    first: &Answer,
    all: &mut Findings,
) -> anyhow::Result<()> {
    if first.seen.as_ref().is_some_and(|seen| !seen.admitted) {
        all.fault("outcome", format!(
            "The gate turned the test login away with {}. Check that Envoy sends the whole body and that this address \
             is not in client.deny; the sidecar's log gives the cause.", first.status
        ));
        return Ok(());
    }
    check_guard(login, first, all);

    let log_only = Variation {
        header: Some((LOG_ONLY_HEADER, "true".into())),
        ..Variation::default()
    };
    let logged = prober.send(&log_only).await?;
    if counted(prober, &logged).await? == Counted::Unreported {
        let harm = if first.guarded {
            "an attempt whose client leaves early is never settled"
        } else {
            "no success resets an account and no failure leads to a lock"
        };
        all.fault("reports", format!(
            "Reports do not arrive, so {harm}. Send Envoy's gRPC access log to Portcullis, with the ext_authz metadata."
        ));
        if !first.guarded {
            return Ok(());
        }
    } else {
        all.ok("reports", "Envoy's access log reaches Portcullis.");
    }
    check_outcome(prober, first, all).await
}

fn check_guard(login: &Login, first: &Answer, all: &mut Findings) {
    let mend = "Add Envoy's ext_proc filter to this route.";
    if first.guarded {
        all.ok(
            "guard",
            "The response guard sees the application's replies.",
        );
    } else if login.needs_guard {
        all.fault("guard", format!("The response guard is missing, and this gate's rules cannot tell a success without it. {mend}"));
    } else if login.uses_guard {
        all.warning("guard", format!(
            "The response guard is missing. Counting is exact, but failures are not held or made uniform, and no device \
             becomes trusted. {mend}"
        ));
    }
}

async fn check_outcome(
    prober: &mut Prober<'_>,
    first: &Answer,
    all: &mut Findings,
) -> anyhow::Result<()> {
    let status = first.status;
    match counted(prober, first).await? {
        Counted::Failure => all.ok("outcome", format!("A wrong password ({status}) counts as a failure.")),
        Counted::Unreported => all.fault("outcome", format!("A wrong password ({status}) was never settled. See the sidecar's log.")),
        Counted::Undecided => all.warning("outcome", format!(
            "A wrong password ({status}) uses up the budget but is not a failure, so it never leads to a lock. Check \
             that the application is up, and the gate's `pass` and `unknown` rules."
        )),
        Counted::Not => {
            // A request that overrides its method cannot succeed, so only a release frees its slot.
            let inexact = Variation { header: Some(("x-http-method-override", prober.method().to_string())), ..Variation::default() };
            let second = prober.send(&inexact).await?;
            if counted(prober, &second).await? == Counted::Not {
                all.fault("outcome", format!(
                    "The test login ({status}) was not counted: it matched the gate's `release` rule, or never reached the \
                     application. If the application wants more, such as a CSRF token, add it with --field or --header."
                ));
            } else {
                all.fault("outcome", format!(
                    "A wrong password ({status}) counts as a success, so every guess resets the account. Mend the gate's \
                     `success` rule."
                ));
            }
        }
    }
    Ok(())
}

/// Waits for the report of an attempt, the only one made under its name.
async fn counted(prober: &Prober<'_>, answer: &Answer) -> anyhow::Result<Counted> {
    let started = Instant::now();
    loop {
        let status: Status = prober
            .admin
            .post("status", &prober.subject(&answer.name))
            .await?;
        let lanes = || status.gates.iter().flat_map(|gate| &gate.counts);
        if lanes().any(|lane| lane.failed > 0) {
            return Ok(Counted::Failure);
        } else if lanes().any(|lane| lane.unknown > 0) {
            return Ok(Counted::Undecided);
        } else if lanes().all(|lane| lane.pending == 0) {
            return Ok(Counted::Not);
        } else if started.elapsed() >= prober.options.wait {
            return Ok(Counted::Unreported);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
