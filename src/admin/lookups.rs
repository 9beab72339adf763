//! The routes that show a subject's state and list the locks.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use serde::Deserialize;

use super::failure::{Body, Failure};
use super::{MAX_PAGE, subject, wire};
use crate::config::values;
use crate::gate::{Gatekeeper, ListedLock};
use crate::store::Counts;

pub async fn status(
    State(keeper): State<Arc<Gatekeeper>>,
    Body(asked): Body<wire::Subject>,
) -> Result<Json<wire::Status>, Failure> {
    let (config, mut gates) = (keeper.config(), Vec::new());
    for at in subject::resolve(&config, &asked)? {
        let status = keeper.status(at.gate, &at.subject).await?;
        let now = keeper.clock().millis();
        gates.push(wire::GateStatus {
            gate: status.gate,
            id: status.id,
            shadow: at.shadow,
            denied: status.blocked && !at.shadow,
            locks: status
                .locks
                .iter()
                .map(|listed| lock(listed, now))
                .collect(),
            counts: match status.device_attempts {
                Some(devices) => vec![
                    counts("stranger", status.attempts),
                    counts("device", devices),
                ],
                None => vec![counts("address", status.attempts)],
            },
            devices_revoked_at: status.devices_revoked.map(time),
        });
    }
    Ok(Json(wire::Status { gates }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    limit: Option<usize>,
    cursor: Option<String>,
}

pub async fn locks(
    State(keeper): State<Arc<Gatekeeper>>,
    paging: Result<Query<Paging>, QueryRejection>,
) -> Result<Json<wire::LockPage>, Failure> {
    let Query(Paging { limit, cursor }) = paging?;
    let limit =
        values::number("limit", limit.unwrap_or(100), 1..=MAX_PAGE).map_err(Failure::bad_input)?;
    let page = keeper.locks(cursor.as_deref(), limit).await?;
    let now = keeper.clock().millis();
    let locks = page.locks.into_iter().map(|listed| wire::ListedLock {
        lock: lock(&listed, now),
        subject: wire::Subject {
            gate: Some(listed.gate),
            account: listed.account,
            scope: listed.scope,
            address: listed.address,
        },
    });
    Ok(Json(wire::LockPage {
        locks: locks.collect(),
        total: page.total,
        next: page.next,
    }))
}

fn lock(ListedLock { holder, lock, .. }: &ListedLock, now: u64) -> wire::Lock {
    wire::Lock {
        holder: holder.name().into(),
        level: lock.level.into(),
        since: time(lock.since),
        until: lock.ends.map(time),
        seconds_left: lock
            .ends
            .map(|ends| ends.saturating_sub(now).div_ceil(1000)),
    }
}

fn counts(lane: &str, counts: Counts) -> wire::Counts {
    wire::Counts {
        lane: lane.into(),
        pending: counts.pending,
        failed: counts.failed,
        unknown: counts.undecided,
        remembered: counts.remembered,
    }
}

fn time(millis: u64) -> String {
    // The formatter fails past the year 9999.
    const LATEST: u64 = 253_402_300_799_000;
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(millis.min(LATEST)))
        .to_string()
}
