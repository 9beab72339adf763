//! The keys of a login gate that say how to read its requests.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use serde::{
    Deserialize, Serialize,
    de::{self, IntoDeserializer, value},
};

use super::Fold;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ReaderSettings {
    pub account: AccountSource,
    /// Empty means JSON.
    pub formats: Vec<Format>,
    pub scope: Option<ScopeSource>,
    pub case_sensitive: bool,
    pub fold: Fold,
    /// An attempt can succeed only if each of these fields has one of its values.
    pub checked_if: Conditions,
    /// A request with no name passes uncounted if each of these fields has one of its values.
    pub exempt_if: Conditions,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum AccountSource {
    Field(String),
    Query(String),
    Header(String),
    Basic,
    Graphql { field: String, argument: String },
}

impl Default for AccountSource {
    fn default() -> Self {
        Self::Field("email".to_owned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Form,
    Multipart,
}

/// Exactly one source must be set.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a table such as { host = true }, { segment = 2 } or { field = \"tenant\" }"
)]
pub struct ScopeSource {
    pub host: bool,
    pub segment: Option<usize>,
    pub field: Option<String>,
    pub query: Option<String>,
    pub header: Option<String>,
    /// A regular expression that the scope must match.
    pub format: Option<String>,
}

/// Field names and the values that each may have.
pub type Conditions = BTreeMap<String, OneOrMany<String>>;

/// A list that may be written as its only item. An untagged enum would hide the item's own error.
#[derive(Clone, Debug)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: de::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Items(PhantomData)).map(Self)
    }
}

struct Items<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Items<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("one item or a list of them")
    }

    fn visit_seq<S: de::SeqAccess<'de>>(self, items: S) -> Result<Vec<T>, S::Error> {
        Vec::deserialize(value::SeqAccessDeserializer::new(items))
    }

    fn visit_map<M: de::MapAccess<'de>>(self, table: M) -> Result<Vec<T>, M::Error> {
        Ok(vec![T::deserialize(value::MapAccessDeserializer::new(
            table,
        ))?])
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        T::deserialize(text.into_deserializer()).map(|item| vec![item])
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
        T::deserialize(number.into_deserializer()).map(|item| vec![item])
    }
}
