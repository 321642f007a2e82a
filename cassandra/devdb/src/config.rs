//! Turns [`Options`] into `cassandra.yaml` and JVM arguments.
//!
//! Paths are relative to the node's folder, where the JVM runs, so the folder can have any name.

use std::collections::BTreeMap;

use crate::{Options, Profile};

pub(crate) const YAML_FILE: &str = "cassandra.yaml";
pub(crate) const TRIGGERS_FOLDER: &str = "triggers";

const SYNC_MODE: &str = "commitlog_sync";

pub(crate) fn yaml(options: &Options, storage_port: u16) -> String {
    let (cql_port, storage_port) = (options.cql_port.to_string(), storage_port.to_string());
    let address = options.address().to_string();
    let seeds = format!(
        "[{{class_name: org.apache.cassandra.locator.SimpleSeedProvider, \
         parameters: [{{seeds: '127.0.0.1:{storage_port}'}}]}}]"
    );
    let mut keys = BTreeMap::from([
        ("cluster_name", "Pilotfish"),
        ("partitioner", "org.apache.cassandra.dht.Murmur3Partitioner"),
        ("endpoint_snitch", "SimpleSnitch"),
        ("listen_address", &address),
        ("rpc_address", &address),
        ("native_transport_port", &cql_port),
        ("storage_port", &storage_port),
        ("seed_provider", &seeds),
        ("num_tokens", "4"),
        ("auto_snapshot", "false"),
        (SYNC_MODE, "periodic"),
        // Otherwise a statement's id can change just after start-up, which drivers do not forgive.
        ("force_new_prepared_statement_behaviour", "true"),
        // A batch of a dozen embeddings is over Cassandra's default; these are ScyllaDB's.
        ("batch_size_warn_threshold", "128KiB"),
        ("batch_size_fail_threshold", "1024KiB"),
    ]);
    if options.logins {
        keys.insert("authenticator", "PasswordAuthenticator");
        keys.insert("authorizer", "CassandraAuthorizer");
    }
    keys.extend(options.yaml.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    // Cassandra demands a period in this mode and refuses one in the others.
    if keys[SYNC_MODE] == "periodic" {
        keys.entry("commitlog_sync_period").or_insert("10000ms");
    }
    keys.iter().map(|(key, value)| format!("{key}: {value}\n")).collect()
}

/// Of two values for one property the JVM takes the later, so the caller's come last.
pub(crate) fn jvm_arguments(options: &Options) -> Vec<String> {
    let profile: &[&str] = match options.profile {
        Profile::Dev => &["-Xms2g", "-Xmx2g", "-XX:+UseG1GC"],
        Profile::Test => &["-Xms384m", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"],
    };
    let mut properties = vec![
        ("cassandra.config", format!("file:{YAML_FILE}")),
        ("cassandra.storagedir", ".".to_owned()),
        ("cassandra.triggers_dir", TRIGGERS_FOLDER.to_owned()),
        ("pilotfish.primary_uri", options.engine_uris.join(",")),
    ];
    if options.profile == Profile::Test {
        properties.push(("cassandra.auth_bcrypt_gensalt_log2_rounds", "4".to_owned()));
    }
    if options.member.is_some() {
        properties.push(("pilotfish.local", "false".to_owned()));
        // A joining node must hear from the others, who gossip once a second.
        properties.push(("cassandra.ring_delay_ms", "3000".to_owned()));
    }
    let must_survive_kill = options.yaml.iter().any(|(key, _)| key == SYNC_MODE);
    if options.profile == Profile::Test && !must_survive_kill {
        properties.push(("cassandra.unsafesystem", "true".to_owned()));
        properties.push(("cassandra.test.flush_local_schema_changes", "false".to_owned()));
    }
    properties.extend(options.properties.iter().map(|(key, value)| (key.as_str(), value.clone())));
    let properties = properties.iter().map(|(key, value)| format!("-D{key}={value}"));
    profile.iter().map(|&flag| flag.to_owned()).chain(properties).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batch_sync_makes_a_test_node_durable() {
        let mut options = Options { profile: Profile::Test, ..Options::new("node", 9042) };
        let takes_shortcuts =
            |options: &Options| jvm_arguments(options).iter().any(|a| a.contains("unsafesystem"));
        assert!(takes_shortcuts(&options));

        options.yaml.push((SYNC_MODE.to_owned(), "batch".to_owned()));
        let yaml = yaml(&options, 7000);
        assert!(yaml.contains("commitlog_sync: batch\n") && !yaml.contains("period"), "{yaml}");
        assert!(!takes_shortcuts(&options));
    }
}
