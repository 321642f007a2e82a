//! The model, held to the contract's cases and to CQL's ordering.

mod cases;
mod definitions;
mod fields;
mod filters;
mod values;
