//! Calls a running service, for the commands that look at one.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use pilotfish_http_api::Token;
use pilotfish_http_api::wire::{Explanation, Overview, Unavailable, Verification, VerifyRequest};
use pilotfish_model::IndexName;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Certificate, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;

use crate::args::values;
use crate::output::printable;

/// For connecting, and for every call but `verify`, which reads the whole table.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, clap::Args)]
pub(crate) struct ServiceUrl {
    /// Where the service listens
    #[arg(long, env = "PILOTFISH_URL", default_value = "http://127.0.0.1:6080")]
    #[arg(value_parser = values::service_url)]
    url: Url,
}

impl ServiceUrl {
    /// The URL of a route under `/api/v1`.
    pub(crate) fn route(&self, segments: &[&str]) -> Url {
        self.at(&[&["api", "v1"], segments].concat())
    }

    /// A client that shows no token.
    #[cfg(feature = "bench")]
    pub(crate) fn client(&self) -> anyhow::Result<Client> {
        ClientArgs { service: self.clone(), token_file: None, ca_file: None }.client()
    }

    fn at(&self, segments: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Service")]
pub(crate) struct ClientArgs {
    #[command(flatten)]
    service: ServiceUrl,

    /// A file with the service's token, needed from another machine
    #[arg(long, env = "PILOTFISH_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// The authorities that sign the service's certificate, in PEM [default: the system's]
    #[arg(long, env = "PILOTFISH_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("cannot reach Pilotfish at {url} ({cause}); {}", remedy(url))]
    Unreachable { url: Url, cause: String },
    #[error("{message} (HTTP {})", status.as_u16())]
    Refused { status: StatusCode, message: String },
    #[error("the answer from {url} is not Pilotfish's ({cause}); check --url")]
    Foreign { url: Url, cause: serde_json::Error },
}

fn remedy(url: &Url) -> &'static str {
    match url.scheme() {
        "https" => "check that it is up, then --url and --ca-file",
        _ => "start it, or say where it is with --url",
    }
}

pub(crate) struct Client {
    http: reqwest::Client,
    service: ServiceUrl,
    token: Option<Token>,
}

impl ClientArgs {
    pub(crate) fn client(&self) -> anyhow::Result<Client> {
        // A proxy would see the token, and would make a local call a remote one.
        let mut http = reqwest::Client::builder().no_proxy().connect_timeout(PATIENCE);
        if let Some(path) = &self.ca_file {
            let unusable = || format!("cannot use {} as a CA file", path.display());
            let pem = std::fs::read(path).with_context(unusable)?;
            http = http.tls_certs_only(Certificate::from_pem_bundle(&pem).with_context(unusable)?);
        } else if self.service.url.scheme() == "http" {
            // Loading the system's authorities is slow, and fails where there are none.
            http = http.tls_certs_only([]);
        }
        let token = self.token_file.as_deref().map(values::read_token).transpose()?;
        Ok(Client { http: http.build()?, service: self.service.clone(), token })
    }
}

impl Client {
    pub(crate) async fn overview(&self) -> Result<Overview, CallError> {
        self.call(self.http.get(self.service.route(&["overview"])).timeout(PATIENCE)).await
    }

    /// The index of this name, or else the only one on the table of this name.
    pub(crate) async fn resolve(&self, name: IndexName) -> anyhow::Result<IndexName> {
        let mut indexes = self.overview().await?.indexes;
        indexes.retain(|it| it.keyspace == name.keyspace);
        if indexes.iter().any(|it| it.index == name.index) {
            return Ok(name);
        }
        let on_table = indexes.into_iter().filter(|it| it.table == name.index);
        let mut names: Vec<_> =
            on_table.map(|it| IndexName { keyspace: it.keyspace, index: it.index }).collect();
        let listed: Vec<_> = names.iter().map(|it| printable(&it.to_string())).collect();
        let several = listed.join(", ");
        ensure!(names.len() < 2, "table {name} has several indexes; name one of: {several}");
        // The service says best why it knows no such index.
        Ok(names.pop().unwrap_or(name))
    }

    pub(crate) async fn verify(
        &self,
        name: &IndexName,
        repair: bool,
    ) -> Result<Verification, CallError> {
        let url = self.service.route(&["indexes", &name.keyspace, &name.index, "verify"]);
        self.call(self.http.post(url).json(&VerifyRequest { repair })).await
    }

    pub(crate) async fn explain(
        &self,
        name: &IndexName,
        key: &str,
    ) -> Result<Explanation, CallError> {
        let url = self.service.route(&["indexes", &name.keyspace, &name.index, "explain"]);
        self.call(self.http.get(url).query(&[("key", key)]).timeout(PATIENCE)).await
    }

    /// `body` is the JSON of a request to `/ann`.
    pub(crate) async fn search(
        &self,
        name: &IndexName,
        body: &str,
    ) -> Result<serde_json::Value, CallError> {
        let url = self.service.route(&["indexes", &name.keyspace, &name.index, "ann"]);
        let request = self.http.post(url).header(CONTENT_TYPE, "application/json");
        self.call(request.body(body.to_owned()).timeout(PATIENCE)).await
    }

    pub(crate) async fn metrics(&self) -> Result<String, CallError> {
        self.text(self.http.get(self.service.at(&["metrics"])).timeout(PATIENCE)).await
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, CallError> {
        serde_json::from_str(&self.text(request).await?)
            .map_err(|cause| CallError::Foreign { url: self.service.url.clone(), cause })
    }

    async fn text(&self, mut request: RequestBuilder) -> Result<String, CallError> {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        let unreachable = |error: reqwest::Error| CallError::Unreachable {
            url: self.service.url.clone(),
            cause: anyhow::Error::from(error).root_cause().to_string(),
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let body = response.text().await.map_err(unreachable)?;
        if status != StatusCode::OK {
            let message =
                serde_json::from_str(&body).map_or(body, |body: Unavailable| body.message);
            return Err(CallError::Refused { status, message: printable(&message) });
        }
        Ok(body)
    }
}
