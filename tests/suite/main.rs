//! Every integration test, in one binary so that the crate links once.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod applications;
mod deployment;
mod alerts;
mod envoy_alone;
mod presets;
mod api;
mod guard;
mod install;
mod login;
mod serving;
mod operations;
mod support;
mod timeline;
mod topologies;
