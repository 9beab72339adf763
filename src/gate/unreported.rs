//! Notices logins that never get a report. A report can go to any replica, so only the store knows.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::{Gatekeeper, rulebook::Login};
use crate::store::Reservation;

/// Every login of a quiet gate, and about 30 a second of a flood.
const MOST_WATCHED: usize = 1024;
/// Just past the 30 s at which the shipped Envoy configs end a login's stream.
const OVERDUE_AFTER: Duration = Duration::from_secs(35);

#[derive(Default)]
pub struct Sample(Mutex<VecDeque<(Duration, Arc<Login>, Reservation)>>);

impl Sample {
    pub fn watch(&self, login: &Arc<Login>, slots: &Reservation, now: Duration) {
        let mut watched = self.0.lock();
        if watched.len() < MOST_WATCHED {
            watched.push_back((now + OVERDUE_AFTER, login.clone(), slots.clone()));
        }
    }
}

impl Gatekeeper {
    pub async fn count_unreported(&self) {
        let now = self.clock.now();
        let due: Vec<_> = {
            let mut watched = self.sample.0.lock();
            std::iter::from_fn(|| watched.pop_front_if(|(due, ..)| *due <= now)).collect()
        };
        let unheard = due
            .iter()
            .filter(|(_, _, slots)| !self.recent_reports.contains(slots.id));
        let ask = |(_, login, slots): &(_, Arc<Login>, _)| {
            self.count_if_pending(login.clone(), Reservation::clone(slots))
        };
        join_all(unheard.map(ask).collect::<Vec<_>>()).await;
    }

    async fn count_if_pending(&self, login: Arc<Login>, slots: Reservation) {
        if self.store.is_pending(&slots).await == Ok(true) {
            login.common.tally.unreported.inc();
            if self.warnings.is_due(&login.common.name, "unreported") {
                tracing::warn!(
                    gate = login.common.name,
                    "a login got no report, so it holds its slots for the whole window. Check that \
                     Envoy's gRPC access log reaches Portcullis"
                );
            }
        }
    }
}
