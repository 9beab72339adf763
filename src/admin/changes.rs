//! The routes that change something. Each change leaves an audit line.

use std::fmt::Display;
use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use futures_util::future::join_all;

use super::MAX_BULK;
use super::access::{Caller, Role};
use super::failure::{Body, Failure};
use super::subject::{self, AtGate};
use super::wire::{self, BulkUnlock, Changed, ForgiveOrder, Forgiven, LockOrder, Unlocked};
use crate::attempt::normal_host;
use crate::config::MAX_LOCK;
use crate::config::values::{self, SECOND, show_duration};
use crate::gate::{Gatekeeper, OperatorError, Subject};
use crate::store::Reach;

/// A few at a time, so that a bulk unlock never queues far ahead of a login.
const UNLOCKS_AT_ONCE: usize = 16;
const MAX_BULK_CHANGES: usize = 10 * MAX_BULK;

struct Audit<'a> {
    keeper: &'a Gatekeeper,
    caller: Caller,
    action: &'static str,
}

impl<'a> Audit<'a> {
    fn new(keeper: &'a Gatekeeper, caller: Caller, action: &'static str) -> Self {
        Self {
            keeper,
            caller,
            action,
        }
    }

    async fn record<T, R: Display>(
        &self,
        (gate, subject): (&str, &Subject),
        change: impl Future<Output = Result<T, OperatorError>>,
        describe: impl FnOnce(&T) -> R,
    ) -> Result<T, Failure> {
        let subject = self.keeper.subject_id(gate, subject)?;
        let changed = change.await;
        let result = changed
            .as_ref()
            .map_or_else(|_| "failed".into(), |done| describe(done).to_string());
        let token = match self.caller.role {
            Role::Admin => "admin",
            Role::UnlockOnly => "unlock",
        };
        tracing::info!(
            target: "portcullis::audit",
            action = self.action, gate, %subject, result, token, caller = %self.caller.address.ip(),
            "admin change"
        );
        Ok(changed?)
    }

