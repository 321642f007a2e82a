//! Gathers settings from the command line, the environment, `.env` and the TOML file.
//!
//! A setting is any flag that has a `PILOTFISH_*` variable. One that the command line lacks is
//! looked up in the other sources and added to the command line, so that each setting has one
//! name, one parser and one line of help, wherever its value comes from.

mod environment;
mod file;
mod flag;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Command, CommandFactory, Parser};
use pilotfish_actors::IndexSettings;
use pilotfish_model::IndexName;

use self::environment::Environment;
use self::file::File;
use crate::args::IndexArgs;
use crate::cli::Cli;

/// Why the settings cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SettingsError {
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("{} is not valid TOML", path.display())]
    Toml { path: PathBuf, source: Box<toml::de::Error> },
    #[error("{place} is not a setting; {hint}")]
    Unknown { place: String, hint: &'static str },
    #[error("{place} is invalid: {reason}")]
    Invalid { place: String, reason: String },
}

/// What the sources hold that no flag can.
pub(crate) struct Extras {
    file: File,
    /// Things to tell the operator at start, such as variables that have no effect.
    pub(crate) warnings: Vec<String>,
}

impl Extras {
    /// The settings of each index that has a section in the file.
    pub(crate) fn indexes(
        &self,
        defaults: &IndexArgs,
    ) -> Result<HashMap<IndexName, IndexSettings>, SettingsError> {
        self.file.indexes(defaults)
    }
}

/// Reads every source. Help and mistakes on the command line end the process, in clap's way.
pub(crate) fn parse() -> Result<(Cli, Extras), SettingsError> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let mut root = Cli::command().ignore_errors(true);
    let given = root.try_get_matches_from_mut(&words).unwrap_or_else(|help| help.exit());
    let (command, matches) = innermost(&root, &given);

    let environment = Environment::read()?;
    let path = given.get_one::<PathBuf>("config").cloned().or_else(|| environment.config());
    let file = path.map(|path| File::read(path, &root)).transpose()?.unwrap_or_default();

    let mut added = Vec::new();
    for setting in flag::settings(command) {
        let source = matches.value_source(setting.get_id().as_str());
        if source.is_none_or(|source| source == ValueSource::DefaultValue)
            && let Some(value) = environment.get(setting).or_else(|| file.get(setting))
        {
            added.extend(value.as_flags(setting)?.into_iter().map(OsString::from));
        }
    }
    let end_of_flags = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end_of_flags..end_of_flags, added);
    Ok((Cli::parse_from(words), Extras { file, warnings: environment.warnings() }))
}

fn innermost<'a>(command: &'a Command, matches: &'a ArgMatches) -> (&'a Command, &'a ArgMatches) {
    matches
        .subcommand()
        .and_then(|(name, matches)| Some(innermost(command.find_subcommand(name)?, matches)))
        .unwrap_or((command, matches))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_is_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn every_flag_of_serve_is_documented_and_has_the_variable_of_its_name() {
        let manual = include_str!("../../docs/configuration.md");
        let root = Cli::command();
        for flag in root.find_subcommand("serve").unwrap().get_arguments() {
            assert!(manual.contains(&format!("`{}`", flag::name(flag))), "{flag}");
            let name = flag.get_long().unwrap().to_uppercase().replace('-', "_");
            assert_eq!(flag.get_env(), Some(format!("PILOTFISH_{name}").as_ref()));
        }
    }
}
