//! Portcullis stops credential stuffing at logins and key guessing at APIs, as a sidecar for Envoy.
//!
//! The library exists for the binary, its tests and its benchmark. It is not a stable interface.

pub mod attempt;
pub mod config;
pub mod outcome;
pub mod store;
