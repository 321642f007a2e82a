//! Errors as HTTP responses, and as the OpenAPI document describes those that routes share.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use utoipa::IntoResponses;

use crate::error::ApiError;
use crate::wire;

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let message = self.to_string();
        // The message may quote the request, so no browser may take it for a page.
        let plain = [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
        match self.status() {
            Ok(status @ StatusCode::UNAUTHORIZED) => {
                (status, [(header::WWW_AUTHENTICATE, "Bearer")], message).into_response()
            }
            Ok(status) => (status, plain, message).into_response(),
            Err(reason) => {
                let body = Json(wire::Unavailable { reason, message });
                (StatusCode::SERVICE_UNAVAILABLE, body).into_response()
            }
        }
    }
}

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it describes to OpenAPI how the routes that search refuse")]
pub(super) enum NotAClient {
    /// Searches are guarded, and the caller has shown neither the token nor a certificate
    #[response(status = 401)]
    Unproven(String),
    /// In clear text beside TLS, or from a foreign web page
    #[response(status = 403)]
    Forbidden(String),
}

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it describes to OpenAPI how searches fail")]
pub(super) enum SearchErrors {
    /// The request does not suit the index
    #[response(status = 400)]
    Malformed(String),
    /// There is no such index of this kind
    #[response(status = 404)]
    Unknown(String),
    /// The index's definition cannot be served
    #[response(status = 409)]
    Refused(String),
    /// The body is too large
    #[response(status = 413)]
    TooLarge(String),
    /// Too many searches are waiting
    #[response(status = 429)]
    Busy(String),
    /// An Alternator index
    #[response(status = 501)]
    Unsupported(String),
    /// Not just now
    #[response(status = 503)]
    Unavailable(wire::Unavailable),
}

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it describes to OpenAPI how the operators' routes refuse")]
pub(super) enum NotAnOperator {
    /// The caller is on another machine, and did not send the token
    #[response(status = 401)]
    NoToken(String),
    /// A foreign web page made the request, or no token could admit it
    #[response(status = 403)]
    Forbidden(String),
}

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it describes to OpenAPI how the operators' routes fail")]
pub(super) enum OperatorErrors {
    /// The key or the body is malformed
    #[response(status = 400)]
    Malformed(String),
    /// There is no such index
    #[response(status = 404)]
    Unknown(String),
    /// The index is refused or already being verified, or the row has no vector to search by
    #[response(status = 409)]
    Conflict(String),
    /// Too much of this work is in progress
    #[response(status = 429)]
    Busy(String),
    /// The index is not built yet, or the database does not answer
    #[response(status = 503)]
    Unavailable(wire::Unavailable),
}

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it describes to OpenAPI how the peers' routes refuse")]
pub(super) enum Misdirected {
    /// The request is malformed
    #[response(status = 400)]
    Malformed(String),
    /// This node holds another shard, or another version of the index
    #[response(status = 421)]
    Other(String),
}
