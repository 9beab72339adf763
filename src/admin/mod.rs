//! The admin API and the console.

mod access;
mod changes;
pub mod client;
mod console;
mod failure;
mod lookups;
mod overview;
mod subject;
pub mod token;
pub mod wire;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{get, post};
use http::StatusCode;
use tokio::net::TcpListener;

use crate::config::Secrets;
use crate::gate::Gatekeeper;
use access::Tokens;
use failure::Failure;
use token::TrialFile;

const MAX_BULK: usize = 1000;
pub const MAX_PAGE: usize = 1000;
const MAX_BODY: usize = 1024 * 1024;

/// Takes a bound listener, so that a second start on the same port cannot replace the first's token.
pub fn serve(
    keeper: Arc<Gatekeeper>,
    secrets: &Secrets,
    listener: TcpListener,
) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut admin_tokens = token::configured(secrets);
    let mut trial_file = None;
    if admin_tokens.is_empty() {
        let made = token::random();
        match TrialFile::write(listener.local_addr()?.port(), &made) {
            Ok(file) => trial_file = Some(file),
            Err(error) => {
                tracing::warn!(%error, "cannot save the admin token: set PORTCULLIS_ADMIN_TOKEN to use the admin API")
            }
        }
        admin_tokens.push(made);
    }
    let router = router(
        keeper,
        Tokens::new(&admin_tokens, secrets.unlock_token.as_ref()),
    );
    Ok(async move {
        let _kept_while_serving = trial_file;
        _ = axum::serve(
            listener,
            router.into_make_service_with_connect_info::<SocketAddr>(),
        )
        .await;
    })
}

fn router(keeper: Arc<Gatekeeper>, tokens: Tokens) -> Router {
    let refuse = |status| {
        async move || {
            Failure(
                status,
                "no such route or method: see /v1/openapi.json".into(),
            )
        }
    };

    Router::new()
        .route("/v1/status", post(lookups::status))
        .route("/v1/locks", get(lookups::locks))
        .route("/v1/lock", post(changes::lock))
        .route("/v1/unlock", post(changes::unlock))
        .route("/v1/bulk-unlock", post(changes::bulk_unlock))
        .route("/v1/revoke-devices", post(changes::revoke_devices))
        .route(access::FORGIVE, post(changes::forgive))
        .route("/v1/overview", get(overview::overview))
        .route("/v1/probe", post(overview::probe))
        .route(
            "/v1/openapi.json",
            get((
                [("content-type", "application/json")],
                include_str!("openapi.json"),
            )),
        )
        .fallback(refuse(StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(refuse(StatusCode::METHOD_NOT_ALLOWED))
        .layer(from_fn(run_to_the_end))
        .layer(from_fn_with_state(Arc::new(tokens), access::require_token))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .with_state(keeper)
        .merge(console::routes())
        .layer(map_response(console::harden))
}

/// A caller that hangs up must not stop a change before other replicas and the audit log hear of it.
async fn run_to_the_end(request: Request, next: Next) -> Result<Response, Failure> {
    let running = tokio::spawn(next.run(request));
    running
        .await
        .map_err(|error| Failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
