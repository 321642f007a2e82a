//! The checks of each node: its release, its plugin and its clock; and of their datacenters.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use pilotfish_model::Timestamp;
use pilotfish_read::{Cql, Database, Entry, datacenters};
use scylla::client::session::Session;
use scylla::cluster::Node;
use scylla::deserialize::row::DeserializeRow;
use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::{Consistency, Statement};
use scylla::value::CqlTimeuuid;

use super::release::{Product, Release};
use super::report::Outcome::{Fail, Pass, Skip, Warn};
use super::report::{Finding, Report};
use crate::output::seconds;

/// Beyond the first, writes can miss the poll and wait for a sweep. Beyond the second, fresh
/// searches and expiry are not what is promised.
const NOTABLE_SKEW: Duration = Duration::from_millis(100);
const HARMFUL_SKEW: Duration = Duration::from_secs(1);

/// A clock is read this often, and the quickest round trip counts.
const CLOCK_READINGS: usize = 3;

const LOCAL: &str = "SELECT release_version, now() FROM system.local WHERE key = 'local'";
const VERSION: &str = "SELECT version FROM system.versions WHERE key = 'local'";
const PLUGIN: &str = "SELECT dialect, has_storage_hook, has_engines FROM system_pilotfish.plugin WHERE key = 'local'";
const HISTORY: &str = "SELECT state_id FROM system.group0_history WHERE key = 'history' LIMIT 1";

#[derive(Debug, thiserror::Error)]
enum AskError {
    #[error("it has no such table")]
    NoTable,
    #[error("the role may not read it")]
    Forbidden,
    #[error("{0}")]
    Failed(String),
}

enum Plugin {
    Missing,
    /// From before it described itself.
    Older,
    Present {
        dialect: String,
        has_storage_hook: bool,
        has_engines: bool,
    },
}

/// What one node said of itself.
struct Survey {
    address: String,
    cassandra_version: String,
    /// Only ScyllaDB has the table that this comes from.
    scylladb_version: Result<String, AskError>,
    plugin: Plugin,
    /// How far its clock is at least from ours, and whether it is ahead.
    skew: (Duration, bool),
}

/// Checks every node, and says which database they are.
pub(super) async fn check(
    session: &Session,
    db: &Cql,
    is_datacenter_given: bool,
    report: &mut Report,
) -> Product {
    let cluster = session.get_cluster_state();
    let nodes = cluster.get_nodes_info();
    let mut surveys = Vec::new();
    for (node, survey) in
        nodes.iter().zip(join_all(nodes.iter().map(|it| survey(session, it))).await)
    {
        match survey {
            Ok(survey) => surveys.push(survey),
            Err(error) => report.add(
                Warn.of("nodes", format!("{} was not checked: {error}", node.address)).advise(
                    "if it is up, check the firewall, its certificate and --db-address-map",
                ),
            ),
        }
    }
    let outcome = if surveys.is_empty() { Fail } else { Pass };
    report.add(outcome.of("nodes", format!("{} of {} answered", surveys.len(), nodes.len())));
    let product = product(&surveys, report);
    report.extend(plugins(&surveys, product));
    report.extend(surveys.iter().max_by_key(|it| it.skew).map(clock));
    report.add(datacenter(session, db.datacenter(), is_datacenter_given));
    report.add(match db.schema_is_agreed().await {
        true => Pass.of("schema", "the nodes agree on it"),
        false => Warn
            .of("schema", "the nodes do not agree on it, so a new index waits up to 30 s")
            .advise("if that lasts, find the odd node with `nodetool describecluster`"),
    });
    product
}

