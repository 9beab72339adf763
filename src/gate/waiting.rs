//! Lets attempts wait their turn when a budget is full only of attempts in flight.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout, timeout_at},
};

use super::denial::Denial;
use crate::store::SubjectId;

pub const LONGEST_WAIT: Duration = Duration::from_secs(2);
const MOST_PER_KEY: usize = 256;
const MOST_IN_ALL: usize = 4096;
/// A larger request counts as several waiters, which bounds their memory too.
const BYTES_PER_WAITER: usize = 8 << 10;
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
/// Keeps the polling of all queues together under 10,000 store calls a second.
const PAUSE_PER_QUEUE: Duration = Duration::from_micros(100);

/// A denial, and the subject to wait for if it is only busy.
pub type Rebuff = (Denial, Option<SubjectId>);

#[derive(Default)]
pub struct WaitingRoom(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    by_subject: HashMap<SubjectId, (Arc<Queue>, usize)>,
    waiters: usize,
}

/// Only the first in line asks the store.
struct Queue {
    first_in_line: Arc<Semaphore>,
    settled: Notify,
}

struct Place<'a> {
    room: &'a WaitingRoom,
    subject: SubjectId,
    queue: Arc<Queue>,
    weight: usize,
    turn: Option<OwnedSemaphorePermit>,
}

impl WaitingRoom {
    /// Repeats `attempt` while it is busy, for at most `patience`.
    pub async fn patiently<T, F: Future<Output = Result<T, Rebuff>>>(
        &self,
        patience: Duration,
        request_size: usize,
        attempt: impl Fn() -> F,
    ) -> Result<T, Denial> {
        let started = Instant::now();
        let mut place: Option<Place> = None;
        loop {
            let (denial, subject) = match attempt().await {
                Ok(admitted) => return Ok(admitted),
                Err((denial, Some(subject))) if started.elapsed() < patience => (denial, subject),
                Err((denial, _)) => return Err(denial),
            };
            if let Some(place) = place.as_ref().filter(|place| place.subject == subject) {
                // Reports that go to other replicas are noticed only by asking again.
                let crowding = PAUSE_PER_QUEUE * self.0.lock().by_subject.len() as u32;
                let pause = (started.elapsed() / 32).max(SHORTEST_PAUSE).max(crowding);
                let pause = pause.min(patience.saturating_sub(started.elapsed()));
                let _ = timeout(pause, place.queue.settled.notified()).await;
                continue;
            }
            // Waiting for another subject must not hold up the first one's queue.
            drop(place.take());
            let place = place.insert(self.join(subject, request_size).ok_or(denial)?);
            let turn = timeout_at(
                started + patience,
                place.queue.first_in_line.clone().acquire_owned(),
            );
            place.turn = turn.await.map_err(|_| denial)?.ok();
        }
    }

    /// Tells the first in line that one of the subject's attempts has settled.
    pub fn wake(&self, subject: &SubjectId) {
        if let Some((queue, _)) = self.0.lock().by_subject.get(subject) {
            queue.settled.notify_one();
        }
    }

    fn join(&self, subject: SubjectId, request_size: usize) -> Option<Place<'_>> {
        let (mut queues, weight) = (self.0.lock(), 1 + request_size / BYTES_PER_WAITER);
        if queues.waiters + weight > MOST_IN_ALL {
            return None;
        }
        let (queue, length) = queues.by_subject.entry(subject).or_insert_with(|| {
            let queue = Queue {
                first_in_line: Arc::new(Semaphore::new(1)),
                settled: Notify::new(),
            };
            (Arc::new(queue), 0)
        });
        if *length >= MOST_PER_KEY {
            return None;
        }
        *length += 1;
        let queue = queue.clone();
        queues.waiters += weight;
        Some(Place {
            room: self,
            subject,
            queue,
            weight,
            turn: None,
        })
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut queues = self.room.0.lock();
        queues.waiters -= self.weight;
        match queues.by_subject.get_mut(&self.subject) {
            Some((_, length)) if *length > 1 => *length -= 1,
            _ => drop(queues.by_subject.remove(&self.subject)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiters_are_bounded_per_key_and_in_all_and_leave_nothing_behind() {
        let room = WaitingRoom::default();
        let subject = |n: usize| SubjectId::digest("login", &[n as u8; 10]);
        let on_one: Vec<_> = (0..1000)
            .filter_map(|_| room.join(subject(0), 900))
            .collect();
        assert_eq!(on_one.len(), MOST_PER_KEY);
        let on_many: Vec<_> = (0..10_000)
            .filter_map(|n| room.join(subject(n), 900))
            .collect();
        assert_eq!(on_one.len() + on_many.len(), MOST_IN_ALL);
        drop((on_one, on_many));
        let large: Vec<_> = (0..10_000)
            .filter_map(|n| room.join(subject(n), 64 << 10))
            .collect();
        assert_eq!(large.len(), MOST_IN_ALL / 9);
        drop(large);
        assert!(room.0.lock().by_subject.is_empty());
    }
}
