//! Keys with expiry, and a count of all that they hold. Nothing is ever evicted.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::sorted_set::SortedSet;

pub type Hash = BTreeMap<Vec<u8>, Vec<u8>>;

pub enum Stored {
    SortedSet(SortedSet),
    Hash(Hash),
}

#[derive(Default)]
pub struct Keyspace {
    pub now: i64,
    /// Members and fields, in all.
    pub entries: usize,
    keys: HashMap<Arc<[u8]>, (Stored, Option<i64>)>,
    by_expiry: BTreeSet<(i64, Arc<[u8]>)>,
}

impl Stored {
    fn len(&self) -> usize {
        match self {
            Self::SortedSet(set) => set.len(),
            Self::Hash(hash) => hash.len(),
        }
    }
}

impl Keyspace {
    /// Moves the time on, and drops the keys that expired before it.
    pub fn advance(&mut self, now: i64) {
        self.now = now;
        while let Some((_, key)) = self.by_expiry.first().filter(|(at, _)| *at < now).cloned() {
            self.remove(&key);
        }
    }

    pub fn get(&self, key: &[u8]) -> Option<&Stored> {
        self.keys.get(key).map(|(stored, _)| stored)
    }

    /// Changes a key, which starts as `empty` if it is missing and goes if it ends up empty.
    pub fn change<T>(
        &mut self,
        key: &[u8],
        empty: Stored,
        change: impl FnOnce(&mut Stored) -> T,
    ) -> T {
        let (stored, _) = self.keys.entry(key.into()).or_insert((empty, None));
        let before = stored.len();
        let result = change(stored);
        let after = stored.len();
        self.entries = self.entries + after - before;
        if after == 0 {
            self.remove(key);
        }
        result
    }

    pub fn remove(&mut self, key: &[u8]) -> bool {
        self.expire(key, None);
        self.keys
            .remove(key)
            .inspect(|(stored, _)| self.entries -= stored.len())
            .is_some()
    }

    /// False if the key is missing.
    pub fn expire(&mut self, key: &[u8], at: Option<i64>) -> bool {
        let Some((key, (stored, before))) = self.keys.remove_entry(key) else {
            return false;
        };
        before.map(|before| self.by_expiry.remove(&(before, key.clone())));
        self.by_expiry.extend(at.map(|at| (at, key.clone())));
        self.keys.insert(key, (stored, at));
        true
    }
}
