//! Settings from variables: ours, and those of ScyllaDB's Vector Store, so that a deployment of it
//! can be pointed at Pilotfish unchanged.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Arg;

use super::flag::{self, Value};

const THEIR_PREFIX: &str = "VECTOR_STORE_";

/// Other names for our settings.
const SYNONYMS: &[(&str, &str)] = &[
    ("VECTOR_STORE_URI", "listen"),
    ("VECTOR_STORE_TLS_CERT_PATH", "tls-cert"),
    ("VECTOR_STORE_TLS_KEY_PATH", "tls-key"),
    ("VECTOR_STORE_TLS_FILE_CHECK_INTERVAL", "tls-check-interval"),
    ("VECTOR_STORE_MTLS_URI", "mtls-listen"),
    ("VECTOR_STORE_MTLS_CA_CERT_PATH", "mtls-ca-file"),
    ("VECTOR_STORE_SCYLLADB_URI", "db"),
    ("VECTOR_STORE_SCYLLADB_USERNAME", "db-user"),
    ("VECTOR_STORE_SCYLLADB_PASSWORD_FILE", "db-password-file"),
    ("VECTOR_STORE_SCYLLADB_CERTIFICATE_FILE", "db-ca-file"),
    ("VECTOR_STORE_CQL_CONNECTION_TIMEOUT", "db-connect-timeout"),
    ("VECTOR_STORE_CQL_KEEPALIVE_INTERVAL", "db-keepalive-interval"),
    ("VECTOR_STORE_CQL_KEEPALIVE_TIMEOUT", "db-keepalive-timeout"),
    ("VECTOR_STORE_CQL_TCP_KEEPALIVE_INTERVAL", "db-tcp-keepalive-interval"),
    ("VECTOR_STORE_CQL_PREFERRED_DATACENTER", "db-datacenter"),
    ("VECTOR_STORE_CQL_PREFERRED_RACK", "db-rack"),
    ("VECTOR_STORE_CQL_URI_TRANSLATION_MAP", "db-address-map"),
    ("VECTOR_STORE_THREADS", "workers"),
    ("VECTOR_STORE_THREADS", "build-threads"),
    ("VECTOR_STORE_MEMORY_LIMIT", "memory-limit"),
    ("VECTOR_STORE_MONITOR_INDEXES_INTERVAL", "discovery-interval"),
    ("VECTOR_STORE_DISABLE_COLORS", "no-color"),
    ("RUST_LOG", "log"),
];

/// The process's variables, over those of `.env` in the working directory.
pub(super) struct Environment {
    variables: BTreeMap<String, String>,
    unreadable_lines: usize,
}

impl Environment {
    pub(super) fn read() -> Self {
        let mut variables = BTreeMap::new();
        let mut unreadable_lines = 0;
        // The file is often another program's, so a fault in it is no reason to stop.
        let text = std::fs::read(".env").unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        for line in dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes()) {
            match line {
                Ok((name, value)) => _ = variables.insert(name, value),
                Err(_) => unreadable_lines += 1,
            }
        }
        variables.extend(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }));
        variables.retain(|_, value| !value.is_empty());
        Self { variables, unreadable_lines }
    }

    pub(super) fn config(&self) -> Option<PathBuf> {
        self.variables.get("PILOTFISH_CONFIG").map(PathBuf::from)
    }

    pub(super) fn get(&self, setting: &Arg) -> Option<Value> {
        let ours = setting.get_env().and_then(|name| name.to_str());
        let synonyms = SYNONYMS.iter().filter(|(_, name)| *name == flag::name(setting));
        ours.into_iter().chain(synonyms.map(|(variable, _)| *variable)).find_map(|variable| {
            let value = self.variables.get(variable)?;
            Some(Value { place: variable.to_owned(), items: vec![value.clone()] })
        })
    }

    /// Names variables only: their values, and a line that cannot be read, may be secrets.
    pub(super) fn warnings(&self) -> Vec<String> {
        let used = |name: &str| SYNONYMS.iter().any(|(variable, _)| *variable == name);
        let ignored =
            self.variables.keys().filter(|name| name.starts_with(THEIR_PREFIX) && !used(name));
        let mut warnings: Vec<_> =
            ignored.map(|name| format!("{name} is ignored: {}", why_ignored(name))).collect();
        if self.unreadable_lines > 0 {
            let lines = self.unreadable_lines;
            warnings.push(format!(".env has {lines} unreadable line(s); quote values with spaces"));
        }
        warnings
    }
}

fn why_ignored(variable: &str) -> &'static str {
    match variable.trim_start_matches(THEIR_PREFIX) {
        "CDC_SAFETY_INTERVAL"
        | "CDC_SLEEP_INTERVAL"
        | "CDC_FINE_SAFETY_INTERVAL"
        | "CDC_FINE_SLEEP_INTERVAL" => "polling adapts to the writes; see --late-horizon",
        "MEMORY_USAGE_CHECK_INTERVAL" | "INDEX_STATUS_UPDATE_INTERVAL" => {
            "Pilotfish has no such interval to set"
        }
        "FULLTEXT_INDEXES" => "Pilotfish does not serve full-text indexes",
        "OPENSEARCH_URI" | "USE_DISKANN" | "DISKANN_ALPHA" => "see --engine for the back ends",
        _ => "Pilotfish has no such setting",
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_synonym_names_a_setting_of_serve() {
        let root = Cli::command();
        let serve = root.find_subcommand("serve").unwrap();
        for (variable, name) in SYNONYMS {
            assert!(
                flag::settings(serve).any(|setting| flag::name(setting) == *name),
                "{variable}"
            );
        }
    }
}
