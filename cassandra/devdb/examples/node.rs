//! Runs a test node until Ctrl-C: `node DIR CQL_PORT ENGINE_URI [PROPERTY=VALUE]...`

use std::process::ExitCode;

use pilotfish_devdb::{Node, Options, Profile};

const USAGE: &str = "usage: node DIR CQL_PORT ENGINE_URI [PROPERTY=VALUE]...";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let result = run().await.inspect_err(|error| eprintln!("{error}"));
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn run() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [dir, port, engine_uri, properties @ ..] = arguments.as_slice() else {
        return Err(USAGE.into());
    };
    let mut options = Options::new(dir, port.parse()?);
    options.profile = Profile::Test;
    options.engine_uris = vec![engine_uri.clone()];
    for property in properties {
        let (key, value) = property.split_once('=').ok_or(USAGE)?;
        options.properties.push((key.to_owned(), value.to_owned()));
    }

    let mut node = Node::start(&options).await?;
    println!("ready on 127.0.0.1:{port}, logging to {}", node.log_path().display());
    tokio::select! {
        error = node.exited() => Err(error.into()),
        _ = tokio::signal::ctrl_c() => Ok(node.stop().await?),
    }
}
