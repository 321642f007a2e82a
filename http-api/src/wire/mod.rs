//! The bodies of requests and responses, for the server, its clients and the OpenAPI document.

mod details;
mod filter;
pub(crate) mod frame;
pub mod fuzzing;
pub(crate) mod hits;
mod numbers;
mod operator;
mod overview;
pub(crate) mod report;
pub(crate) mod request;
pub(crate) mod response;
mod status;

pub(crate) use self::details::InspectRequest;
pub use self::details::{Details, FilterField, IndexColumn, Inspection, Reading};
pub use self::operator::{Explanation, Findings, SimilarRow, Verification, VerifyRequest};
pub use self::overview::{IndexOverview, NodeOverview, Overview, RejectedRow};
pub use self::request::{AnnRequest, BadRequest};
pub use self::status::{
    IndexInfo, IndexOptions, IndexState, IndexStatus, Info, NodeState, Reason, Unavailable,
};
