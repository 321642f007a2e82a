//! Turns a value from a file or a variable into the flags that say the same.

use std::error::Error;

use clap::{Arg, Command};

use super::SettingsError;

/// The flags of a command that can also be set from elsewhere.
pub(super) fn settings(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|flag| flag.get_env().is_some() && !flag.is_global_set())
}

pub(super) fn name(setting: &Arg) -> &str {
    setting.get_long().unwrap_or_default()
}

/// A setting's value as text, and where it was found.
pub(super) struct Value {
    pub(super) place: String,
    pub(super) items: Vec<String>,
}

impl Value {
    /// Checks the value first, so that an error names its place and not a flag that nobody typed.
    pub(super) fn as_flags(&self, setting: &Arg) -> Result<Vec<String>, SettingsError> {
        let name = name(setting);
        let mut flags = Vec::new();
        for item in &self.items {
            check(setting, item)
                .map_err(|reason| SettingsError::Invalid { place: self.place.clone(), reason })?;
            if setting.get_action().takes_values() {
                flags.push(format!("--{name}={item}"));
            } else if item == "true" {
                flags.push(format!("--{name}"));
            }
        }
        Ok(flags)
    }
}

fn check(setting: &Arg, item: &str) -> Result<(), String> {
    let parser = setting.get_value_parser();
    let alone = Arg::new("value")
        .value_parser(parser.clone())
        .value_delimiter(setting.get_value_delimiter())
        .num_args(1);
    let Err(error) = Command::new("check").arg(alone).try_get_matches_from(["check", "--", item])
    else {
        return Ok(());
    };
    Err(match (error.source(), parser.possible_values()) {
        (_, Some(choices)) => {
            let choices: Vec<_> = choices.map(|choice| choice.get_name().to_owned()).collect();
            format!("{item:?} is not one of {}", choices.join(", "))
        }
        (Some(cause), None) => format!("{item:?}: {cause}"),
        (None, None) => format!("{item:?}: {}", error.kind()),
    })
}