async fn survey(session: &Session, node: &Arc<Node>) -> Result<Survey, AskError> {
    let mut readings = Vec::new();
    for _ in 0..CLOCK_READINGS {
        let sent = Timestamp::now();
        let (version, time): (String, CqlTimeuuid) = ask(session, node, LOCAL).await?;
        let theirs = Entry::new([0; 16], *time.as_bytes()).timestamp();
        let received = Timestamp::now();
        readings.push((received.since(sent), skew(sent, theirs, received), version));
    }
    let (_, skew, cassandra_version) = readings.into_iter().min().unwrap_or_default();
    let plugin = match ask(session, node, PLUGIN).await {
        Ok((dialect, has_storage_hook, has_engines)) => {
            Plugin::Present { dialect, has_storage_hook, has_engines }
        }
        Err(error @ AskError::Failed(_)) => return Err(error),
        Err(_) => match ask::<(CqlTimeuuid,)>(session, node, HISTORY).await {
            Err(AskError::NoTable) => Plugin::Missing,
            _ => Plugin::Older,
        },
    };
    let scylladb_version = ask(session, node, VERSION).await.map(|(version,)| version);
    let address = node.address.to_string();
    Ok(Survey { address, cassandra_version, scylladb_version, plugin, skew })
}

/// A clock that agrees with ours is read between the sending and the answer.
fn skew(sent: Timestamp, theirs: Timestamp, received: Timestamp) -> (Duration, bool) {
    (theirs.since(received).max(sent.since(theirs)), theirs > received)
}

/// The one row of a statement that a node answers from its own tables.
async fn ask<R: for<'frame> DeserializeRow<'frame, 'frame>>(
    session: &Session,
    node: &Arc<Node>,
    select: &str,
) -> Result<R, AskError> {
    let mut statement = Statement::new(select);
    let policy = SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(node.clone()), None);
    statement.set_load_balancing_policy(Some(policy));
    statement.set_consistency(Consistency::One);
    let failed = |error: &dyn ToString| AskError::Failed(error.to_string());
    let result = session.query_unpaged(statement, ()).await.map_err(|error| match &error {
        ExecutionError::LastAttemptError(RequestAttemptError::DbError(cause, _)) => match cause {
            DbError::Invalid => AskError::NoTable,
            DbError::Unauthorized => AskError::Forbidden,
            _ => failed(&error),
        },
        _ => failed(&error),
    })?;
    result.into_rows_result().map_err(|it| failed(&it))?.first_row().map_err(|it| failed(&it))
}

fn product(surveys: &[Survey], report: &mut Report) -> Product {
    let is_cassandra = |it: &Survey| matches!(it.scylladb_version, Err(AskError::NoTable));
    if surveys.iter().any(is_cassandra) {
        let versions = surveys.iter().map(|it| &*it.cassandra_version);
        let versions = Vec::from_iter(BTreeSet::from_iter(versions)).join(", ");
        report.add(Pass.of("release", format!("Cassandra {versions}")));
        return Product::Cassandra;
    }
    let release = |it: &Survey| match &it.scylladb_version {
        Ok(version) => Release::parse(version).ok_or(format!("{version} is no release")),
        Err(error) => Err(format!("system.versions: {error}")),
    };
    let oldest = surveys.iter().map(release).collect::<Result<Vec<_>, _>>();
    let oldest = oldest.map(|releases| releases.into_iter().min());
    match &oldest {
        Ok(release) => report.extend(release.iter().flat_map(|it| it.findings())),
        Err(cause) => report.add(
            Skip.of("release", format!("ScyllaDB's release is unknown; {cause}"))
                .advise("to have it checked, give the role SELECT on system.versions"),
        ),
    }
    Product::ScyllaDb(oldest.ok().flatten())
}

