//! Tells an account's owner of its lock.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use lettre::message::MultiPart;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::{Address, AsyncTransport, Message};

use super::courier::{Delivery, Job};
use super::letter::{self, Facts};
use super::owner::{Owner, Owners};
use super::settings::Mail;
use super::smtp::Transport;
use crate::attempt::normal_host;
use crate::config::values::{DAY, HOUR};
use crate::config::{LoginGate, Secrets};
use crate::gate::{Gatekeeper, LockEvent, Typed};
use crate::keyring::Purpose;
use crate::store::{Queue, Turn};

/// A mail that has waited this long goes out only if its lock is still in force.
const STALE: Duration = HOUR;

pub fn queue() -> Queue {
    Queue {
        name: "mail".into(),
        capacity: 50_000,
        keep: 3 * DAY,
    }
}

pub struct Mailer {
    settings: Mail,
    owners: Owners,
    transport: Transport,
}

impl Mailer {
    pub fn new(settings: &Mail, secrets: &Secrets) -> Result<Self> {
        Ok(Self {
            owners: Owners::new(&settings.recipients, secrets)?,
            transport: settings.smtp.transport(secrets.smtp_password.as_ref())?,
            settings: settings.clone(),
        })
    }

    pub async fn send(&self, keeper: &Gatekeeper, job: &Job, age: Duration) -> Delivery {
        self.tell_owners(keeper, job, age)
            .await
            .unwrap_or_else(Delivery::Failed)
    }

    async fn tell_owners(&self, keeper: &Gatekeeper, job: &Job, age: Duration) -> Result<Delivery> {
        let event: LockEvent = serde_json::from_str(&job.body)
            .ok()
            .context("the job is not a lock")?;
        if age > STALE {
            let locks = keeper.store().locks(&event.subject).await?;
            if !locks.in_force.contains(&(event.holder, event.lock)) {
                return Ok(Delivery::Suppressed);
            }
        }
        let mut deliveries = Vec::new();
        let (config, typed) = (keeper.config(), event.account.clone().unwrap_or_default());
        let Some(gate) = config.logins.iter().find(|gate| gate.name == typed.gate) else {
            return Ok(Delivery::Suppressed);
        };
        let site = normal_host(self.settings.public_url.authority().as_bytes());
        for typed in candidates(gate, &typed, &site) {
            let delivery = match self.owners.find(&typed).await.context("owner_lookup") {
                Ok(None) => continue,
                Ok(Some(Owner { address, name })) => {
                    self.tell(keeper, &event, as_registered(gate, typed, name), address)
                        .await
                }
                Err(error) => Err(error),
            };
            deliveries.push(delivery.unwrap_or_else(Delivery::Failed));
        }
        // Whatever needs another try decides; the store remembers who has had the mail.
        let urgency = |delivery: &Delivery| match delivery {
            Delivery::ServerDown(_) => 0,
            Delivery::Failed(_) => 1,
            Delivery::Deferred(_) => 2,
            Delivery::Sent => 3,
            _ => 4,
        };
        Ok(deliveries
            .into_iter()
            .min_by_key(urgency)
            .unwrap_or(Delivery::NoOwner))
    }

