//! Every way in which a request is refused or fails, with its status.
//!
//! A coordinator shows the message to the CQL client, so each names its cause.

use std::net::IpAddr;
use std::time::Duration;

use http::StatusCode;
use pilotfish_actors::{RequestError, Shard, Unavailable};
use pilotfish_model::{BindError, IndexName, KeyError, TableName};
use pilotfish_store::SearchError;

use crate::limits;
use crate::wire::Reason;
use crate::wire::frame::PROTOCOL;
use crate::wire::request::BadRequest;

/// Why a request gets no answer. Its text is the body of the response.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("{0} is not among the addresses that --allow admits")]
    NotAllowed(IpAddr),
    #[error("this service has a certificate; call it with https://")]
    ClearText,
    #[error("this route does not answer a web page from another origin")]
    OtherOrigin,
    #[error(
        "this route is for operators; call it as localhost on the service's machine, \
         or start the service with --token-file"
    )]
    NotLocal,
    #[error(
        "this route needs the service's token, as `Authorization: Bearer` or with --token-file"
    )]
    NoToken,
    #[error(
        "this service guards its searches; send its token as `Authorization: Bearer` \
         (-Dpilotfish.token_file in Cassandra), or call its mTLS port with a certificate"
    )]
    Unproven,

    #[error("the request's {part} did not arrive within {limit:?}")]
    TooSlow { part: &'static str, limit: Duration },
    #[error("the search was not answered within its timeout of {0:?}")]
    TimedOut(Duration),
    #[error("the answer is larger than {} MiB; ask for fewer rows", limits::FRAME_BYTES >> 20)]
    AnswerTooLarge,
    #[error("the body is larger than {} MiB", .0 >> 20)]
    BodyTooLarge(usize),
    #[error("the body did not arrive whole: {0}")]
    BrokenBody(hyper::Error),
    #[error("too many {0} are in progress; try again shortly")]
    Busy(&'static str),

    #[error("there is no such route; /api-docs/openapi.json lists them")]
    NoRoute,
    #[error("this route takes another method; /api-docs/openapi.json says which")]
    WrongMethod,
    #[error("this route opens a channel; send `Connection: upgrade` and `Upgrade: {PROTOCOL}`")]
    NoUpgrade,
    #[error("index {0} is not on table {1}, so their searches cannot be fused")]
    OtherTable(IndexName, TableName),
    #[error(transparent)]
    Request(#[from] BadRequest),
    #[error("name the row once, with ?key=KEY")]
    NoKey,
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error("that row cannot be searched by: {0}")]
    NotIndexed(String),

    #[error("this node holds shard {held}, and was asked for {wanted}; check --shard and --peers")]
    OtherShard { held: Shard, wanted: String },
    #[error(
        "this node has another version of index {0}; if that lasts, check that all nodes read \
         the same database"
    )]
    OtherVersion(IndexName),
    #[error("a peer's call names the shard and the index's version, with ?shard=I/N&version=TEXT")]
    NoShard,
    #[error(transparent)]
    Shard(#[from] ShardError),

    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error(transparent)]
    Index(#[from] RequestError),
    #[error(transparent)]
    Search(#[from] SearchError),
    #[error("{0}")]
    Failed(String),
}

/// No replica of a shard gave an answer.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ShardError {
    /// The response's status, or the reason that goes with a 503.
    pub(crate) status: Result<StatusCode, Reason>,
    pub(crate) message: String,
}

impl From<BindError> for ApiError {
    fn from(error: BindError) -> Self {
        Unavailable::Filter(error.into()).into()
    }
}

impl ApiError {
    /// The response's status, or the reason that goes with a 503.
    pub(crate) fn status(&self) -> Result<StatusCode, Reason> {
        Ok(match self {
            Self::NoToken | Self::Unproven => StatusCode::UNAUTHORIZED,
            Self::NoUpgrade => StatusCode::UPGRADE_REQUIRED,
            Self::NotAllowed(_) | Self::ClearText | Self::OtherOrigin | Self::NotLocal => {
                StatusCode::FORBIDDEN
            }
            Self::TooSlow { .. } | Self::TimedOut(_) => StatusCode::REQUEST_TIMEOUT,
            Self::BodyTooLarge(_) | Self::AnswerTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BrokenBody(_) | Self::Request(_) | Self::NoKey | Self::Key(_) | Self::NoShard => {
                StatusCode::BAD_REQUEST
            }
            Self::Busy(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::NoRoute => StatusCode::NOT_FOUND,
            Self::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Self::OtherTable(..) => StatusCode::BAD_REQUEST,
            Self::NotIndexed(_) | Self::Index(RequestError::Busy) => StatusCode::CONFLICT,
            Self::OtherShard { .. } | Self::OtherVersion(_) => StatusCode::MISDIRECTED_REQUEST,
            Self::Shard(error) => return error.status,
            Self::Unavailable(why) => match why {
                Unavailable::NodeStarting => return Err(Reason::NodeBootstrapping),
                Unavailable::Building { .. } => return Err(Reason::IndexBuilding),
                Unavailable::Unknown(_) => StatusCode::NOT_FOUND,
                Unavailable::Refused { why, .. } if why.is_unsupported() => {
                    StatusCode::NOT_IMPLEMENTED
                }
                Unavailable::Refused { .. } => StatusCode::CONFLICT,
                Unavailable::Filter(_) => StatusCode::BAD_REQUEST,
            },
            Self::Index(RequestError::NotReady) => return Err(Reason::IndexBuilding),
            Self::Index(_) => return Err(Reason::IndexBehind),
            Self::Search(SearchError::OtherKind { .. }) => StatusCode::NOT_FOUND,
            Self::Search(error) if error.is_bad_request() => StatusCode::BAD_REQUEST,
            Self::Search(_) | Self::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
        })
    }
}
