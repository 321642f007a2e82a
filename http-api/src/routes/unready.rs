//! Sending a coordinator to another node by closing its connection. Older releases of ScyllaDB fail
//! the query on any status, and move on only if the connection fails.

use axum::Extension;
use axum::response::{IntoResponse, Response};

use crate::app::App;
use crate::error::ApiError;
use crate::wire::Reason;

/// Marks a response that the server is not to send. It closes the connection instead.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a search was left unanswered, because this node is starting or stopping")]
pub(crate) struct Unanswered;

impl Unanswered {
    /// Passes on a response that is to be sent.
    pub(crate) fn check(response: Response) -> Result<Response, Self> {
        response.extensions().get::<Self>().copied().map_or(Ok(response), Err)
    }
}

/// The response to a coordinator's search that failed.
pub(super) fn refusal(app: &App, error: ApiError) -> Response {
    let closes = app.closes_when_unready && error.status() == Err(Reason::NodeBootstrapping);
    (closes.then_some(Extension(Unanswered)), error).into_response()
}
