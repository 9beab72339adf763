//! The refusals that this replica knows, so that a blocked attempt costs no store call.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use super::{
    denial::Denial,
    expiring::{Expires, ExpiringMap},
};
use crate::{
    clock::millis,
    store::{Cause, Refusal, SubjectId},
};

/// Fills 64 hash tables to just under their next doubling: about 52 MB.
const CAPACITY: usize = 1_800_000;
/// The store is asked again after this, in case word of an unlock was lost.
pub const LONGEST_TRUSTED: Duration = Duration::from_secs(15 * 60);

/// Which of a subject's two sets of refusals applies: `true` for an account's trusted devices, and
/// for an address when the attempt is exempt from its limit.
pub type Privileged = bool;

pub struct Blocks {
    known: ExpiringMap<Block>,
    /// Rises whenever blocks are dropped.
    version: AtomicU64,
}

#[derive(Clone, Copy)]
struct Block {
    /// `u64::MAX` for a manual lock.
    ends: u64,
    trusted_until_second: u32,
    cause: Cause,
    level: u8,
}

/// The state of the cache before the store was asked.
#[derive(Clone, Copy)]
pub struct Asked {
    version: u64,
    at: u64,
}

impl Expires for Block {
    fn expires(&self) -> u64 {
        self.ends.min(u64::from(self.trusted_until_second) * 1000)
    }
}

impl Default for Blocks {
    fn default() -> Self {
        Self {
            known: ExpiringMap::new(CAPACITY),
            version: AtomicU64::new(0),
        }
    }
}

impl Blocks {
    pub fn get(&self, subject: &SubjectId, privileged: Privileged, now: u64) -> Option<Denial> {
        let Block {
            ends, cause, level, ..
        } = self.known.get((subject, privileged), now)?;
        let wait = (ends < u64::MAX).then(|| Duration::from_millis(ends - now));
        Some(Denial::of(
            subject,
            Refusal {
                cause,
                wait,
                level,
                firm: true,
            },
        ))
    }

    pub fn asking(&self, now: u64) -> Asked {
        Asked {
            version: self.version.load(Ordering::SeqCst),
            at: now,
        }
    }

    /// Keeps a firm refusal, unless an unlock may have overtaken the store's answer.
    pub fn learn(
        &self,
        subject: &SubjectId,
        privileged: Privileged,
        refusal: Refusal,
        asked: Asked,
    ) {
        if !refusal.firm {
            return;
        }
        let block = Block {
            ends: refusal
                .wait
                .map_or(u64::MAX, |wait| asked.at + millis(wait)),
            trusted_until_second: (asked.at / 1000 + LONGEST_TRUSTED.as_secs()) as u32,
            cause: refusal.cause,
            level: refusal.level,
        };
        self.known.insert((subject, privileged), block);
        if self.version.load(Ordering::SeqCst) != asked.version {
            self.known.remove((subject, privileged));
        }
    }

    pub fn forget(&self, subject: &SubjectId) {
        self.version.fetch_add(1, Ordering::SeqCst);
        self.known.remove((subject, false));
        self.known.remove((subject, true));
    }

    pub fn clear(&self) {
        self.version.fetch_add(1, Ordering::SeqCst);
        self.known.clear();
    }

    /// Returns how many blocks are left.
    pub fn sweep(&self, now: u64) -> usize {
        self.known.sweep(now);
        self.known.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_that_an_unlock_overtook_is_not_kept() {
        let (blocks, account) = (Blocks::default(), SubjectId::digest("login", &[1; 10]));
        let lock = Refusal {
            cause: Cause::Locked,
            wait: None,
            level: 4,
            firm: true,
        };
        let asked = blocks.asking(0);
        blocks.forget(&account);
        blocks.learn(&account, false, lock, asked);
        assert!(blocks.get(&account, false, 0).is_none());

        blocks.learn(&account, false, lock, blocks.asking(0));
        assert!(blocks.get(&account, false, 0).is_some());
        assert!(
            blocks
                .get(&account, false, millis(LONGEST_TRUSTED))
                .is_none()
        );
    }
}
