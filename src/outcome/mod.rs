//! Judges the application's reply to an attempt. Pure, but for the time that a cookie's expiry is
//! compared with.

mod pattern;
mod reply;
mod rule;
mod session;
#[cfg(test)]
mod tests;

pub use reply::{MAX_REPLY_BODY, Reply, Seen};
pub use rule::Rule;

use crate::attempt::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Success,
    Failure,
    /// No password was checked.
    Released,
    /// Not a wrong password, but no proof of the right one either.
    Passed,
    Unknown,
}

impl Outcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Failure => "failure",
            Self::Released => "released",
            Self::Passed => "passed",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub outcome: Outcome,
    /// The rules could not be decided from what was seen of the reply.
    pub blind: bool,
}

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct Rules {
    pub success: Rule,
    pub pass: Rule,
    pub release: Rule,
    pub unknown: Rule,
}

impl Rules {
    /// The first that matches decides.
    fn in_order(&self) -> [(&Rule, Outcome); 4] {
        [
            (&self.release, Outcome::Released),
            (&self.pass, Outcome::Passed),
            (&self.unknown, Outcome::Unknown),
            (&self.success, Outcome::Success),
        ]
    }

    /// What `judge` must know of the request: digests of the cookies that the rules name.
    pub fn witness(&self, request: &Request) -> Vec<u8> {
        let mut names = Vec::new();
        for (rule, _) in self.in_order() {
            rule.collect_cookies(&mut names);
        }
        session::witness(&names, &request.headers)
    }

    /// Whether the access log alone can leave these rules undecided.
    pub fn needs_guard(&self, logged_headers: &[String]) -> bool {
        self.in_order()
            .iter()
            .any(|(rule, _)| rule.needs_guard(logged_headers))
    }

    /// Whether any reply's body may be needed. The application must then not compress it.
    pub fn reads_body(&self) -> bool {
        self.in_order().iter().any(|(rule, _)| rule.reads_body())
    }

    /// Whether, given its status and headers, this reply's body could change the verdict.
    pub fn needs_body(&self, reply: &Reply) -> bool {
        reply.declared.is_none()
            && self
                .in_order()
                .iter()
                .any(|(rule, _)| rule.needs_body(reply))
    }

    pub fn judge(&self, reply: &Reply, witness: &[u8]) -> Verdict {
        let outcome = match reply.declared {
            Some(word) => declared(word),
            None => self.by_rule(reply, witness),
        };
        Verdict {
            outcome: outcome.unwrap_or(Outcome::Unknown),
            blind: outcome.is_none(),
        }
    }

    fn by_rule(&self, reply: &Reply, witness: &[u8]) -> Option<Outcome> {
        for (rule, outcome) in self.in_order() {
            if rule.matches(reply, witness)? {
                return Some(outcome);
            }
        }
        Some(match reply.status {
            100..500 => Outcome::Failure,
            _ => Outcome::Unknown,
        })
    }
}

fn declared(word: &[u8]) -> Option<Outcome> {
    match word.trim_ascii().to_ascii_lowercase().as_slice() {
        b"success" => Some(Outcome::Success),
        b"failure" => Some(Outcome::Failure),
        b"pass" => Some(Outcome::Passed),
        b"release" => Some(Outcome::Released),
        _ => None,
    }
}
