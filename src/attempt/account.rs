//! An account's two identities: the wide one that is counted and the narrow one that is forgiven.

use std::{borrow::Cow, fmt};

use super::{Fold, MAX_NAME, Refusal, fold};

#[derive(Clone, PartialEq, Eq)]
pub struct Account {
    name: String,
    scope: String,
    folded: String,
    folded_scope: String,
}

impl Account {
    /// An account under the standard fold. `scope` is empty if the gate has none.
    pub fn new(name: &str, scope: &str) -> Result<Self, Refusal> {
        Self::under(Fold::Standard, name, scope)
    }

    pub(super) fn under(fold: Fold, name: &str, scope: &str) -> Result<Self, Refusal> {
        if name.len() > MAX_NAME || scope.len() > MAX_NAME {
            return Err(Refusal::NameTooLong);
        }
        let folded = fold.apply(name)?;
        if folded.is_empty() {
            return Err(Refusal::NoName);
        }
        Ok(Self {
            name: name.to_owned(),
            scope: scope.to_owned(),
            folded,
            folded_scope: Fold::Standard.apply(scope)?,
        })
    }

    /// As typed.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// As typed, or empty.
    pub fn scope(&self) -> &str {
        &self.scope
    }

    pub fn folded(&self) -> &str {
        &self.folded
    }

    pub fn folded_scope(&self) -> &str {
        &self.folded_scope
    }

    /// The spelling whose failures a success may clear.
    pub fn spelling(&self, case_sensitive: bool) -> Cow<'_, str> {
        if case_sensitive {
            return Cow::Borrowed(&self.name);
        }
        fold::ascii_lowercase(self.name.trim_matches(' '))
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Account").finish_non_exhaustive()
    }
}
