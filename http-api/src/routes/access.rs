//! Who may do what.
//!
//! ScyllaDB's coordinator cannot send credentials, so searching is open to whoever may connect,
//! unless searches are guarded. Routes that change state, start heavy work or show rows' keys are for
//! operators: callers with the token, or on this machine. A browser on this machine also runs other
//! sites' scripts, so a request that a foreign page made is refused, and so is one that came to
//! loopback under a foreign name, as it does after DNS rebinding.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

use crate::app::App;
use crate::config::Token;
use crate::error::ApiError;

/// The other end of a connection.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caller {
    pub(crate) address: IpAddr,
    pub(crate) transport: Transport,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transport {
    /// The server has no certificate.
    Clear,
    /// The server has a certificate, and the caller did not use it.
    ClearBesideTls,
    Tls,
    /// The caller has shown a certificate.
    MutualTls,
}

/// Proof that the caller is an operator.
pub(super) struct Operator;

/// Proof that the caller may search.
pub(super) struct Client;

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        Self::check(caller(head)?, &head.headers, app.token.as_ref())
    }
}

impl Operator {
    fn check(caller: Caller, headers: &HeaderMap, token: Option<&Token>) -> Result<Self, ApiError> {
        if from_another_origin(headers) {
            return Err(ApiError::OtherOrigin);
        }
        if is_local(caller, headers) {
            return Ok(Self);
        }
        match token {
            None => Err(ApiError::NotLocal),
            Some(_) if caller.transport == Transport::ClearBesideTls => Err(ApiError::ClearText),
            Some(token) if bearer(headers).is_some_and(|offered| token.matches(offered)) => {
                Ok(Self)
            }
            Some(_) => Err(ApiError::NoToken),
        }
    }
}

impl FromRequestParts<Arc<App>> for Client {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let caller = caller(head)?;
        if caller.transport == Transport::ClearBesideTls {
            return Err(ApiError::ClearText);
        }
        let offered = app.token.as_ref().zip(bearer(&head.headers));
        let has_token = || offered.is_some_and(|(token, offered)| token.matches(offered));
        if app.guards_searches && caller.transport != Transport::MutualTls && !has_token() {
            return Err(ApiError::Unproven);
        }
        // Browsers name an origin on every POST, and coordinators on none.
        if head.headers.contains_key(header::ORIGIN) {
            Operator::check(caller, &head.headers, app.token.as_ref())?;
        }
        Ok(Self)
    }
}

fn caller(head: &Parts) -> Result<Caller, ApiError> {
    head.extensions.get().copied().ok_or(ApiError::NotLocal)
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn from_another_origin(headers: &HeaderMap) -> bool {
    // Images and links carry no `Origin`, but do carry this.
    if text(headers, "sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none")) {
        return true;
    }
    if !headers.contains_key(header::ORIGIN) {
        return false;
    }
    let origin = text(headers, header::ORIGIN).and_then(|origin| origin.split_once("://"));
    !origin
        .zip(text(headers, header::HOST))
        .is_some_and(|((_scheme, origin), host)| origin.eq_ignore_ascii_case(host))
}

fn is_local(caller: Caller, headers: &HeaderMap) -> bool {
    // A proxy on this machine makes everyone look local.
    let proxied = ["forwarded", "x-forwarded-for", "x-real-ip"];
    caller.address.is_loopback()
        && text(headers, header::HOST).is_some_and(names_loopback)
        && !proxied.into_iter().any(|name| headers.contains_key(name))
}

fn names_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "0123456789abcdef";

    fn check(
        address: &str,
        transport: Transport,
        authorization: &str,
    ) -> Result<Operator, ApiError> {
        let mut headers = HeaderMap::new();
        headers.insert(header::HOST, "localhost:6080".parse().unwrap());
        headers.insert(header::AUTHORIZATION, authorization.parse().unwrap());
        let caller = Caller { address: address.parse().unwrap(), transport };
        Operator::check(caller, &headers, Some(&Token::new(SECRET).unwrap()))
    }

    #[test]
    fn a_remote_caller_cannot_pass_for_local_by_its_host_header() {
        assert!(matches!(check("192.0.2.7", Transport::Clear, ""), Err(ApiError::NoToken)));
        assert!(check("::1", Transport::Clear, "").is_ok());
    }

    #[test]
    fn a_token_counts_only_under_tls_once_there_is_a_certificate() {
        let bearer = format!("Bearer {SECRET}");
        assert!(check("192.0.2.7", Transport::Tls, &bearer).is_ok());
        let in_clear = check("192.0.2.7", Transport::ClearBesideTls, &bearer);
        assert!(matches!(in_clear, Err(ApiError::ClearText)));
    }

    #[test]
    fn only_loopback_names_count_as_loopback() {
        for host in ["localhost", "LOCALHOST:6080", "127.0.0.9:1", "[::1]:6080"] {
            assert!(names_loopback(host), "{host}");
        }
        for host in ["", "0.0.0.0:6080", "localhost.example", "127.0.0.1.example:6080", "[::]"] {
            assert!(!names_loopback(host), "{host}");
        }
    }
}