fn plugins(surveys: &[Survey], product: Product) -> Vec<Finding> {
    let dialect_of = |survey: &Survey| match &survey.plugin {
        Plugin::Present { dialect, .. } => Some(dialect.to_lowercase()),
        Plugin::Missing | Plugin::Older => None,
    };
    let usual = surveys.iter().find_map(dialect_of);
    if usual.is_none() && matches!(product, Product::ScyllaDb(_)) {
        return Vec::new();
    }
    let fault = |survey: &Survey| {
        let (outcome, what, advice) = match &survey.plugin {
            Plugin::Missing => (
                Fail,
                "does not run the plugin",
                "on Cassandra 5.0.4 to 5.0.9 with Java 17, put pilotfish-cassandra.jar in lib/, \
                 set -Dcassandra.custom_query_handler_class=pilotfish.cassandra.Handler and \
                 -Dcassandra.storage_hook=pilotfish.cassandra.log.CaptureHook, and restart it",
            ),
            Plugin::Older => (Warn, "runs an older plugin, which cannot be checked", "upgrade it"),
            Plugin::Present { has_storage_hook: false, .. } => (
                Fail,
                "logs no writes",
                "set -Dcassandra.storage_hook=pilotfish.cassandra.log.CaptureHook",
            ),
            Plugin::Present { has_engines: false, .. } => {
                (Fail, "knows of no engine", "set -Dpilotfish.primary_uri=http://HOST:6080")
            }
            Plugin::Present { .. } if dialect_of(survey) != usual => {
                (Fail, "has another dialect", "give every node the same -Dpilotfish.dialect")
            }
            Plugin::Present { .. } => return None,
        };
        Some(outcome.of("plugin", format!("{} {what}", survey.address)).advise(advice))
    };
    let faults: Vec<_> = surveys.iter().filter_map(fault).collect();
    match usual.filter(|_| faults.is_empty()) {
        Some(dialect) => {
            vec![Pass.of(
                "plugin",
                format!("every node that answered runs it, in the {dialect} dialect"),
            )]
        }
        None => faults,
    }
}

/// Judges the node whose clock is furthest off.
fn clock(Survey { address, skew: (skew, is_ahead), .. }: &Survey) -> Finding {
    if *skew <= NOTABLE_SKEW {
        let limit = seconds(NOTABLE_SKEW.as_secs_f64());
        return Pass.of("clocks", format!("none is seen to be over {limit} from this machine's"));
    }
    let outcome = if *skew > HARMFUL_SKEW { Fail } else { Warn };
    let (skew, side) = (seconds(skew.as_secs_f64()), if *is_ahead { "ahead of" } else { "behind" });
    outcome
        .of("clocks", format!("that of {address} is {skew} {side} this machine's"))
        .advise("run NTP on the database's nodes, on Pilotfish's and on the clients'")
}

fn datacenter(session: &Session, chosen: &str, is_given: bool) -> Finding {
    let all = Vec::from_iter(datacenters(session));
    if is_given || all.len() == 1 {
        return Pass.of("datacenter", format!("Pilotfish reads only from {chosen}"));
    }
    let detail = format!(
        "of {}, Pilotfish reads only from {chosen}, because the first node in --db to answer is there",
        all.join(", ")
    );
    Warn.of("datacenter", detail)
        .advise("set --db-datacenter to the one whose coordinators call this Pilotfish")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(address: &str, plugin: Plugin, clock_ms: i64) -> Survey {
        Survey {
            address: address.to_owned(),
            cassandra_version: "5.0.9".to_owned(),
            scylladb_version: Err(AskError::NoTable),
            plugin,
            skew: skew(Timestamp(0), Timestamp(1000 * clock_ms), Timestamp(400_000)),
        }
    }

    #[test]
    fn each_node_whose_plugin_is_amiss_is_named() {
        let plugin = |dialect: &str, has_storage_hook, has_engines| Plugin::Present {
            dialect: dialect.to_owned(),
            has_storage_hook,
            has_engines,
        };
        let nodes = [
            node("a", plugin("CASSANDRA", true, true), 0),
            node("b", Plugin::Missing, 0),
            node("c", plugin("CASSANDRA", false, true), 0),
            node("d", plugin("CASSANDRA", true, false), 0),
            node("e", plugin("SCYLLADB", true, true), 0),
        ];
        let findings = plugins(&nodes, Product::Cassandra);
        assert_eq!(
            findings
                .iter()
                .filter(|it| it.outcome == Fail)
                .map(|it| &it.detail)
                .collect::<Vec<_>>(),
            [
                "b does not run the plugin",
                "c logs no writes",
                "d knows of no engine",
                "e has another dialect"
            ]
        );
        assert!(plugins(&[node("a", Plugin::Older, 0)], Product::ScyllaDb(None)).is_empty());
    }

    #[test]
    fn a_slow_round_trip_is_not_taken_for_skew() {
        let judge = |clock_ms| clock(&node("a", Plugin::Older, clock_ms));
        assert_eq!([390, 700, -1500].map(|it| judge(it).outcome), [Pass, Warn, Fail]);
        assert_eq!(judge(-1500).detail, "that of a is 1.5 s behind this machine's");
    }
}
