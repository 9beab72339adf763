//! Who may call what.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::StatusCode;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::failure::Failure;
use crate::config::Secret;

pub const FORGIVE: &str = "/v1/forgive";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Admin,
    UnlockOnly,
}

/// What an audit line says of the caller.
#[derive(Clone, Copy)]
pub struct Caller {
    pub role: Role,
    pub address: SocketAddr,
}

/// Digests, so that the time of a comparison does not even tell a token's length.
pub struct Tokens(Vec<(Role, [u8; 32])>);

impl Tokens {
    pub fn new(admin: &[Secret], unlock_only: Option<&Secret>) -> Self {
        let admin = admin.iter().map(|token| (Role::Admin, token));
        let all = admin.chain(unlock_only.map(|token| (Role::UnlockOnly, token)));
        Self(
            all.map(|(role, token)| (role, Sha256::digest(token.expose()).into()))
                .collect(),
        )
    }

    fn role(&self, request: &Request) -> Option<Role> {
        let (scheme, token) = request
            .headers()
            .get("authorization")?
            .to_str()
            .ok()?
            .split_once(' ')?;
        let offered = Sha256::digest(token.trim_start());
        let known = self
            .0
            .iter()
            .rfind(|(_, digest)| digest.ct_eq(&offered).into());
        known
            .filter(|_| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(role, _)| *role)
    }
}

/// Stands before every route of the API, so that a new one is closed without anyone remembering to.
pub async fn require_token(
    State(tokens): State<Arc<Tokens>>,
    ConnectInfo(address): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let role = tokens.role(&request).ok_or_else(|| {
        Failure(
            StatusCode::UNAUTHORIZED,
            "send a valid token as `authorization: Bearer TOKEN`".into(),
        )
    })?;
    if role == Role::UnlockOnly && request.uri().path() != FORGIVE {
        return Err(Failure(
            StatusCode::FORBIDDEN,
            format!("the unlock token opens only {FORGIVE}"),
        ));
    }
    request.extensions_mut().insert(Caller { role, address });
    Ok(next.run(request).await)
}
