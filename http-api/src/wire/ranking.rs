//! What one search ranks by, and the searches that a hybrid one is made of.

use pilotfish_model::TextOptions;
use pilotfish_store::{Query, QueryError};
use serde::Deserialize;
use utoipa::ToSchema;

use super::vector::Vector;

/// One more search, whose ranking is fused with the request's own.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fused {
    /// An index of the same table, by its name alone.
    pub(crate) index: String,
    /// The query, for a vector index.
    #[serde(default)]
    #[schema(value_type = Option<Vec<f32>>)]
    pub(super) vector: Vector,
    /// The query, for a full-text index.
    pub(super) query: Option<String>,
    /// Take `query` as words of which any may match, with no operators.
    #[serde(default)]
    pub(super) plain: bool,
}

/// Texts in which to mark what a keyword search matches.
#[derive(Deserialize, ToSchema)]
pub(crate) struct HighlightRequest {
    /// The search's text.
    pub(crate) query: String,
    /// Take `query` as words of which any may match, with no operators.
    #[serde(default)]
    pub(crate) plain: bool,
    /// The texts. A null has no match.
    pub(crate) documents: Vec<Option<String>>,
}

/// Reads a query text for an index with these options.
pub(crate) fn keywords(
    options: TextOptions,
    text: &str,
    is_plain: bool,
) -> Result<Query, QueryError> {
    if is_plain { Query::any_of(options.analyzer, text) } else { Query::parse(options, text) }
}
