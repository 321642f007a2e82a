//! Help, completions, and what a mistake is answered with.

use crate::support::Sandbox;

#[tokio::test]
async fn every_command_shows_examples() {
    let commands = "serve,dev,doctor,status,verify,explain,completions,bench,bench http,bench cql,";
    for command in commands.split(',') {
        Sandbox::new().run(&format!("{command} --help")).await.assert(0, "Examples:\n  ");
    }
}

#[tokio::test]
async fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Sandbox::new().run(&format!("completions {shell}")).await.assert(0, "memory-limit");
    }
}

#[tokio::test]
async fn a_bad_setting_is_named_where_it_was_given() {
    let mut sandbox = Sandbox::new();
    let serve = format!("serve --db {} --listen 127.0.0.1:0", sandbox.silent_db());
    for (file, message) in [
        ("memory_limt = 1", "`memory-limt` in p.toml is not a setting"),
        ("late-horizon = 60", "`late-horizon` in p.toml is invalid: \"60\": "),
        ("no-yield = \"yes\"", "not one of true, false"),
        ("workers = ", "p.toml is not valid TOML"),
        ("[index.shop.a]\nfresh = true", "[index.\"KEYSPACE.INDEX\"]"),
        (
            "[index.\"shop.a\"]\nlisten = 1",
            "`listen` in [index.\"shop.a\"] of p.toml is not a setting",
        ),
        (
            "[index.\"shop.a\"]\nscan-rate = 0",
            "`scan-rate` in [index.\"shop.a\"] of p.toml is invalid",
        ),
        ("tls-cert = \"a.pem\"", "--tls-key"),
        ("shard = \"3/3\"", "I from 0 to N - 1"),
        ("shard = \"0/3\"", "--peers"),
        ("peers = [\"127.0.0.1:1\"]", "--shard"),
        ("peers = [\"ftp://127.0.0.1\"]", "write a URL like"),
        ("token-file = \"none\"", "cannot read none"),
        ("token-file = \"p.toml\"", "at least 16 printable"),
    ] {
        sandbox.write("p.toml", file);
        sandbox.run(&format!("{serve} --config p.toml")).await.assert(2, message);
    }
    sandbox.run(&format!("{serve} --workers 0")).await.assert(2, "--workers");
    sandbox.set("VECTOR_STORE_MEMORY_LIMIT", "lots");
    sandbox.run(&serve).await.assert(2, "VECTOR_STORE_MEMORY_LIMIT is invalid");
}

#[tokio::test]
async fn an_address_in_use_is_named() {
    let sandbox = Sandbox::new();
    let taken = sandbox.silent_db();
    for command in [format!("serve --db {taken}"), "dev --dir node".to_owned()] {
        let outcome = sandbox.run(&format!("{command} --listen {taken}")).await;
        outcome.assert(2, &format!("cannot listen on {taken}"));
    }
}
