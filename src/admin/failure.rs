//! Turns every error of the admin API into one shape of JSON.

use axum::Json;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::de::DeserializeOwned;

use super::wire;
use crate::gate::OperatorError;

pub struct Failure(pub StatusCode, pub String);

impl Failure {
    pub fn bad_input(message: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, message.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, message) = self;
        let error = status
            .canonical_reason()
            .unwrap_or("error")
            .to_ascii_lowercase()
            .replace(' ', "_");
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([("www-authenticate", "Bearer")]);
        (status, challenge, Json(wire::Failure { error, message })).into_response()
    }
}

impl From<OperatorError> for Failure {
    fn from(error: OperatorError) -> Self {
        match error {
            OperatorError::Store(fault) => Self(StatusCode::SERVICE_UNAVAILABLE, fault.to_string()),
            _ => Self::bad_input(error),
        }
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_input(rejection.body_text())
    }
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => {
                Self(rejection.status(), "the body is larger than 1 MiB".into())
            }
            _ => Self::bad_input(rejection.body_text()),
        }
    }
}

/// `Json`, with [`Failure`] as its rejection.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        Ok(Self(Json::from_request(request, state).await?.0))
    }
}
