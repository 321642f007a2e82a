//! Which datacenter a session stays in.
//!
//! Left alone, the driver uses them all. `LOCAL_QUORUM` then means another quorum from one read to
//! the next, and a read can miss a write that was acknowledged before it.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use scylla::client::PoolSize;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::errors::TranslationError;
use scylla::policies::address_translator::{AddressTranslator, UntranslatedPeer};
use scylla::policies::load_balancing::DefaultPolicy;

/// The datacenters of the cluster that a session is connected to.
pub fn datacenters(session: &Session) -> BTreeSet<String> {
    let cluster = session.get_cluster_state();
    cluster.get_nodes_info().iter().filter_map(|node| node.datacenter.clone()).collect()
}

/// The datacenter of the first contact point that answers. It is asked itself, because behind a
/// proxy or a translated address it is none of the nodes that the cluster lists.
pub(crate) async fn of_contact_points(
    nodes: &[String],
    builder: &SessionBuilder,
) -> Option<String> {
    for node in nodes {
        // The driver takes a host without a port too.
        let addresses = match tokio::net::lookup_host(node).await {
            Ok(addresses) => addresses.collect(),
            Err(_) => {
                let addresses = tokio::net::lookup_host((&**node, 9042)).await;
                Vec::from_iter(addresses.into_iter().flatten())
            }
        };
        for address in addresses {
            if let Some(datacenter) = ask(address, builder.clone()).await {
                return Some(datacenter);
            }
        }
    }
    None
}

async fn ask(address: SocketAddr, mut builder: SessionBuilder) -> Option<String> {
    builder.config.known_nodes.clear();
    let builder = builder
        .known_node_addr(address)
        .address_translator(Arc::new(OneAddress(address)))
        .pool_size(PoolSize::PerHost(NonZeroUsize::MIN))
        .disallow_shard_aware_port(true)
        .fetch_schema_metadata(false);
    let session = builder.build().await.ok()?;
    let select = "SELECT data_center FROM system.local WHERE key = 'local'";
    let rows = session.query_unpaged(select, ()).await.ok()?.into_rows_result().ok()?;
    rows.first_row().ok().map(|(datacenter,)| datacenter)
}

/// Has a session send its requests to the nodes of one datacenter, and to no others.
pub(crate) fn stay_in(session: &Session, datacenter: String, rack: Option<String>) {
    let policy = match rack {
        Some(rack) => DefaultPolicy::builder().prefer_datacenter_and_rack(datacenter, rack),
        None => DefaultPolicy::builder().prefer_datacenter(datacenter),
    };
    let policy = policy.permit_dc_failover(false).build();
    let mut profile = session.get_default_execution_profile_handle().clone();
    let local = profile.pointee_to_builder().load_balancing_policy(policy).build();
    profile.map_to_another_profile(local);
}

/// Leads every connection to one address.
struct OneAddress(SocketAddr);

#[async_trait::async_trait]
impl AddressTranslator for OneAddress {
    async fn translate_address(
        &self,
        _: &UntranslatedPeer,
    ) -> Result<SocketAddr, TranslationError> {
        Ok(self.0)
    }
}
