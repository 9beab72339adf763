//! The port that monitoring and orchestrators ask: `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tokio_util::sync::CancellationToken;

use crate::gate::Gatekeeper;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn router(keeper: Arc<Gatekeeper>, unready: CancellationToken) -> Router {
    let metrics = async move || {
        let health = keeper.store().health().borrow().clone();
        (
            [(CONTENT_TYPE, OPEN_METRICS)],
            keeper.metrics().render(&health),
        )
    };
    // Not the store's state: an unready sidecar would take the whole application out of service.
    let ready = async move || match unready.is_cancelled() {
        false => (StatusCode::OK, "ready\n"),
        true => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
}
