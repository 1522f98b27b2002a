//! Which brokers to trust.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use rustls_platform_verifier::ConfigVerifierExt;

use crate::io::files;
use crate::io::terminal::text_of;

/// The certificates in `trusted`, or else the system's.
pub fn config(trusted: Option<&Path>) -> Result<ClientConfig> {
    let Some(path) = trusted else {
        return Ok(ClientConfig::with_platform_verifier()?);
    };
    let listed: Vec<_> = CertificateDer::pem_slice_iter(&files::read(path)?)
        .flatten()
        .collect();
    let mut roots = RootCertStore::empty();
    let provider = Arc::new(aws_lc_rs::default_provider());
    roots.add_parsable_certificates(listed.clone());
    ensure!(
        !roots.is_empty(),
        "{} has no certificate in PEM form",
        text_of(path)
    );
    let usual =
        WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build();
    let verifier = Arc::new(Listed {
        listed,
        usual: usual.with_context(|| text_of(path))?,
    });
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth())
}

/// Why a certificate was refused and what to do, unless trying again may mend it, as it may a
/// board's unset clock.
pub fn remedy(error: &Error) -> Option<String> {
    let Error::InvalidCertificate(fault) = error else {
        return None;
    };
    Some(match fault {
        CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => return None,
        _ if format!("{fault:?}").contains("UnsupportedCertVersion") => {
            "its certificate is of X.509 version 1; issue it again with a \
             subjectAltName, as with `openssl x509 -extfile`"
                .to_owned()
        }
        CertificateError::UnknownIssuer | CertificateError::Other(_) => {
            "its certificate is not trusted; pass that certificate, or its authority's, \
             with --mqtt-ca"
                .to_owned()
        }
        other => format!("its certificate is refused: {other}"),
    })
}

/// The usual check refuses a self-signed certificate, which calls itself an authority. One that the
/// user listed is taken as it is; the handshake still proves that the broker has its key.
#[derive(Debug)]
struct Listed {
    listed: Vec<CertificateDer<'static>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Listed {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.listed.contains(own) {
            return Ok(ServerCertVerified::assertion());
        }
        self.usual.verify_server_cert(own, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, own, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, own, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
