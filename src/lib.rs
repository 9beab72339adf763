//! Portcullis stops credential stuffing at logins and key guessing at APIs, as a sidecar for Envoy.
//!
//! The library exists for the binary, its tests and its benchmark. It is not a stable interface.

pub mod admin;
pub mod alerts;
pub mod app;
pub mod attempt;
pub mod cli;
pub mod clock;
pub mod config;
pub mod doctor;
pub mod envoy;
pub mod gate;
pub mod keyring;
pub mod metrics;
pub mod outcome;
mod probes;
pub mod reload;
pub mod store;
