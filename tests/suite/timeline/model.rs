//! The default login gate's promises, as a ledger that knows nothing of how they are kept.

pub const ADDRESS_LIMIT: usize = 8;
const WINDOW: u64 = 900_000;
const DAY: u64 = 86_400_000;
const REPORT_DEADLINE: u64 = 120_000;
pub const FOREVER: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot {
    Pending,
    Failed,
    Undecided,
    Free,
}

#[derive(Debug)]
pub struct Attempt {
    pub account: usize,
    pub spelling: usize,
    pub address: u32,
    pub at: u64,
    pub of_account: Slot,
    pub of_address: Slot,
}

#[derive(Default)]
pub struct Model {
    pub now: u64,
    pub attempts: Vec<Attempt>,
    /// For each account, when its last lock ends.
    locked_until: [u64; 2],
    pub highest_level: usize,
}

impl Model {
    fn slots(&self, account: usize, wanted: impl Fn(&Attempt) -> bool) -> Vec<u64> {
        let held = self
            .attempts
            .iter()
            .filter(|attempt| attempt.account == account && wanted(attempt));
        held.map(|attempt| attempt.at).collect()
    }

    fn failures(&self, account: usize) -> Vec<u64> {
        self.slots(account, |attempt| attempt.of_account == Slot::Failed)
    }

    /// For how long `limit` of these times stay inside the window.
    fn full_for(&self, mut times: Vec<u64>, limit: usize) -> u64 {
        times.retain(|at| at + WINDOW > self.now);
        times
            .len()
            .checked_sub(limit)
            .map_or(0, |surplus| times[surplus] + WINDOW - self.now)
    }

    pub fn forget(&mut self, account: usize) {
        let failures = self.failures(account);
        let last = failures
            .last()
            .map_or(0, |last| self.locked_until[account].max(*last));
        if failures.len() < 2 || last.saturating_add(DAY) <= self.now {
            let window_start = self.now - WINDOW;
            self.clear(account, |attempt| attempt.at <= window_start);
        }
    }

    fn clear(&mut self, account: usize, wanted: impl Fn(&Attempt) -> bool) -> bool {
        let mut cleared = false;
        for attempt in &mut self.attempts {
            if attempt.account == account && attempt.of_account != Slot::Free && wanted(attempt) {
                (attempt.of_account, cleared) = (Slot::Free, true);
            }
        }
        cleared
    }

    /// In ms: 0 if the account has room.
    pub fn account_wait(&self, account: usize) -> u64 {
        if self.locked_until[account] == FOREVER {
            return FOREVER;
        }
        let remembered = self.failures(account).len();
        let until_next_lock = (remembered / 5 + 1).max(2) * 5 - remembered;
        let taken = self.slots(account, |attempt| attempt.of_account != Slot::Free);
        let pending = self.slots(account, |attempt| attempt.of_account == Slot::Pending);
        let full = self
            .full_for(taken, 5)
            .max(self.full_for(pending, until_next_lock));
        full.max(self.locked_until[account].saturating_sub(self.now))
    }

    pub fn address_wait(&self, address: u32) -> u64 {
        let taken = self
            .attempts
            .iter()
            .filter(|held| held.address == address && held.of_address != Slot::Free);
        self.full_for(taken.map(|attempt| attempt.at).collect(), ADDRESS_LIMIT)
    }

    pub fn report(&mut self, index: usize, status: u16) {
        let Attempt {
            account,
            spelling,
            at,
            of_account,
            of_address,
            ..
        } = self.attempts[index];
        if at + REPORT_DEADLINE <= self.now || of_address != Slot::Pending {
            return;
        }
        let (to_account, to_address) = match status {
            200 | 419 => (Slot::Free, Slot::Free),
            202 => (Slot::Undecided, Slot::Free),
            401 => (Slot::Failed, Slot::Failed),
            _ => (Slot::Undecided, Slot::Undecided),
        };
        self.attempts[index].of_address = to_address;
        if of_account != Slot::Pending {
            return;
        }
        if matches!(status, 200 | 401) {
            self.forget(account);
        }
        self.attempts[index].of_account = to_account;
        if status == 401 {
            self.climb(account);
        } else if status == 200 {
            let unreportable = self.now - REPORT_DEADLINE;
            self.clear(account, |earlier| {
                let settled = earlier.of_account != Slot::Pending || earlier.at < unreportable;
                settled && earlier.spelling == spelling && earlier.at <= at
            });
        }
    }

    fn climb(&mut self, account: usize) {
        let failures = self.failures(account);
        let (level, length) = match failures.len() {
            10 => (2, 4 * WINDOW),
            15 => (3, DAY),
            20 => (4, FOREVER),
            _ if self.full_for(failures, 5) > 0 => (1, WINDOW),
            _ => return,
        };
        self.locked_until[account] = self.now.saturating_add(length);
        self.highest_level = self.highest_level.max(level);
    }

    pub fn unlock(&mut self, account: usize) {
        self.clear(account, |_| true);
        self.locked_until[account] = 0;
    }
}
