//! A small application to put behind the gate: `cargo run --example app [ADDRESS]`.
//!
//! It has no rate limit, and it betrays which accounts exist by status and by time, as many real
//! ones do. Its users and keys are public, so keep it off real networks.

use std::collections::HashMap;
use std::sync::Arc;

use argon2::password_hash::phc::PasswordHash;
use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

const USERS: [&str; 2] = ["alice@example.com", "bob@example.com"];
const PASSWORD: &str = "correct-horse-battery";
/// Each key with its consumer.
const KEYS: [(&str, &str); 2] = [
    ("sk_acme0000000000000000000000000000", "acme"),
    ("sk_globex00000000000000000000000000", "globex"),
];

type Hashes = Arc<HashMap<&'static str, PasswordHash>>;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let address = std::env::args().nth(1);
    let mut hashes = HashMap::new();
    for user in USERS {
        hashes.insert(user, Argon2::default().hash_password(PASSWORD.as_bytes())?);
    }
    let page = async || Html(include_str!("login.html"));
    let router = Router::new()
        .route("/", get(page))
        .route("/login", get(page).post(login))
        .route("/owner", post(owner))
        .route("/v1/thing", get(thing))
        .with_state(Arc::new(hashes));

    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8080")).await?;
    println!("listening on {}", listener.local_addr()?);
    // As a container's first process it would otherwise ignore SIGTERM.
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        served = axum::serve(listener, router) => served?,
        _ = terminate.recv() => {}
    }
    Ok(())
}

#[derive(Deserialize)]
struct Credentials {
    email: String,
    password: String,
}

async fn login(State(hashes): State<Hashes>, Json(given): Json<Credentials>) -> Response {
    let Some((user, hash)) = hashes.get_key_value(given.email.as_str()) else {
        return error(StatusCode::NOT_FOUND, "no such user");
    };
    let verdict = tokio::task::block_in_place(|| {
        Argon2::default().verify_password(given.password.as_bytes(), hash)
    });
    match verdict {
        Ok(()) => Json(json!({ "user": user })).into_response(),
        Err(_) => error(StatusCode::UNAUTHORIZED, "wrong password"),
    }
}

#[derive(Deserialize)]
struct Lookup {
    account: String,
}

/// Answers `owner_lookup`: where the mail about a locked account goes.
async fn owner(headers: HeaderMap, Json(lookup): Json<Lookup>) -> Response {
    // Portcullis calls directly. Through Envoy, this would tell anyone which accounts exist.
    if headers.contains_key("x-forwarded-for") {
        return error(StatusCode::FORBIDDEN, "internal route");
    }
    match USERS
        .iter()
        .find(|user| user.eq_ignore_ascii_case(&lookup.account))
    {
        Some(user) => Json(json!({ "email": user })).into_response(),
        None => error(StatusCode::NOT_FOUND, "no such user"),
    }
}

async fn thing(headers: HeaderMap) -> Response {
    let given = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    match KEYS.iter().find(|(key, _)| Some(key.as_bytes()) == given) {
        Some((_, consumer)) => {
            ([("x-consumer-id", *consumer)], Json(json!({ "thing": 42 }))).into_response()
        }
        None => error(StatusCode::UNAUTHORIZED, "unknown key"),
    }
}

fn error(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({ "error": message }))).into_response()
}
