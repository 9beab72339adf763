//! A steady mix of honest logins and guesses, and its judgement by what the application received.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, MutexGuard};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::sync::CancellationToken;

use crate::support::{Call, PASSWORD, Stack, address, eventually, parallel};
use crate::topologies::logins_work;

const TICK: Duration = Duration::from_millis(10);
const MOST_REQUESTS: usize = 12_000;
const LOCKED_ACCOUNTS: usize = 10;
/// One short of the limit, so that only Redis, and no replica's cache, remembers them.
const GUESSES_PER_VICTIM: usize = 4;

/// Drills take turns, so that they do not time each other.
pub async fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::const_new(());
    TURN.lock().await
}

/// Of every four requests: an honest login, a guess at a locked account, and two at a new victim.
fn attempt(n: usize) -> (String, &'static str) {
    match n % 4 {
        0 => (format!("honest-{n}"), PASSWORD),
        1 => (format!("locked-{}", n / 4 % LOCKED_ACCOUNTS), "wrong"),
        _ => (format!("victim-{}", n / (2 * GUESSES_PER_VICTIM)), "wrong"),
    }
}

struct Sample {
    n: usize,
    sent: Instant,
    answered: Instant,
    status: Option<u16>,
}

pub struct Traffic {
    /// Envoy's port, which a drill may change as a load balancer would.
    pub port: Arc<AtomicU16>,
    stop: CancellationToken,
    samples: JoinHandle<Vec<Sample>>,
}

impl Traffic {
    /// Returns once the mix has run for two seconds.
    pub async fn start(stack: &Stack) -> Self {
        logins_work(stack).await;
        let locked = (0..LOCKED_ACCOUNTS).map(|n| format!("locked-{n}"));
        exhaust(stack, locked.collect(), 100_000).await;

        let port = Arc::new(AtomicU16::new(stack.envoy.port));
        let stop = CancellationToken::new();
        let samples = tokio::spawn(send(port.clone(), stop.clone()));
        sleep(Duration::from_secs(2)).await;
        Self {
            port,
            stop,
            samples,
        }
    }

    /// Lets the mix run on once logins work, then spends what every account has left.
    pub async fn finish(self, stack: &Stack) -> Record {
        logins_work(stack).await;
        sleep(Duration::from_secs(2)).await;
        self.stop.cancel();
        let samples = self.samples.await.unwrap();
        let guesses = samples.iter().map(|sample| attempt(sample.n));
        let guessed = guesses.filter(|(_, password)| *password != PASSWORD);
        exhaust(stack, guessed.map(|(name, _)| name).collect(), 1_000_000).await;

        let mut record = Record {
            samples,
            reached: HashSet::new(),
            guesses: HashMap::new(),
        };
        for request in stack.app.received() {
            record.reached.extend(
                request
                    .header("x-drill")
                    .map(|n| n.parse::<usize>().unwrap()),
            );
            if !request.has_right_password() {
                *record
                    .guesses
                    .entry(request.field("email").unwrap())
                    .or_default() += 1;
            }
        }
        record
    }
}

async fn send(port: Arc<AtomicU16>, stop: CancellationToken) -> Vec<Sample> {
    let mut requests = JoinSet::new();
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    for n in (0..MOST_REQUESTS).take_while(|_| !stop.is_cancelled()) {
        ticks.tick().await;
        let (name, password) = attempt(n);
        let call = Call::new(port.load(Ordering::Relaxed), "POST", "/login")
            .credentials(&name, password)
            .header("x-drill", n.to_string())
            .from(address(n));
        requests.spawn(async move {
            let sent = Instant::now();
            let status = call.try_send().await.ok().map(|reply| reply.status);
            Sample {
                n,
                sent,
                answered: Instant::now(),
                status,
            }
        });
    }
    let mut samples = requests.join_all().await;
    samples.sort_by_key(|sample| sample.n);
    samples
}

/// Guesses at each account until it gets a 429.
async fn exhaust(stack: &Stack, accounts: HashSet<String>, mut next_address: usize) {
    for accounts in Vec::from_iter(accounts).chunks(50) {
        let mut open = accounts.to_vec();
        eventually("every account is at its limit", async || {
            let guesses = open.iter().map(|name| {
                next_address += 1;
                stack.login(name, "wrong").from(address(next_address))
            });
            let mut replies = parallel(guesses).await.into_iter();
            open.retain(|_| replies.next().unwrap().status != 429);
            open.is_empty()
        })
        .await;
    }
}

pub struct Record {
    samples: Vec<Sample>,
    /// The requests of the mix that the application received.
    reached: HashSet<usize>,
    /// How many wrong passwords the application saw for each account.
    guesses: HashMap<String, usize>,
}

impl Record {
    /// Guesses that the application saw beyond the limit: each is a reservation that Redis lost.
    pub fn excess(&self) -> usize {
        self.guesses
            .values()
            .map(|count| count.saturating_sub(5))
            .sum()
    }

    /// Requests that reached the application although they began and ended in this period.
    pub fn admitted_within(&self, from: Instant, until: Instant) -> usize {
        let within = |sample: &&Sample| sample.sent >= from && sample.answered <= until;
        let within: Vec<_> = self.samples.iter().filter(within).collect();
        assert!(!within.is_empty(), "no request met the fault");
        within
            .iter()
            .filter(|sample| self.reached.contains(&sample.n))
            .count()
    }

    /// Guesses of the mix that reached the application and were under way in this period.
    pub fn guesses_during(&self, from: Instant, until: Instant) -> usize {
        let during = |sample: &&Sample| sample.answered >= from && sample.sent <= until;
        let guess =
            |sample: &&Sample| attempt(sample.n).1 != PASSWORD && self.reached.contains(&sample.n);
        self.samples.iter().filter(during).filter(guess).count()
    }

    fn honest(&self) -> impl Iterator<Item = &Sample> {
        self.samples
            .iter()
            .filter(|sample| attempt(sample.n).1 == PASSWORD)
    }

    pub fn honest_failures(&self) -> usize {
        self.honest()
            .filter(|sample| sample.status != Some(200))
            .count()
    }

    /// From `moment` to the first of 20 honest logins in a row that succeeded.
    pub fn recovery_after(&self, moment: Instant) -> Duration {
        let later: Vec<_> = self
            .honest()
            .filter(|sample| sample.sent >= moment)
            .collect();
        let mut runs = later.windows(20);
        let run = runs.find(|run| run.iter().all(|sample| sample.status == Some(200)));
        run.expect("logins never came back")[0].sent - moment
    }

    /// Prints the drill's row, and checks what holds in every drill: the locks from before stand.
    pub fn report(&self, drill: &str, recovery: Duration) {
        println!(
            "DRILL {drill}: {} requests, {} of {} honest logins failed, back after {recovery:.1?}, \
             {} guesses over the limit",
            self.samples.len(),
            self.honest_failures(),
            self.honest().count(),
            self.excess(),
        );
        for n in 0..LOCKED_ACCOUNTS {
            assert!(self.guesses[&format!("locked-{n}")] <= 5, "a lock was lost");
        }
    }
}
