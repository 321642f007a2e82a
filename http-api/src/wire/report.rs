//! What a node tells the peers that probe it. Anyone may ask, so it holds no key and no vector.

use pilotfish_actors::Directory;
use pilotfish_model::IndexDefinition;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::status::{IndexStatus, NodeState};

/// A node's shard, and the state of its own rows.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct ShardReport {
    /// An identifier that differs for each run of each node.
    pub(crate) id: String,
    /// The node's shard as `I/N`; `0/1` on a node that holds every row.
    pub(crate) shard: String,
    /// The state of this node alone.
    pub(crate) status: NodeState,
    /// The node's part of each index that is not refused.
    pub(crate) indexes: Vec<ShardIndex>,
}

/// A node's part of one index.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct ShardIndex {
    pub(crate) keyspace: String,
    pub(crate) index: String,
    /// A text that is equal on the nodes whose parts belong together.
    pub(crate) version: String,
    pub(crate) progress: IndexStatus,
    /// Whether this part serves, but is known to differ from its table.
    pub(crate) behind: bool,
}

impl ShardReport {
    pub(crate) fn of(directory: &Directory, id: &str) -> Self {
        // Read first: once it says `SERVING`, so do the indexes that it waited for.
        let status = directory.node_status().into();
        let indexes = directory.indexes().into_iter().filter_map(|index| {
            let (definition, status) = (index.definition().ok()?, index.status());
            Some(ShardIndex {
                keyspace: definition.name.keyspace.clone(),
                index: definition.name.index.clone(),
                version: version(definition),
                progress: (&status).into(),
                behind: status.behind,
            })
        });
        let shard = directory.shard().to_string();
        Self { id: id.to_owned(), shard, status, indexes: indexes.collect() }
    }
}

/// Tells an index from others of its name. Nodes of different releases compare it, so it must not
/// change. Older servers keep no `index_version`, so it also has all that gives a distance meaning.
pub(crate) fn version(index: &IndexDefinition) -> String {
    let IndexDefinition { table_id, vector_column, options, .. } = index;
    let version = index.version.unwrap_or_default();
    format!("{table_id}.{version}.{}.{}.{vector_column}", options.similarity, options.quantization)
}
