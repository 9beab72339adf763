//! A sorted set with integer scores.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::Arc,
};

/// Nearly every set is smaller, and is searched rather than indexed.
const LARGEST_UNINDEXED: usize = 32;

pub type Entry = (i64, Arc<[u8]>);

#[derive(Default)]
pub struct SortedSet {
    entries: VecDeque<Entry>,
    scores: Option<HashMap<Arc<[u8]>, i64>>,
}

impl SortedSet {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn score(&self, member: &[u8]) -> Option<i64> {
        match &self.scores {
            Some(scores) => scores.get(member).copied(),
            None => self
                .entries
                .iter()
                .find(|(_, held)| **held == *member)
                .map(|(score, _)| *score),
        }
    }

    /// True if the member is new.
    pub fn insert(&mut self, score: i64, member: &[u8]) -> bool {
        let is_new = !self.remove(member);
        let member: Arc<[u8]> = member.into();
        self.entries
            .insert(self.rank(score, &member), (score, member.clone()));
        if let Some(scores) = &mut self.scores {
            scores.insert(member, score);
        } else if self.len() > LARGEST_UNINDEXED {
            let scores = self
                .entries
                .iter()
                .map(|(score, member)| (member.clone(), *score));
            self.scores = Some(scores.collect());
        }
        is_new
    }

    pub fn remove(&mut self, member: &[u8]) -> bool {
        let rank = self.score(member).map(|score| self.rank(score, member));
        rank.is_some_and(|rank| self.remove_ranks(rank..rank + 1) > 0)
    }

    pub fn remove_ranks(&mut self, ranks: Range<usize>) -> usize {
        let count = ranks.len();
        for (_, member) in self.entries.drain(ranks) {
            self.scores.as_mut().map(|scores| scores.remove(&member));
        }
        count
    }

    /// The ranks of the members whose score is from `least` to `most`.
    pub fn ranks(&self, least: i64, most: i64) -> Range<usize> {
        let start = self.entries.partition_point(|(score, _)| *score < least);
        start
            ..self
                .entries
                .partition_point(|(score, _)| *score <= most)
                .max(start)
    }

    pub fn entries(&self, ranks: Range<usize>) -> impl Iterator<Item = &Entry> {
        let end = ranks.end.min(self.len());
        self.entries.range(ranks.start.min(end)..end)
    }

    fn rank(&self, score: i64, member: &[u8]) -> usize {
        self.entries
            .partition_point(|(held_score, held)| (*held_score, &**held) < (score, member))
    }
}
