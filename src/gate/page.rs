//! The pages that browsers get. None holds text that a client chose.

use std::borrow::Cow;

use super::{decision::Response, denial::no_store};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'";

pub enum Page<'a> {
    TryAgain {
        seconds: u64,
    },
    LockedForGood,
    Forbidden,
    Unreadable,
    Outage,
    /// The token has been opened, so it is base64 of our own making.
    ConfirmUnlock {
        token: &'a str,
    },
    Unlocked,
    StillLocked,
    LinkEnded,
}

impl Page<'_> {
    pub fn response(&self, status: u16) -> Response {
        let (title, text) = self.words();
        let form = match self {
            Self::ConfirmUnlock { token } => format!(
                r#"<form method="post" action="unlock"><input type="hidden" name="token" value="{token}"><button>Unlock my account</button></form>"#
            ),
            _ => String::new(),
        };
        Response {
            status,
            delay: None,
            headers: vec![
                ("content-type", "text/html; charset=utf-8".into()),
                ("content-security-policy", POLICY.into()),
                ("referrer-policy", "no-referrer".into()),
                no_store(),
            ],
            body: format!(
                include_str!("page.html"),
                title = title,
                text = text,
                form = form
            )
            .into(),
        }
    }

    fn words(&self) -> (&'static str, Cow<'static, str>) {
        let (title, text) = match self {
            Self::TryAgain { seconds } => {
                let text = format!(
                    "Signing in is paused. Please try again in {}.",
                    in_words(*seconds)
                );
                return ("Too many sign-in attempts", text.into());
            }
            Self::LockedForGood => (
                "Signing in is locked",
                "If you were sent a mail about this, follow its link. Otherwise, please contact support.",
            ),
            Self::Forbidden => (
                "Signing in is blocked",
                "Signing in is not allowed from your network.",
            ),
            Self::Unreadable => (
                "That request could not be read",
                "Please go back, fill in the form and try again.",
            ),
            Self::Outage => (
                "Signing in is unavailable",
                "The fault is on our side, and nothing that you typed was checked. Please try again in a moment.",
            ),
            Self::ConfirmUnlock { .. } => (
                "Unlock your account",
                "Your account was locked after many failed sign-in attempts. Unlock it from the browser that you will sign in with.",
            ),
            Self::Unlocked => ("Your account is unlocked", "You can sign in now."),
            Self::StillLocked => (
                "Your account is still locked",
                "This link cannot lift the lock that remains. Please contact support.",
            ),
            Self::LinkEnded => (
                "This link no longer works",
                "It has been used, or the lock has ended. If you still cannot sign in, please contact support.",
            ),
        };
        (title, text.into())
    }
}

/// Rounds up, so that the time given is never too early.
fn in_words(seconds: u64) -> String {
    let (count, unit) = match seconds {
        0..60 => (seconds, "second"),
        60..7200 => (seconds.div_ceil(60), "minute"),
        _ => (seconds.div_ceil(3600), "hour"),
    };
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}
