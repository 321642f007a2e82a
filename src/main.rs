//! The `pilotfish` command: flags, wiring, and a module for each subcommand.

// Helpers that only the left-out subcommands call. The complete build finds code that is truly dead.
#![cfg_attr(not(all(feature = "bench", feature = "loader")), allow(dead_code))]

mod args;
mod cli;
mod client;
mod commands;
mod left_out;
mod output;
mod running;
mod sample;
mod settings;
mod signals;

use std::io;
use std::process::ExitCode;

/// As clap exits on a bad flag. Status 1 is for a command that ran and found something amiss.
const COULD_NOT_RUN: u8 = 2;

fn main() -> ExitCode {
    // Fails only if a provider is already installed, which serves as well.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match settings::parse().map_err(anyhow::Error::from).and_then(|(cli, rest)| cli.run(&rest)) {
        Ok(status) => status,
        Err(error) if reader_has_gone(&error) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(COULD_NOT_RUN)
        }
    }
}

/// As in `pilotfish status | head -1`, which needs no message.
fn reader_has_gone(error: &anyhow::Error) -> bool {
    error.chain().count() == 1
        && error.downcast_ref().is_some_and(|io: &io::Error| io.kind() == io::ErrorKind::BrokenPipe)
}
