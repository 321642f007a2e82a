//! Refusing what was left out of this build. Cargo's default features leave out nothing.

use std::ffi::OsString;

/// Something was asked for that needs the named Cargo feature.
#[derive(Debug, thiserror::Error)]
#[error(
    "this pilotfish was built without the `{0}` feature; for a complete one, run \
     `cargo install --locked --path .` in the checkout"
)]
pub(crate) struct LeftOut(pub(crate) &'static str);

/// Left out of this build
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
#[allow(dead_code, reason = "a complete build has no such subcommand")]
pub(crate) struct Args {
    /// Any words are taken, so that the refusal is about the subcommand and not about its flags.
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, hide = true)]
    words: Vec<OsString>,
}
