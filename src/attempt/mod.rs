//! Reads who is trying what from a request. Pure: no I/O and no clock.
//!
//! The gate and the application parse the same bytes with different code. Wherever two parsers
//! could name different accounts, these readers count both as one or refuse the request.

mod account;
mod basic;
mod body;
mod client;
mod field;
mod fold;
mod form;
mod graphql;
mod invalid;
mod json;
mod key;
mod multipart;
mod reader;
mod refusal;
mod request;
mod route;
mod scope;
mod settings;
mod target;
#[cfg(test)]
mod tests;

pub use account::Account;
pub use client::{Client, ClientPolicy, Standing};
pub use fold::Fold;
pub use invalid::Invalid;
pub use key::{Credential, KeyReader};
pub use reader::{Attempt, Reader};
pub use refusal::Refusal;
pub use request::{Headers, Request};
pub use route::{Match, Prefix, Route};
pub use settings::{AccountSource, Conditions, Format, OneOrMany, ReaderSettings, ScopeSource};
pub use target::{Target, normal_host};

pub const MAX_BODY: usize = 64 * 1024;
pub const MAX_NAME: usize = 320;
pub const MAX_JSON_DEPTH: usize = 32;
/// PHP and Express drop the fields after their 1,000th, so stay well below that.
pub const MAX_FORM_FIELDS: usize = 500;
pub const MAX_KEY: usize = 8 * 1024;
