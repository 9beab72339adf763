//! Where the counts and locks live. The only caller of Redis.

mod url;

pub use url::{StoreTls, StoreUrl};
