//! Real Redis, sidecar and Envoy processes for the tests, around an application that counts.
//!
//! Most tests start from [`Stack::builder`]. Each part can also be started alone.
#![allow(dead_code, unused_imports, reason = "a toolbox shared by every test")]

mod app;
mod browser;
mod client;
mod command;
mod envoy;
pub mod grpc;
mod process;
mod redis;
mod sidecar;
mod stack;

pub use app::{Answer, App, PASSWORD, Received, api_key};
pub use browser::Browser;
pub use client::{Call, Reply, address, parallel, tally};
pub use command::{run, try_run};
pub use envoy::{Envoy, EnvoyConfig};
pub use process::{Process, eventually, free_port, program, repository, tools};
pub use redis::Redis;
pub use rustix::process::Signal;
pub use sidecar::{ADMIN_TOKEN, SECRET, Sidecar, binary};
pub use stack::{Stack, StackBuilder};

/// The default login gate with holding off, for tests that are not about time.
pub const QUICK_LOGIN: &str = "[[login]]\npad = '0s'\n";

pub const DENIAL_BODY: &str =
    r#"{"error":"authentication_failed","message":"Invalid credentials"}"#;
