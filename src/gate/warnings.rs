//! Warnings that a flood would otherwise repeat for every request.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const QUIET_FOR: Duration = Duration::from_secs(60);

/// Bounded by the gates and the topics, neither of which a client chooses.
#[derive(Default)]
pub struct Warnings(Mutex<HashMap<&'static str, HashMap<String, Instant>>>);

impl Warnings {
    /// True at most once a minute for each gate and topic.
    pub fn is_due(&self, gate: &str, topic: &'static str) -> bool {
        let mut topics = self.0.lock();
        let gates = topics.entry(topic).or_default();
        let due = gates
            .get(gate)
            .is_none_or(|last| last.elapsed() >= QUIET_FOR);
        if due {
            gates.insert(gate.to_owned(), Instant::now());
        }
        due
    }
}
