//! Parsers for the values of flags. Their errors finish the sentence "invalid value ...:".

use std::collections::HashMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use ipnet::IpNet;
use pilotfish_http_api::Token;
use pilotfish_model::{IndexName, TARGET_RECALLS};
use reqwest::Url;

/// Far beyond any use, and far short of overflowing a clock that it is added to.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);

/// More threads than any machine has cores is a slip of the finger.
pub(crate) const MOST_THREADS: u64 = 4096;

/// `250ms`, `2m` or `0s`.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text)
        .map_err(|error| format!("{error}; write it like 250ms, 30s or 2m"))?;
    if duration > LONGEST { Err("it must be under ten years".into()) } else { Ok(duration) }
}

/// A duration that something waits for or repeats at, where zero would spin or always fail.
pub(crate) fn interval(text: &str) -> Result<Duration, String> {
    let interval = duration(text)?;
    if interval < Duration::from_millis(1) {
        Err("it must be 1ms or more".into())
    } else {
        Ok(interval)
    }
}

/// A default as `--help` shows it.
pub(crate) fn shown(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}

/// `8GiB`, `500MB`, or bytes.
pub(crate) fn size(text: &str) -> Result<u64, String> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() > 0 => Ok(size.as_u64()),
        _ => Err("write a size above zero, like 8GiB or 500MB".into()),
    }
}

/// A number from 0 to 1.
pub(crate) fn share(text: &str) -> Result<f64, String> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "write a number from 0 to 1".into())
}

/// A recall that an index can aim at.
pub(crate) fn target_recall(text: &str) -> Result<f64, String> {
    let (low, high) = TARGET_RECALLS.into_inner();
    let target = text.parse().ok().filter(|target| TARGET_RECALLS.contains(target));
    target.ok_or_else(|| format!("write a number from {low} to {high}, like 0.95"))
}

/// A whole number from `least` to `most`.
pub(crate) fn count(least: u64, most: u64) -> clap::builder::RangedU64ValueParser<usize> {
    (least..=most).into()
}

/// `HOST:PORT` to listen on. IPv4 comes first, because coordinators take no IPv6 literal.
pub(crate) fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let hint = "write HOST:PORT, like 127.0.0.1:6080";
    let found = text.to_socket_addrs().map_err(|error| format!("{error}; {hint}"))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| hint.into())
}

/// Also takes a bare `HOST:PORT`, as `--listen` does.
pub(crate) fn service_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let url = if text.contains("://") { text.parse() } else { format!("http://{text}").parse() };
    url.ok()
        .filter(|url: &Url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| "write a URL like http://127.0.0.1:6080".into())
}

/// An address, or a network in CIDR form.
pub(crate) fn network(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    let network = text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
    network.map_err(|_| "write an address or a network, like 10.0.0.5 or 10.0.0.0/24".into())
}

/// A JSON object from `ip:port` to `ip:port`.
pub(crate) fn address_map(text: &str) -> Result<HashMap<SocketAddr, SocketAddr>, String> {
    serde_json::from_str(text)
        .map_err(|error| format!(r#"{error}; write {{"10.0.0.5:9042": "192.0.2.5:19042"}}"#))
}

/// `KEYSPACE.INDEX`, as stored: case-sensitive and unquoted.
pub(crate) fn index_name(text: &str) -> Result<IndexName, String> {
    match text.split_once('.') {
        Some((keyspace, index)) if !keyspace.is_empty() && !index.is_empty() => {
            Ok(IndexName { keyspace: keyspace.to_owned(), index: index.to_owned() })
        }
        _ => Err("write KEYSPACE.INDEX; `pilotfish status` lists them".into()),
    }
}

/// Secrets come from files, because flags and variables show in process listings.
pub(crate) fn read_secret(path: &Path) -> anyhow::Result<String> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

pub(crate) fn read_token(path: &Path) -> anyhow::Result<Token> {
    Token::new(&read_secret(path)?).with_context(|| format!("cannot use {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_with_or_without_a_unit() {
        assert_eq!(size("1073741824"), Ok(1 << 30));
        assert_eq!(size("1GiB"), Ok(1 << 30));
        assert_eq!(size("1.5 GB"), Ok(1_500_000_000));
        assert!(size("0").is_err() && size("-1").is_err() && size("lots").is_err());
    }

    #[test]
    fn an_interval_is_neither_zero_nor_endless() {
        assert_eq!(interval("250ms"), Ok(Duration::from_millis(250)));
        assert!(interval("0s").is_err() && interval("500years").is_err() && interval("5").is_err());
    }

    #[test]
    fn a_share_is_a_number_from_zero_to_one() {
        assert_eq!(share("0.01"), Ok(0.01));
        assert!(share("NaN").is_err() && share("1.5").is_err() && share("-0.1").is_err());
    }
}
