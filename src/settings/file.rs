//! Settings from the TOML file: flags' names as keys, and a section for each index that differs.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use clap::{Arg, Args, Command, FromArgMatches};
use pilotfish_actors::IndexSettings;
use pilotfish_model::IndexName;

use super::SettingsError;
use super::flag::{self, Value};
use crate::args::{IndexArgs, values};

const SECTION_FORM: &str = "a section for one index starts with [index.\"KEYSPACE.INDEX\"]";

#[derive(Default)]
pub(super) struct File {
    top: Section,
    indexes: BTreeMap<IndexName, Section>,
}

#[derive(Default)]
struct Section {
    /// Where it is, for messages.
    place: String,
    values: BTreeMap<String, toml::Value>,
}

impl File {
    /// Refuses keys that no subcommand of `root` knows, so that one file can serve them all.
    pub(super) fn read(path: PathBuf, root: &Command) -> Result<Self, SettingsError> {
        let text = std::fs::read_to_string(&path)
            .map_err(|source| SettingsError::Read { path: path.clone(), source })?;
        let mut table: toml::Table = toml::from_str(&text)
            .map_err(|source| SettingsError::Toml { path: path.clone(), source: source.into() })?;
        let path = path.display();
        let misshapen = |key: &str| SettingsError::Invalid {
            place: format!("`{key}` in {path}"),
            reason: SECTION_FORM.to_owned(),
        };

        let sections = match table.remove("index") {
            None => toml::Table::new(),
            Some(toml::Value::Table(sections)) => sections,
            Some(_) => return Err(misshapen("index")),
        };
        let mut indexes = BTreeMap::new();
        for (key, section) in sections {
            let (Ok(name), toml::Value::Table(section)) = (values::index_name(&key), section)
            else {
                return Err(misshapen(&format!("index.{key}")));
            };
            let section = Section::new(format!("[index.{key:?}] of {path}"), section)?;
            section
                .check(&index_command(), "`pilotfish serve --help` lists those of each index")?;
            indexes.insert(name, section);
        }
        let top = Section::new(path.to_string(), table)?;
        top.check(root, "the keys are the names of the flags in `pilotfish serve --help`")?;
        Ok(Self { top, indexes })
    }

    pub(super) fn get(&self, setting: &Arg) -> Option<Value> {
        self.top.get(setting)
    }

    pub(super) fn indexes(
        &self,
        defaults: &IndexArgs,
    ) -> Result<HashMap<IndexName, IndexSettings>, SettingsError> {
        let resolve = |section: &Section| {
            let command = index_command();
            let mut flags = Vec::new();
            for setting in flag::settings(&command) {
                flags.extend(
                    section.get(setting).map_or(Ok(vec![]), |value| value.as_flags(setting))?,
                );
            }
            // What the section leaves out keeps the value that all indexes have.
            let mut args = defaults.clone();
            command
                .mut_args(|flag| flag.default_value(None).env(None))
                .try_get_matches_from(flags)
                .and_then(|matches| args.update_from_arg_matches(&matches))
                .map_err(|error| SettingsError::Invalid {
                    place: section.place.clone(),
                    reason: error.kind().to_string(),
                })?;
            Ok(args.settings())
        };
        self.indexes.iter().map(|(name, section)| Ok((name.clone(), resolve(section)?))).collect()
    }
}

fn index_command() -> Command {
    IndexArgs::augment_args_for_update(Command::new("index").no_binary_name(true))
}

impl Section {
    /// Takes `late_horizon` for `late-horizon`, since TOML is written both ways.
    fn new(place: String, table: toml::Table) -> Result<Self, SettingsError> {
        let mut values = BTreeMap::new();
        for (key, value) in table {
            if values.insert(key.replace('_', "-"), value).is_some() {
                let reason = "it is set twice".to_owned();
                return Err(SettingsError::Invalid {
                    place: format!("`{key}` in {place}"),
                    reason,
                });
            }
        }
        Ok(Self { place, values })
    }

    fn place_of(&self, key: &str) -> String {
        format!("`{key}` in {}", self.place)
    }

    fn check(&self, command: &Command, hint: &'static str) -> Result<(), SettingsError> {
        match self.values.keys().find(|key| !knows(command, key)) {
            Some(key) => Err(SettingsError::Unknown { place: self.place_of(key), hint }),
            None => Ok(()),
        }
    }

    fn get(&self, setting: &Arg) -> Option<Value> {
        let key = flag::name(setting);
        let items = match self.values.get(key)? {
            toml::Value::Array(items) if setting.get_value_delimiter().is_some() => {
                items.iter().map(text).collect()
            }
            value => vec![text(value)],
        };
        Some(Value { place: self.place_of(key), items })
    }
}

fn knows(command: &Command, key: &str) -> bool {
    flag::settings(command).any(|setting| flag::name(setting) == key)
        || command.get_subcommands().any(|command| knows(command, key))
}

/// As it would be typed after the flag. A table becomes JSON, which `db-address-map` takes.
fn text(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        other => serde_json::to_string(other).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn an_index_section_overrides_only_what_it_names() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let text = "[index.\"shop.a\"]\nfresh = false\nscan_rate = 9\n[index.\"shop.b\"]\n";
        std::fs::write(&path, text).unwrap();
        let given = IndexArgs::augment_args(Command::new("serve")).get_matches_from([
            "serve",
            "--fresh",
            "--late-horizon=7s",
        ]);
        let defaults = IndexArgs::from_arg_matches(&given).unwrap();

        let file = File::read(path.to_path_buf(), &Cli::command()).unwrap();
        let indexes = file.indexes(&defaults).unwrap();
        let of = |name| {
            let settings = &indexes[&values::index_name(name).unwrap()];
            (settings.fresh, settings.scan_rate, settings.late_horizon)
        };
        assert_eq!(of("shop.a"), (false, Some(9), Duration::from_secs(7)));
        assert_eq!(of("shop.b"), (true, None, Duration::from_secs(7)));
    }
}
