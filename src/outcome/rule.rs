//! A rule is a list of alternatives, each a table of conditions that must all hold.
//!
//! A condition on something unseen is neither true nor false, so answers are `Option<bool>`.

use std::{collections::BTreeMap, iter, ops::RangeInclusive};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Reply, Seen,
    pattern::{HeaderName, Pattern, Statuses, includes, is_filled, path_and_query, value_at},
    session::CookieName,
};
use crate::attempt::OneOrMany;

/// The default matches nothing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "OneOrMany<Alternative>")]
pub struct Rule(Vec<Alternative>);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a table such as { status = \"2xx\" }"
)]
struct Alternative {
    status: OneOrMany<Statuses>,
    location: Option<Pattern>,
    headers: BTreeMap<HeaderName, Pattern>,
    cookie: OneOrMany<CookieName>,
    request_cookie: OneOrMany<CookieName>,
    body: Option<Pattern>,
    json: serde_json::Map<String, Value>,
    has: OneOrMany<String>,
    not: Rule,
}

impl TryFrom<OneOrMany<Alternative>> for Rule {
    type Error = &'static str;

    fn try_from(OneOrMany(alternatives): OneOrMany<Alternative>) -> Result<Self, Self::Error> {
        if alternatives.iter().any(Alternative::is_empty) {
            return Err("a rule with no condition would match every reply; \
                        add one such as `status`, or write [] to match none");
        }
        Ok(Self(alternatives))
    }
}

impl Rule {
    pub fn statuses(ranges: &[RangeInclusive<u16>]) -> Self {
        let alternative = |range: &RangeInclusive<u16>| Alternative {
            status: OneOrMany(vec![Statuses(range.clone())]),
            ..Alternative::default()
        };
        Self(ranges.iter().map(alternative).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if that depends on something unseen.
    pub fn matches(&self, reply: &Reply, witness: &[u8]) -> Option<bool> {
        let misses = self
            .0
            .iter()
            .map(|alternative| negate(alternative.matches(reply, witness)));
        negate(all(misses))
    }

    /// Whether, given its status and headers, this reply's body could change the answer.
    pub fn needs_body(&self, reply: &Reply) -> bool {
        !reply.is_compressed()
            && self.0.iter().any(|alternative| {
                (alternative.reads_body() || alternative.not.needs_body(reply))
                    && alternative.head_matches(reply) != Some(false)
            })
    }

    /// Whether any reply's body may be needed.
    pub fn reads_body(&self) -> bool {
        self.0
            .iter()
            .any(|alternative| alternative.reads_body() || alternative.not.reads_body())
    }

    /// Whether the access log alone can leave this rule undecided.
    pub fn needs_guard(&self, logged_headers: &[String]) -> bool {
        let log = Seen::Log { logged_headers };
        self.0.iter().any(|alternative| {
            alternative.reads_body()
                || !alternative.cookie.0.is_empty()
                || (alternative.location.is_some() && !log.shows("location"))
                || alternative.headers.keys().any(|name| !log.shows(&name.0))
                || alternative.not.needs_guard(logged_headers)
        })
    }

    pub(super) fn collect_cookies<'a>(&'a self, names: &mut Vec<&'a CookieName>) {
        for alternative in &self.0 {
            for name in alternative
                .cookie
                .0
                .iter()
                .chain(&alternative.request_cookie.0)
            {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
            alternative.not.collect_cookies(names);
        }
    }
}

impl Alternative {
    fn is_empty(&self) -> bool {
        self.status.0.is_empty()
            && self.location.is_none()
            && self.headers.is_empty()
            && self.cookie.0.is_empty()
            && self.request_cookie.0.is_empty()
            && !self.reads_body()
            && self.not.is_empty()
    }

    fn reads_body(&self) -> bool {
        self.body.is_some() || self.reads_json()
    }

    fn reads_json(&self) -> bool {
        !self.json.is_empty() || !self.has.0.is_empty()
    }

    fn matches(&self, reply: &Reply, witness: &[u8]) -> Option<bool> {
        let conditions: [&dyn Fn() -> Option<bool>; 5] = [
            &|| self.head_matches(reply),
            &|| {
                Some(is_unset_or_any(&self.request_cookie, |name| {
                    name.was_sent(witness)
                }))
            },
            &|| self.cookie_matches(reply, witness),
            &|| self.body_matches(reply),
            &|| negate(self.not.matches(reply, witness)),
        ];
        all(conditions.iter().map(|condition| condition()))
    }

    fn head_matches(&self, reply: &Reply) -> Option<bool> {
        let status = is_unset_or_any(&self.status, |range| range.0.contains(&reply.status));
        let location = self.location.iter().map(|pattern| {
            reply.header("location", |value| {
                pattern.0.is_match(path_and_query(value))
            })
        });
        let headers = self
            .headers
            .iter()
            .map(|(name, pattern)| reply.header(&name.0, |value| pattern.0.is_match(value)));
        all(iter::once(Some(status)).chain(location).chain(headers))
    }

    fn cookie_matches(&self, reply: &Reply, witness: &[u8]) -> Option<bool> {
        // The log joins cookies with commas, which their dates contain too.
        let is_visible = self.cookie.0.is_empty() || matches!(reply.seen, Seen::Guard);
        is_visible.then(|| {
            is_unset_or_any(&self.cookie, |name| {
                name.is_new_and_live(&reply.headers, witness)
            })
        })
    }

    fn body_matches(&self, reply: &Reply) -> Option<bool> {
        if !self.reads_body() {
            return Some(true);
        }
        let body = reply.readable_body()?;
        let json_matches = || {
            serde_json::from_slice(body).is_ok_and(|document: Value| {
                includes(&document, &self.json)
                    && self
                        .has
                        .0
                        .iter()
                        .all(|path| value_at(&document, path).is_some_and(is_filled))
            })
        };
        let text_matches = self
            .body
            .as_ref()
            .is_none_or(|pattern| pattern.0.is_match(body));
        Some(text_matches && (!self.reads_json() || json_matches()))
    }
}

fn is_unset_or_any<T>(choices: &OneOrMany<T>, test: impl Fn(&T) -> bool) -> bool {
    choices.0.is_empty() || choices.0.iter().any(test)
}

/// One false answer decides, even beside unknown ones.
fn all(answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(true);
    for answer in answers {
        match answer {
            Some(false) => return answer,
            Some(true) => {}
            None => result = None,
        }
    }
    result
}

fn negate(answer: Option<bool>) -> Option<bool> {
    answer.map(|holds| !holds)
}
