//! Certificate and key files, which both the server and the client that calls peers read.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};

/// Why a certificate file is unusable.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {} as {role}: {cause}", path.display())]
pub struct TlsError {
    path: PathBuf,
    role: &'static str,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error("it is not the PEM file expected ({0})")]
    Pem(#[from] pem::Error),
    #[error(transparent)]
    Rustls(#[from] rustls::Error),
    #[error(transparent)]
    Verifier(#[from] rustls::server::VerifierBuilderError),
}

/// A PEM file's content, with the path and the role that an error names.
#[derive(PartialEq)]
pub(crate) struct File {
    path: PathBuf,
    role: &'static str,
    pub(crate) content: Vec<u8>,
}

impl File {
    pub(crate) fn read(path: &Path, role: &'static str) -> Result<Self, TlsError> {
        match fs::read(path) {
            Ok(content) => Ok(Self { path: path.to_owned(), role, content }),
            Err(error) => Err(TlsError { path: path.to_owned(), role, cause: error.into() }),
        }
    }

    pub(crate) fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, TlsError> {
        self.parse(certificates)
    }

    pub(crate) fn parse<T>(
        &self,
        parse: impl FnOnce(&[u8]) -> Result<T, Cause>,
    ) -> Result<T, TlsError> {
        parse(&self.content).map_err(|cause| TlsError {
            path: self.path.clone(),
            role: self.role,
            cause,
        })
    }
}

pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Cause> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>()?;
    if all.is_empty() { Err(pem::Error::NoItemsFound.into()) } else { Ok(all) }
}
