//! How long a gate's failed logins take, whatever the application took.

use std::time::Duration;

use parking_lot::Mutex;

use crate::config::LoginGate;

/// The hold moves in coarse steps, so that it says little about any one login.
const STEP: Duration = Duration::from_millis(250);
const FALLS_A_STEP_EVERY: Duration = Duration::from_secs(10 * 60);
/// Drowns what is left of the difference: timer rounding, and caches that have gone cold.
const JITTER_MICROS: u64 = 5000;

#[derive(Default)]
pub struct Hold(Mutex<Raised>);

#[derive(Default)]
struct Raised {
    to: Duration,
    at: Duration,
}

impl Raised {
    fn level(&self, now: Duration) -> Duration {
        let steps = now.saturating_sub(self.at).as_secs() / FALLS_A_STEP_EVERY.as_secs();
        self.to
            .saturating_sub(STEP.saturating_mul(steps.try_into().unwrap_or(u32::MAX)))
    }
}

impl Hold {
    /// Notes how long the application took to check a password.
    pub fn observe(&self, gate: &LoginGate, took: Duration, now: Duration) {
        // It rises before the application outgrows it, not after.
        let needed = took + took / 8;
        if needed > gate.pad {
            let steps = needed.as_millis().div_ceil(STEP.as_millis()) as u32;
            let needed = STEP.saturating_mul(steps).min(gate.pad_max);
            let mut raised = self.0.lock();
            if needed >= raised.level(now) {
                *raised = Raised {
                    to: needed,
                    at: now,
                };
            }
        }
    }

    /// From the Check to the reply. None if the gate holds nothing.
    pub fn length(&self, gate: &LoginGate, now: Duration) -> Option<Duration> {
        (!gate.pad.is_zero() && !gate.shadow).then(|| {
            let jitter = Duration::from_micros(rand::random_range(0..JITTER_MICROS));
            self.0.lock().level(now).min(gate.pad_max).max(gate.pad) + jitter
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn rises_at_once_up_to_the_cap_and_falls_slowly() {
        let (config, hold) = (Config::parse("").unwrap(), Hold::default());
        let (gate, minutes) = (&config.logins[0], |n: u64| Duration::from_secs(n * 60));
        let length = |at| hold.length(gate, minutes(at)).unwrap().as_millis() / 10 * 10;
        hold.observe(gate, Duration::from_millis(150), minutes(0));
        assert_eq!(length(0), 500);
        hold.observe(gate, Duration::from_millis(900), minutes(0));
        hold.observe(gate, Duration::from_millis(5), minutes(1));
        assert_eq!(
            [length(1), length(9), length(10), length(600)],
            [1250, 1250, 1000, 500]
        );
        hold.observe(gate, Duration::from_secs(60), minutes(600));
        assert_eq!(length(600), 3000);
    }
}
