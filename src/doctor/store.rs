//! Will the store keep a lock?

use super::finding::Findings;
use crate::admin::wire::{Persistence, Store};

pub fn check(store: &Store, all: &mut Findings) {
    let url = &store.url;
    if url == "memory" && store.problem.is_none() {
        return all.warning("store", "The memory store is for trials: a restart forgets every lock, and replicas share nothing.");
    }
    match &store.problem {
        Some(problem) => all.fault(
            "store",
            format!("Portcullis cannot use {url}, so no gate was checked: {problem}."),
        ),
        None => all.ok("store", format!("{url} is in use.")),
    }
    match (store.eviction_policy.as_deref(), store.max_bytes) {
        (None, _) => {}
        (Some("noeviction"), _) => all.ok("eviction", "Redis never evicts keys."),
        (Some(policy), Some(_)) => all.fault("eviction", format!(
            "Redis evicts keys ({policy}), so a flood would wipe out locks. Set maxmemory-policy to noeviction."
        )),
        (Some(policy), None) => all.warning("eviction", format!(
            "Redis will evict keys ({policy}) once it is given a maxmemory. Set maxmemory-policy to noeviction."
        )),
    }
    match store.persistence {
        None => {}
        Some(Persistence::AppendOnly) => all.ok("persistence", "Redis keeps an append-only file."),
        Some(Persistence::Snapshots) => all.warning("persistence", "Redis only takes snapshots, so a crash lifts the locks set since the last one. Set appendonly to yes."),
        Some(Persistence::Off) => all.fault("persistence", "Redis has no append-only file and has saved no snapshot, so a restart lifts every lock. Set appendonly to yes."),
    }
    if let (Some(used), Some(most)) = (store.used_bytes, store.max_bytes)
        && used > most / 5 * 4
    {
        all.warning(
            "memory",
            "Redis is over 80% full. Once it is full, every login is denied.",
        );
    }
}
