//! `pilotfish bench index` alone, which is far quicker to build than the whole command.

use std::process::ExitCode;

use clap::Parser;
use pilotfish_measure::index;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: index::Args,
}

fn main() -> ExitCode {
    match index::run(&Command::parse().args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
