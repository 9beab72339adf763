//! What a webhook is sent.

use anyhow::anyhow;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::courier::{Delivery, Job};
use super::settings::{Endpoint, Topic};
use super::signed::SignedClient;
use crate::config::values::DAY;
use crate::gate::{Event, Typed};
use crate::store::{Queue, SubjectId};

/// Named after the URL, so that replicas agree on it however their files are ordered.
pub fn queue(endpoint: &Endpoint) -> Queue {
    let digest = Sha256::digest(&endpoint.0);
    let name = format!(
        "webhook:{:016x}",
        u64::from_be_bytes(std::array::from_fn(|at| digest[at]))
    );
    Queue {
        name,
        capacity: 10_000,
        keep: DAY,
    }
}

pub fn topic(event: &Event) -> Topic {
    match event {
        Event::Lock(_) => Topic::Lock,
        Event::Unlock(_) => Topic::Unlock,
        Event::AddressBlock(_) => Topic::AddressBlock,
    }
}

pub fn job(event: &Event, now: u64) -> Job {
    match event {
        Event::Lock(event) => {
            let mut data = subject(&event.gate, &event.subject, event.account.as_ref());
            data["holder"] = json!(event.holder);
            data["level"] = json!(event.lock.level);
            data["until"] = json!(event.lock.ends.map(timestamp));
            data["alert"] = json!(event.alert);
            envelope(event.id.clone(), "lock", now, &data)
        }
        Event::Unlock(event) => {
            let mut data = subject(&event.gate, &event.subject, event.account.as_ref());
            data["by"] = json!(event.by);
            envelope(event.id.clone(), "unlock", now, &data)
        }
        Event::AddressBlock(event) => {
            let mut data = subject(&event.gate, &event.address, None);
            data["until"] = json!(timestamp(event.ends));
            envelope(event.id.clone(), "address_block", now, &data)
        }
    }
}

fn subject(gate: &str, subject: &SubjectId, account: Option<&Typed>) -> Value {
    match account {
        Some(Typed {
            name, scope, host, ..
        }) => {
            json!({ "gate": gate, "account": name, "scope": scope, "host": host, "account_id": subject.tag() })
        }
        None => json!({ "gate": gate, "address": subject.tag() }),
    }
}

pub fn envelope(id: String, kind: &str, now: u64, data: &Value) -> Job {
    let body = json!({ "id": id, "type": kind, "timestamp": timestamp(now), "data": data });
    Job {
        id,
        created: now,
        body: body.to_string(),
    }
}

fn timestamp(millis: u64) -> String {
    humantime::format_rfc3339_millis(super::time(millis)).to_string()
}

/// The reply's body is never read.
pub async fn send(client: &SignedClient, job: &Job) -> Delivery {
    match client
        .post(&job.id, &job.body)
        .await
        .map(|reply| reply.status())
    {
        Ok(status) if status.is_success() => Delivery::Sent,
        Ok(status) => Delivery::Failed(anyhow!("the receiver answered {status}")),
        Err(error) => Delivery::Failed(error),
    }
}
