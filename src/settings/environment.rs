//! Settings from variables: ours, and those of ScyllaDB's Vector Store, so that a deployment of it
//! can be pointed at Pilotfish unchanged.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Arg;

use super::SettingsError;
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
    /// The numbers of the lines of `.env` that cannot be read.
    unreadable_lines: Vec<usize>,
}

impl Environment {
    pub(super) fn read() -> Result<Self, SettingsError> {
        let bytes = std::fs::read(".env").unwrap_or_default();
        let Self { mut variables, unreadable_lines } =
            Self::parse(&encoding_rs::UTF_8.decode(&bytes).0)?;
        variables.extend(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }));
        variables.retain(|_, value| !value.is_empty());
        Ok(Self { variables, unreadable_lines })
    }

    /// The file is often another program's, so a bad line is an error only if it costs a setting.
    fn parse(text: &str) -> Result<Self, SettingsError> {
        let (mut variables, mut unreadable_lines) = (BTreeMap::new(), Vec::new());
        let line_of = |part: &str| text.split(part).next().unwrap_or(text).split('\n').count();
        for entry in dotenvy::from_read_iter(text.as_bytes()) {
            match entry {
                Ok((name, value)) => _ = variables.insert(name, value),
                Err(dotenvy::Error::LineParse(part, _)) => unreadable_lines.push(line_of(&part)),
                Err(_) => {}
            }
        }
        let names = text
            .lines()
            .map(|line| Some(line.split_once('=')?.0.trim().trim_start_matches("export ")));
        let mut ours = names
            .zip(1..)
            .filter_map(|(name, line)| Some((name.filter(|name| is_setting(name))?, line)));
        let Some((lost, line)) = ours.find(|(name, _)| !variables.contains_key(*name)) else {
            return Ok(Self { variables, unreadable_lines });
        };
        // Two stray quotes make one value of all the lines between them.
        let holder = variables.iter().find(|(_, value)| value.contains(&format!("{lost}=")));
        let cause = holder.map(|(name, _)| line_of(&format!("{name}=")));
        let cause = cause.or(unreadable_lines.into_iter().rfind(|bad| *bad <= line));
        Err(SettingsError::Invalid {
            place: format!("line {} of .env", cause.unwrap_or(line)),
            reason: format!(
                "{lost} would be lost; put a value with a space or an apostrophe in double quotes"
            ),
        })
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
        warnings.extend(
            self.unreadable_lines.iter().map(|line| {
                format!("line {line} of .env cannot be read; quote values with spaces")
            }),
        );
        warnings
    }
}

fn is_setting(name: &str) -> bool {
    name.starts_with("PILOTFISH_") || SYNONYMS.iter().any(|(variable, _)| *variable == name)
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
        "FULLTEXT_INDEXES" => "full-text indexes are always served",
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
    fn a_bad_line_stops_the_program_only_if_it_costs_a_setting() {
        for (text, line) in [
            ("GREETING=it's me\nPILOTFISH_FRESH=true\n", 1),
            ("A=1\nB=it's\nexport PILOTFISH_FRESH=true\nC=it's\n", 2),
            ("A=x y\n\nPILOTFISH_FRESH=yes please\n", 3),
        ] {
            let error = Environment::parse(text).err().unwrap().to_string();
            assert!(error.starts_with(&format!("line {line} of .env")), "{error}");
            assert!(error.contains("PILOTFISH_FRESH would be lost"), "{error}");
        }
        let read = Environment::parse("PILOTFISH_FRESH=true\nGREETING=it's me\n").unwrap();
        assert_eq!(read.variables["PILOTFISH_FRESH"], "true");
        assert!(read.warnings()[0].starts_with("line 2 of .env cannot be read"));
    }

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
