//! Every integration test, in one binary so that the crate links once.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod alerts;
mod api;
mod applications;
mod deployment;
mod envoy_alone;
mod guard;
mod install;
mod login;
mod operations;
mod presets;
mod serving;
mod support;
mod timeline;
mod topologies;
