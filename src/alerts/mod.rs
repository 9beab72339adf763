//! Mail to owners and signed webhooks. Nothing here runs on a Check's path.
//!
//! The gate's events are sorted into one queue for mail and one for each webhook, so that none can
//! crowd out another. A [`courier::Courier`] files each queue in the store and delivers from it.

mod courier;
mod letter;
mod mail;
mod outage;
mod owner;
mod settings;
mod signed;
mod smtp;
mod webhook;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use self::courier::{Courier, Destination, Job, Slot};
use self::mail::Mailer;
use self::settings::Topic;
pub use self::settings::{AlertsTable, Settings, WebhookTable};
use self::signed::SignedClient;
pub use self::signed::signing_keys;
use crate::config::{Config, Secrets};
use crate::gate::{Event, Gatekeeper};

const RELOAD_CHECK: Duration = Duration::from_millis(200);

pub struct Alerts {
    stopping: CancellationToken,
    sorting: JoinHandle<()>,
}

impl Alerts {
    pub fn start(
        keeper: Arc<Gatekeeper>,
        events: mpsc::Receiver<Event>,
        secrets: Secrets,
    ) -> Result<Self> {
        let config = keeper.config();
        let mut sorter = Sorter {
            keeper,
            secrets,
            config,
            mail: None,
            webhooks: Vec::new(),
            workers: JoinSet::new(),
        };
        sorter.hire()?;
        let stopping = CancellationToken::new();
        let sorting = tokio::spawn(sorter.run(events, stopping.clone()));
        Ok(Self { stopping, sorting })
    }

    /// Resolves once every event so far is in the store, and the deliveries under way have ended.
    pub async fn stop(self) {
        self.stopping.cancel();
        let _ = self.sorting.await;
    }
}

struct Sorter {
    keeper: Arc<Gatekeeper>,
    secrets: Secrets,
    config: Arc<Config>,
    mail: Option<Slot>,
    webhooks: Vec<(Vec<Topic>, Slot)>,
    workers: JoinSet<()>,
}

impl Sorter {
    async fn run(mut self, mut events: mpsc::Receiver<Event>, stopping: CancellationToken) {
        let mut reload_check = tokio::time::interval(RELOAD_CHECK);
        loop {
            tokio::select! {
                event = events.recv() => match event {
                    Some(event) => self.sort(&event),
                    None => break,
                },
                _ = reload_check.tick() => self.follow_reload(),
                () = stopping.cancelled(), if !events.is_closed() => events.close(),
            }
        }
        drop((self.mail, self.webhooks));
        while self.workers.join_next().await.is_some() {}
    }

    fn sort(&self, event: &Event) {
        let now = self.keeper.clock().millis();
        if let (Some(slot), Event::Lock(lock)) = (&self.mail, event)
            && lock.alert
            && let Ok(body) = serde_json::to_string(lock)
        {
            slot.post(Job {
                id: lock.id.clone(),
                created: now,
                body,
            });
        }
        let topic = webhook::topic(event);
        for (_, slot) in self
            .webhooks
            .iter()
            .filter(|(topics, _)| topics.contains(&topic))
        {
            slot.post(webhook::job(event, now));
        }
    }

    fn follow_reload(&mut self) {
        while self.workers.try_join_next().is_some() {}
        let before = std::mem::replace(&mut self.config, self.keeper.config());
        if !Arc::ptr_eq(&before, &self.config)
            && before.alerts != self.config.alerts
            && let Err(error) = self.hire()
        {
            tracing::error!("keeping the old alert settings: {error:#}");
        }
    }

    /// Starts couriers for the present settings. The old ones end when their slots are dropped.
    fn hire(&mut self) -> Result<()> {
        let (settings, secrets) = (&self.config.alerts, &self.secrets);
        let mailer = settings
            .mail
            .as_ref()
            .map(|mail| Mailer::new(mail, secrets))
            .transpose()?;
        let clients = settings.webhooks.iter().map(|webhook| {
            SignedClient::new(&webhook.endpoint, secrets.webhook_secret.as_ref(), secrets)
        });
        let clients = clients.collect::<Result<Vec<_>>>()?;

        self.keeper.metrics().outbox_depth.clear();
        self.mail = mailer.map(|mailer| {
            let destination = Destination::Mail(Box::new(mailer));
            Courier::new(&self.keeper, "mail".into(), mail::queue(), destination)
                .start(&mut self.workers)
        });
        self.webhooks.clear();
        for (index, (webhook, client)) in settings.webhooks.iter().zip(clients).enumerate() {
            let (label, queue) = (
                format!("webhook[{index}]"),
                webhook::queue(&webhook.endpoint),
            );
            let courier = Courier::new(&self.keeper, label, queue, Destination::Webhook(client));
            if webhook.events.contains(&Topic::StoreOutage) {
                self.workers.spawn(outage::watch(courier.clone()));
            }
            self.webhooks
                .push((webhook.events.clone(), courier.start(&mut self.workers)));
        }
        Ok(())
    }
}

fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

fn time(epoch_millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(epoch_millis)
}
