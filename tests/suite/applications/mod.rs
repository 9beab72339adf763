//! Real login applications behind real Envoy, each under its unchanged preset.

mod chromium;
mod django;
mod gitea;
mod site;
mod wordpress;
