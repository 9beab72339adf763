//! Reads who is trying what from a request. Pure: no I/O and no clock.

mod request;

pub use request::{Headers, Request};