    async fn tell(
        &self,
        keeper: &Gatekeeper,
        event: &LockEvent,
        typed: Typed,
        owner: Address,
    ) -> Result<Delivery> {
        // By recipient too, so that the owner of a look-alike cannot use up this one's mail.
        let recipient = owner.to_string().to_lowercase();
        let parts = [event.subject.as_str(), &recipient].map(str::as_bytes);
        let turn = BASE64_URL_SAFE_NO_PAD
            .encode(keeper.keyring().data().hash::<12>(Purpose::Outbox, &parts));
        match keeper.store().claim_mail(&turn, &event.id).await? {
            Turn::Send => {}
            Turn::AlreadySent => return Ok(Delivery::Suppressed),
            // The manual lock can follow the day-long one by seconds, and must not go untold.
            Turn::TakenFor(wait) => {
                let free = keeper.clock().millis() + crate::clock::millis(wait);
                let outlasts = event.lock.ends.is_none_or(|ends| ends > free);
                return Ok(if outlasts {
                    Delivery::Deferred(wait)
                } else {
                    Delivery::Suppressed
                });
            }
        }
        let message_id = format!(
            "<{}.{turn}@{}>",
            event.id,
            self.settings.from.email.domain()
        );
        let message = self.compose(keeper, event, typed, owner, message_id)?;
        if let Err(error) = self.transport.send(message).await {
            // The server's own words would quote the recipient.
            let code = error.status().map(u16::from);
            let cause = match code {
                Some(code) => anyhow!("the mail server answered {code}"),
                None => anyhow!("SMTP: {error}"),
            };
            return Ok(match code {
                Some(501 | 550..=553) => Delivery::Rejected(cause),
                Some(450 | 452 | 500..) => Delivery::Failed(cause),
                _ => Delivery::ServerDown(cause),
            });
        }
        // The mail is out, so a fault here is no reason to send it again.
        let _ = keeper.store().note_mail_sent(&turn, &event.id).await;
        Ok(Delivery::Sent)
    }

    fn compose(
        &self,
        keeper: &Gatekeeper,
        event: &LockEvent,
        typed: Typed,
        owner: Address,
        id: String,
    ) -> Result<Message> {
        let Mail {
            from,
            public_url,
            templates,
            ..
        } = &self.settings;
        let (account, scope) = (letter::inert(&typed.name), letter::inert(&typed.scope));
        let link = keeper.unlock_link(&LockEvent {
            account: Some(typed),
            ..event.clone()
        });
        let letter = templates.write(&Facts {
            account,
            scope,
            site: public_url.host_str().unwrap_or_default().into(),
            level: event.lock.level.into(),
            until: event
                .lock
                .ends
                .map(|ends| httpdate::fmt_http_date(super::time(ends))),
            unlock_url: public_url
                .join(&link.context("the lock has no link")?)?
                .into(),
        })?;
        // Keeps out-of-office replies away.
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        Ok(Message::builder()
            .from(from.clone())
            .to(owner.into())
            .subject(letter.subject)
            .message_id(Some(id))
            .raw_header(HeaderValue::new(automatic, "auto-generated".into()))
            .multipart(MultiPart::alternative_plain_html(letter.text, letter.html))?)
    }
}

/// Whom a lock may keep out: the name as typed and folded, at the site's own host and then at the
/// request's. An attacker could otherwise choose a spelling or a host that silences the mail, or
/// that makes its link trust the browser for an account that nobody uses.
fn candidates(gate: &LoginGate, typed: &Typed, site: &str) -> Vec<Typed> {
    let folded = gate.reader.account(&typed.name, &typed.scope).ok();
    let folded = folded.map(|account| Typed {
        name: account.folded().into(),
        scope: account.folded_scope().into(),
        ..typed.clone()
    });
    let mut spellings: Vec<_> = [typed.clone()].into_iter().chain(folded).collect();
    spellings.dedup();
    let host_is_tenant = gate.reading.scope.as_ref().is_some_and(|scope| scope.host);
    if site == typed.host || host_is_tenant || !gate.route.serves(site) {
        return spellings;
    }
    let at_site = |typed: &Typed| Typed {
        host: site.into(),
        ..typed.clone()
    };
    [spellings.iter().map(at_site).collect(), spellings].concat()
}

/// The spelling that the owner signs in with, if the lookup gave one that this lock covers.
fn as_registered(gate: &LoginGate, typed: Typed, registered: Option<String>) -> Typed {
    let folded = |name: &str| {
        Some(
            gate.reader
                .account(name, &typed.scope)
                .ok()?
                .folded()
                .to_owned(),
        )
    };
    match registered.filter(|name| folded(name) == folded(&typed.name)) {
        Some(name) => Typed { name, ..typed },
        None => typed,
    }
}
