//! Denials, and the one place where they become replies.

use std::time::Duration;

use super::{
    decision::{Header, Response},
    page::Page,
    reason::Reason,
};
use crate::{
    attempt::Request,
    config::Denial as Style,
    store::{Cause, Fault, Refusal, SubjectId},
};

const BODY: &str = r#"{"error":"authentication_failed","message":"Invalid credentials"}"#;
const MANUAL_LOCK_SECONDS: u64 = 86_400;

#[derive(Clone, Copy, Debug)]
pub struct Denial {
    pub reason: Reason,
    pub refusal: Option<Refusal>,
}

impl From<Reason> for Denial {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            refusal: None,
        }
    }
}

impl From<Fault> for Denial {
    fn from(_: Fault) -> Self {
        Reason::StoreFault.into()
    }
}

impl Denial {
    pub fn of(subject: &SubjectId, refusal: Refusal) -> Self {
        let reason = match refusal.cause {
            Cause::Busy => Reason::Busy,
            Cause::Full if subject.is_address() => Reason::AddressLimit,
            Cause::Full => Reason::AccountLimit,
            Cause::Locked => Reason::Locked,
            Cause::Operator => Reason::OperatorLock,
            Cause::Repeated => Reason::RepeatedKey,
        };
        Self {
            reason,
            refusal: Some(refusal),
        }
    }

    /// Of the denials that apply, the one that lasts longest.
    pub fn longest(denials: [Option<Self>; 2]) -> Option<Self> {
        let length = |denial: &Self| denial.refusal.and_then(|refusal| refusal.wait);
        denials
            .into_iter()
            .flatten()
            .max_by_key(|denial| length(denial).unwrap_or(Duration::MAX))
    }

    pub fn status(&self) -> u16 {
        match self.reason {
            Reason::Unreadable => 400,
            Reason::BadKey => 401,
            Reason::DenyList => 403,
            Reason::StoreFault => 503,
            _ => 429,
        }
    }

    /// In seconds, rounded up, once `held` has passed. `by_level` replaces the true time.
    pub fn retry_after(&self, by_level: &[u32], held: Duration) -> Option<u64> {
        let Some(refusal) = self.refusal.filter(|refusal| refusal.cause != Cause::Busy) else {
            return matches!(self.reason, Reason::Busy | Reason::StoreFault).then_some(1);
        };
        let fixed = match refusal.cause {
            Cause::Operator => by_level.last(),
            _ => by_level
                .get(usize::from(refusal.level.max(1)) - 1)
                .or(by_level.last()),
        };
        Some(match (fixed, refusal.wait) {
            (Some(seconds), _) => (*seconds).into(),
            (None, Some(wait)) => whole_seconds(wait.saturating_sub(held)).max(1),
            (None, None) => MANUAL_LOCK_SECONDS,
        })
    }

    pub fn response(&self, style: &Style, retry_after: Option<u64>) -> Response {
        let mut response = match style {
            Style::Json => json_failure(self.status()),
            // The operator's page speaks of a lock, so it would mislead about anything else.
            Style::Redirect(location) if self.status() == 429 => Response {
                status: 303,
                headers: vec![("location", location.clone().into()), no_store()],
                body: "".into(),
                delay: None,
            },
            Style::Page | Style::Redirect(_) => self.page(retry_after).response(self.status()),
        };
        let retry_after = retry_after.map(|seconds| itoa::Buffer::new().format(seconds).to_owned());
        response
            .headers
            .extend(retry_after.map(|seconds| ("retry-after", seconds.into())));
        response
    }

    fn page(&self, retry_after: Option<u64>) -> Page<'static> {
        match (self.reason, retry_after) {
            (Reason::StoreFault, _) => Page::Outage,
            (Reason::Unreadable, _) => Page::Unreadable,
            (_, None) => Page::Forbidden,
            _ if self.refusal.is_some_and(|refusal| refusal.wait.is_none()) => Page::LockedForGood,
            (_, Some(seconds)) => Page::TryAgain { seconds },
        }
    }
}

pub fn whole_seconds(duration: Duration) -> u64 {
    duration.as_secs() + u64::from(duration.subsec_nanos() > 0)
}

/// The body that every denial and every uniform failure has.
pub fn json_failure(status: u16) -> Response {
    let mut headers = Vec::with_capacity(3);
    headers.extend([("content-type", "application/json".into()), no_store()]);
    Response {
        status,
        headers,
        body: BODY.into(),
        delay: None,
    }
}

pub fn no_store() -> Header {
    ("cache-control", "no-store".into())
}

/// The origin of a page that may read our replies: one that is listed, or one whose request needed
/// a preflight, which the application itself must have answered for it.
pub fn reading_origin<'a>(request: &Request<'a>, listed: &[String]) -> Option<&'a str> {
    let origin = str::from_utf8(request.headers.first("origin")?).ok()?;
    let is_json =
        |value: &[u8]| value.len() >= 16 && value[..16].eq_ignore_ascii_case(b"application/json");
    // Browsers add cached Basic credentials without a preflight.
    let is_bearer = |value: &[u8]| value.len() > 6 && value[..6].eq_ignore_ascii_case(b"bearer");
    let preflighted = request.headers.first("content-type").is_some_and(is_json)
        || request
            .headers
            .first("authorization")
            .is_some_and(is_bearer);
    let is_text = origin.bytes().all(|byte| byte.is_ascii_graphic()) && origin.len() <= 300;
    (is_text && (preflighted || listed.iter().any(|allowed| allowed == origin))).then_some(origin)
}

pub fn allow_origin(origin: &str) -> [Header; 3] {
    [
        ("access-control-allow-origin", origin.to_owned().into()),
        ("access-control-allow-credentials", "true".into()),
        expose_headers(),
    ]
}

pub fn expose_headers() -> Header {
    let names = "retry-after, x-captcha-required, ratelimit, ratelimit-policy";
    ("access-control-expose-headers", names.into())
}
