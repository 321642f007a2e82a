//! TLS towards the database.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// What proves Pilotfish to a database that has `require_client_auth`. Both files are in PEM, and
/// may be the same.
#[derive(Clone, Debug)]
pub struct ClientCertificate {
    /// The certificate, then its chain.
    pub certificate: PathBuf,
    /// The certificate's private key.
    pub key: PathBuf,
}

/// A file that TLS cannot be set up with.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {} as {role}: {cause}; it must hold {content}", path.display())]
pub struct TlsFileError {
    path: PathBuf,
    role: &'static str,
    content: &'static str,
    cause: String,
}

/// What a file is for, and what it holds.
type Kind = (&'static str, &'static str);

const CA_FILE: Kind = ("the database's CA file", "PEM certificates");
const CERTIFICATE: Kind = ("the client certificate", "PEM certificates");
const KEY: Kind = ("the client certificate's key", "that certificate's key in PEM, unencrypted");

fn unusable<E: Display>(path: &Path, (role, content): Kind) -> impl Fn(E) -> TlsFileError {
    move |cause| TlsFileError { path: path.to_owned(), role, content, cause: cause.to_string() }
}

pub(crate) fn client_config(
    ca_file: &Path,
    client: Option<&ClientCertificate>,
) -> Result<Arc<rustls::ClientConfig>, TlsFileError> {
    let mut roots = rustls::RootCertStore::empty();
    for certificate in certificates(ca_file, CA_FILE)? {
        roots.add(certificate).map_err(unusable(ca_file, CA_FILE))?;
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(unusable(ca_file, CA_FILE))?
        .with_root_certificates(roots);
    let Some(ClientCertificate { certificate, key: path }) = client else {
        return Ok(Arc::new(config.with_no_client_auth()));
    };
    let chain = certificates(certificate, CERTIFICATE)?;
    let key = PrivateKeyDer::from_pem_file(path).map_err(unusable(path, KEY))?;
    config.with_client_auth_cert(chain, key).map(Arc::new).map_err(unusable(path, KEY))
}

fn certificates(path: &Path, kind: Kind) -> Result<Vec<CertificateDer<'static>>, TlsFileError> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    let all = all.map_err(unusable(path, kind))?;
    if all.is_empty() { Err(unusable(path, kind)("no certificate found")) } else { Ok(all) }
}
