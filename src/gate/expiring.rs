//! A capped map whose entries expire.

use std::{
    hash::{BuildHasher, Hash, RandomState},
    sync::atomic::{AtomicUsize, Ordering},
};

use hashbrown::HashMap;
use parking_lot::Mutex;

/// Small enough shards that growing or sweeping one is not felt.
const SHARDS: usize = 64;

pub trait Expires: Copy {
    /// In ms since the Unix epoch.
    fn expires(&self) -> u64;
}

/// Keeps only a 64-bit keyed hash of each key.
pub struct ExpiringMap<V> {
    shards: [Mutex<HashMap<u64, V>>; SHARDS],
    shard_capacity: usize,
    hasher: RandomState,
    next_swept: AtomicUsize,
}

impl<V: Expires> ExpiringMap<V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            shards: std::array::from_fn(|_| Mutex::default()),
            shard_capacity: capacity.div_ceil(SHARDS),
            hasher: RandomState::new(),
            next_swept: AtomicUsize::new(0),
        }
    }

    pub fn get(&self, key: impl Hash, now: u64) -> Option<V> {
        let (shard, hash) = self.locate(key);
        shard
            .lock()
            .get(&hash)
            .copied()
            .filter(|value| value.expires() > now)
    }

    /// When full, keeps what it has: a flood of new entries must not push out the old.
    pub fn insert(&self, key: impl Hash, value: V) {
        let (shard, hash) = self.locate(key);
        let mut shard = shard.lock();
        if shard.len() < self.shard_capacity || shard.contains_key(&hash) {
            shard.insert(hash, value);
        }
    }

    pub fn remove(&self, key: impl Hash) {
        let (shard, hash) = self.locate(key);
        shard.lock().remove(&hash);
    }

    pub fn clear(&self) {
        self.shards
            .iter()
            .for_each(|shard| *shard.lock() = HashMap::new());
    }

    pub fn len(&self) -> usize {
        self.shards.iter().map(|shard| shard.lock().len()).sum()
    }

    /// Frees the expired entries of the next shard.
    pub fn sweep(&self, now: u64) {
        let mut shard =
            self.shards[self.next_swept.fetch_add(1, Ordering::Relaxed) % SHARDS].lock();
        shard.retain(|_, value| value.expires() > now);
        shard.shrink_to_fit();
    }

    fn locate(&self, key: impl Hash) -> (&Mutex<HashMap<u64, V>>, u64) {
        let hash = self.hasher.hash_one(key);
        (&self.shards[hash as usize % SHARDS], hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Expires for u64 {
        fn expires(&self) -> u64 {
            *self
        }
    }

    #[test]
    fn a_full_map_keeps_its_entries_until_they_expire() {
        let map = ExpiringMap::new(SHARDS * 2);
        map.insert("first", 10);
        (0..10_000).for_each(|key| map.insert(key, 5));
        assert_eq!(map.len(), SHARDS * 2);
        (0..SHARDS).for_each(|_| map.sweep(9));
        assert_eq!(
            (map.len(), map.get("first", 9), map.get("first", 10)),
            (1, Some(10), None)
        );
    }
}
