//! The bodies of requests and responses, for the server, its clients and the OpenAPI document.

mod cursor;
mod details;
mod filter;
pub(crate) mod found;
pub(crate) mod frame;
pub mod fuzzing;
pub(crate) mod hits;
mod numbers;
mod operator;
mod overview;
pub(crate) mod ranking;
pub(crate) mod report;
pub(crate) mod request;
pub(crate) mod response;
pub(crate) mod statistics;
mod status;
mod vector;

pub(crate) use self::details::InspectRequest;
pub use self::details::{Details, FilterField, IndexColumn, Inspection, Reading};
pub use self::operator::{Explanation, Findings, SimilarRow, Verification, VerifyRequest};
pub use self::overview::{IndexOverview, NodeOverview, Overview, RejectedRow};
pub use self::request::{BadRequest, SearchRequest};
pub use self::status::{
    IndexInfo, IndexOptions, IndexState, IndexStatus, Info, NodeState, Reason, TextOptions,
    Unavailable, VectorOptions,
};
