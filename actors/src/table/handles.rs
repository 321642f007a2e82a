//! The way to each of a table's actors.

use std::sync::Arc;

use super::context::TableContext;
use super::merger::Merger;
use super::reconciler::Reconciler;
use super::refresher::Refresher;
use super::scanner::Scanner;
use super::tailer::Tailer;

/// What the actors of an index hold of their table's.
pub(crate) struct Table {
    pub(crate) context: Arc<TableContext>,
    pub(crate) merger: Merger,
    pub(crate) tailer: Tailer,
    pub(crate) scanner: Scanner,
    pub(crate) reconciler: Reconciler,
    pub(crate) refresher: Refresher,
}