    async fn unlock(&self, gates: &[AtGate<'_>], reach: Reach) -> Result<bool, Failure> {
        let mut cleared = false;
        for AtGate { gate, subject, .. } in gates {
            let describe = |cleared: &bool| {
                if *cleared {
                    "cleared"
                } else {
                    "nothing to clear"
                }
            };
            cleared |= self
                .record(
                    (gate, subject),
                    self.keeper.unlock(gate, subject, reach),
                    describe,
                )
                .await?;
        }
        Ok(cleared)
    }
}

pub async fn lock(
    State(keeper): State<Arc<Gatekeeper>>,
    Extension(caller): Extension<Caller>,
    Body(order): Body<LockOrder>,
) -> Result<Json<Changed>, Failure> {
    let length = match order.length.as_deref() {
        None | Some("manual") => None,
        Some(text) => {
            let length = values::parse_duration(text).map_err(Failure::bad_input)?;
            Some(
                values::duration("for", None, length, SECOND..=MAX_LOCK)
                    .map_err(Failure::bad_input)?,
            )
        }
    };
    let config = keeper.config();
    let mut gates = subject::resolve(&config, &order.subject)?;
    gates.retain(|at| !at.shadow);
    if gates.is_empty() {
        return Err(Failure::bad_input(
            "the gate is in shadow mode, where a lock would stop nobody",
        ));
    }
    let audit = Audit::new(&keeper, caller, "lock");
    let lasting = length.map_or_else(|| "manual".into(), show_duration);
    for AtGate { gate, subject, .. } in &gates {
        audit
            .record((gate, subject), keeper.lock(gate, subject, length), |_| {
                &lasting
            })
            .await?;
    }
    Ok(Json(Changed {
        gates: gates.iter().map(|at| at.gate.to_owned()).collect(),
    }))
}

pub async fn unlock(
    State(keeper): State<Arc<Gatekeeper>>,
    Extension(caller): Extension<Caller>,
    Body(asked): Body<wire::Subject>,
) -> Result<Json<Unlocked>, Failure> {
    let (config, audit) = (keeper.config(), Audit::new(&keeper, caller, "unlock"));
    let cleared = audit
        .unlock(&subject::resolve(&config, &asked)?, Reach::Every)
        .await?;
    Ok(Json(Unlocked {
        cleared: cleared.into(),
    }))
}

pub async fn bulk_unlock(
    State(keeper): State<Arc<Gatekeeper>>,
    Extension(caller): Extension<Caller>,
    Body(order): Body<BulkUnlock>,
) -> Result<Json<Unlocked>, Failure> {
    if order.subjects.len() > MAX_BULK {
        return Err(Failure::bad_input(format_args!(
            "send at most {MAX_BULK} subjects at a time"
        )));
    }
    let (config, audit) = (keeper.config(), Audit::new(&keeper, caller, "unlock"));
    let (mut subjects, mut changes) = (Vec::new(), 0);
    for (index, asked) in order.subjects.iter().enumerate() {
        let gates = subject::resolve(&config, asked).map_err(|Failure(status, message)| {
            Failure(status, format!("subjects[{index}]: {message}"))
        })?;
        changes += gates.len();
        if changes > MAX_BULK_CHANGES {
            return Err(Failure::bad_input(
                "too many subjects for so many gates: send fewer, or name each one's `gate`",
            ));
        }
        subjects.push(gates);
    }
    let reach = match order.keep_operator_locks {
        true => Reach::AllButOperators,
        false => Reach::Every,
    };
    let mut cleared = 0;
    for batch in subjects.chunks(UNLOCKS_AT_ONCE) {
        // All are awaited, even beside one that fails, so that each gets its audit line.
        for unlocked in join_all(Vec::from_iter(
            batch.iter().map(|gates| audit.unlock(gates, reach)),
        ))
        .await
        {
            cleared += usize::from(unlocked?);
        }
    }
    Ok(Json(Unlocked { cleared }))
}

pub async fn forgive(
    State(keeper): State<Arc<Gatekeeper>>,
    Extension(caller): Extension<Caller>,
    Body(order): Body<ForgiveOrder>,
) -> Result<Json<Forgiven>, Failure> {
    let (config, audit) = (keeper.config(), Audit::new(&keeper, caller, "forgive"));
    let mut accounts = subject::accounts(&config, &order.subject)?;
    let host = normal_host(order.host.as_bytes());
    accounts.retain(|(gate, _)| gate.route.serves(&host));
    if accounts.is_empty() || host.is_empty() || order.host.contains('/') {
        return Err(Failure::bad_input(
            "no gate serves that `host`: give the Host of the login, such as app.example.com",
        ));
    }
    // Gates that share a budget can spell names differently, so each is asked and the last one knows.
    let mut open_budgets = std::collections::HashMap::new();
    for (gate, account) in &accounts {
        let subject = Subject::Account(account.clone());
        let describe = |open: &bool| if *open { "open" } else { "still locked" };
        let open = audit
            .record(
                (&gate.name, &subject),
                keeper.forgive(&gate.name, account, &host),
                describe,
            )
            .await?;
        if !gate.shadow {
            open_budgets.insert(&gate.budget.name, open);
        }
    }
    Ok(Json(Forgiven {
        locked: open_budgets.values().any(|open| !open),
    }))
}

pub async fn revoke_devices(
    State(keeper): State<Arc<Gatekeeper>>,
    Extension(caller): Extension<Caller>,
    Body(asked): Body<wire::Subject>,
) -> Result<Json<Changed>, Failure> {
    let (config, audit) = (
        keeper.config(),
        Audit::new(&keeper, caller, "revoke_devices"),
    );
    let mut gates = Vec::new();
    for (gate, account) in subject::accounts(&config, &asked)? {
        let subject = Subject::Account(account.clone());
        audit
            .record(
                (&gate.name, &subject),
                keeper.revoke_devices(&gate.name, &account),
                |()| "revoked",
            )
            .await?;
        gates.push(gate.name.clone());
    }
    Ok(Json(Changed { gates }))
}
