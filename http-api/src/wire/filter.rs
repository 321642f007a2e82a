//! A filter as the OpenAPI document describes it. The model crate does the reading.

use utoipa::ToSchema;

/// Restrictions that must all hold.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes to OpenAPI what the model's `Filter` reads")]
pub(crate) struct Filter {
    #[schema(max_items = 512)]
    restrictions: Vec<Restriction>,
    /// Whether the query says ALLOW FILTERING.
    #[schema(required = false, default = false)]
    allow_filtering: bool,
}

/// A comparison of a column with a value or of a tuple of columns with a tuple of values, or another test.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes to OpenAPI what the model's `Restriction` reads")]
pub(crate) struct Restriction {
    /// `==`, `!=`, `<`, `<=`, `>`, `>=`, `IN` or `NOT IN`; for tuples, the same between two `()`, as in
    /// `()<=()`. Also `IS NULL` and `IS NOT NULL`, which have no rhs, `:` for words, and `OR`.
    r#type: String,
    /// The column's name, or an array of names. With the `fields` extension, also an object such as
    /// `{"column": "tags", "part": "values", "folding": {"lowercase": true}}`.
    lhs: Option<serde_json::Value>,
    /// A value as CQL's `toJson` prints it, or an array of them; for `IN`, an array of either.
    rhs: Option<serde_json::Value>,
    /// For `OR`: its branches, each of restrictions that must all hold.
    #[schema(no_recursion)]
    any: Option<Vec<Vec<Restriction>>>,
}
