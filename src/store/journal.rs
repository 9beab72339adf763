//! The changes that every replica must hear of: `lua/journal.lua`.

use std::time::Duration;

use super::{Call, Fault, Script, Store};
use crate::clock::millis;

const PAGE_SIZE: usize = 1000;

#[derive(Clone, Copy)]
pub enum Journal {
    /// Subjects whose refusals have changed.
    Changes,
    /// API keys that were learned or forgotten.
    Keys,
}

pub struct JournalPage {
    pub position: u64,
    /// Entries were trimmed before this replica saw them.
    pub gap: bool,
    pub entries: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Journal {
    pub const fn capacity(self) -> usize {
        match self {
            Self::Changes => 10_000,
            Self::Keys => 200_000,
        }
    }

    fn call(self, operation: &'static str) -> Call {
        let (order, values) = match self {
            Self::Changes => (
                "portcullis:{meta}:changes",
                "portcullis:{meta}:changes:values",
            ),
            Self::Keys => ("portcullis:{meta}:keys", "portcullis:{meta}:keys:values"),
        };
        Call::new(Script::Journal, operation).key(order).key(values)
    }
}

impl JournalPage {
    pub fn is_last(&self) -> bool {
        self.entries.len() < PAGE_SIZE
    }
}

impl Store {
    pub async fn append(
        &self,
        journal: Journal,
        name: &[u8],
        value: &[u8],
        keep: Duration,
    ) -> Result<(), Fault> {
        let call = journal.call("append").arg(name).arg(value);
        self.run(call.number(journal.capacity() as u64).number(millis(keep)))
            .await
            .map(drop)
    }

    pub async fn read(&self, journal: Journal, after: u64) -> Result<JournalPage, Fault> {
        let call = journal.call("read").number(after).number(PAGE_SIZE as u64);
        let (position, gap, entries) = self.run(call).await?.parse()?;
        Ok(JournalPage {
            position,
            gap,
            entries,
        })
    }
}
