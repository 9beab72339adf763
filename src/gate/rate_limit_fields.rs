//! The IETF `RateLimit` and `RateLimit-Policy` fields, in the syntax of draft 8.

use std::fmt::Write;

use super::{Header, denial::whole_seconds, rulebook::Api};
use crate::{config, store::Allowance};

/// What is left of the two limits, where the call met them.
#[derive(Default)]
pub struct Allowances {
    pub failures: Option<Allowance>,
    pub consumer: Option<Allowance>,
}

impl Api {
    /// Every limit of the gate, and what is left of those that this call met.
    pub fn rate_limit_fields(&self, left: &Allowances) -> impl Iterator<Item = Header> + use<> {
        let mut state = String::new();
        for (name, allowance) in [("failures", left.failures), ("consumer", left.consumer)] {
            if let Some(Allowance {
                remaining,
                rises_in,
            }) = allowance
            {
                let comma = if state.is_empty() { "" } else { ", " };
                let _ = write!(
                    state,
                    r#"{comma}"{name}";r={remaining};t={}"#,
                    whole_seconds(rises_in)
                );
            }
        }
        let state = (!state.is_empty()).then(|| ("ratelimit", state.into()));
        std::iter::once(("ratelimit-policy", self.advertised.clone().into())).chain(state)
    }
}

/// The gate's `RateLimit-Policy` field.
pub fn advertised(gate: &config::ApiGate) -> String {
    let policy = |name, limit, window| format!(r#""{name}";q={limit};w={}"#, whole_seconds(window));
    let mut field = policy("failures", gate.address_limit, gate.window);
    if let Some(consumer) = &gate.consumer {
        let _ = write!(
            field,
            ", {}",
            policy("consumer", consumer.limit, consumer.window)
        );
    }
    field
}
