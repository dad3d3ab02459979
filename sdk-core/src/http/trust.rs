//! Verification of server certificates.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::Verifier as SystemVerifier;

use super::{ClientCertificate, Error, ErrorKind, Result};
use crate::text::normalize_pem;

type VerifyResult<T = ServerCertVerified> = Result<T, rustls::Error>;

/// A verifier that trusts a list of private certificates and, optionally, the system's root certificates.
///
/// Like `kubectl` and `curl`, and unlike rustls' own verifier, it accepts a server that presents one of the private CA
/// certificates as its own. `openssl req -x509` creates such certificates.
#[derive(Debug)]
pub struct Trust {
    private: Vec<CertificateDer<'static>>,
    private_verifier: Option<Arc<WebPkiServerVerifier>>,
    /// Loaded only if verification with the private certificates fails, because reading it from disk takes milliseconds.
    system: Option<OnceLock<VerifyResult<SystemVerifier>>>,
    provider: Arc<CryptoProvider>,
}

impl Trust {
    /// Creates a verifier that trusts only `certificates`, which are in DER format.
    pub fn from_certificates(
        certificates: impl IntoIterator<Item = impl Into<CertificateDer<'static>>>,
    ) -> Result<Self> {
        let private: Vec<_> = certificates.into_iter().map(Into::into).collect();
        let (provider, mut roots) = (Arc::new(crypto::aws_lc_rs::default_provider()), RootCertStore::empty());
        private.iter().try_for_each(|certificate| roots.add(certificate.clone())).map_err(create_certificate_error)?;
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
        let private_verifier =
            (!private.is_empty()).then(|| verifier.build()).transpose().map_err(create_certificate_error)?;
        Ok(Self { private, private_verifier, system: None, provider })
    }

    /// Creates a verifier that trusts the system's root certificates and those in `pem`.
    pub(super) fn with_system_roots(pem: Option<&str>) -> Result<Self> {
        Ok(Self {
            system: Some(OnceLock::new()),
            ..Self::from_certificates(pem.map(parse_certificates).transpose()?.unwrap_or_default())?
        })
    }

    pub(super) fn into_config(self, client_certificate: Option<&ClientCertificate>) -> Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(self.provider.clone()).with_safe_default_protocol_versions();
        let builder =
            builder.map_err(create_certificate_error)?.dangerous().with_custom_certificate_verifier(Arc::new(self));
        let Some(client_certificate) = client_certificate else { return Ok(builder.with_no_client_auth()) };
        let (chain, key) = client_certificate.parse_pem()?;
        builder.with_client_auth_cert(chain, key).map_err(|error| {
            Error::new(ErrorKind::InvalidInput, format!("invalid client certificate or private key: {error}"))
        })
    }

    fn verify_with_private_roots(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> VerifyResult {
        let verifier = self.private_verifier.as_ref().ok_or(CertificateError::UnknownIssuer)?;
        match verifier.verify_server_cert(certificate, chain, name, &[], now) {
            // webpki checks the validity period before it returns this error, and the name only afterwards.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(error)))
                if matches!(error.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
                    && self.private.contains(certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            result => result,
        }
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> VerifyResult {
        self.verify_with_private_roots(certificate, chain, name, now).or_else(|private_error| {
            let system = self.system.as_ref().ok_or_else(|| private_error.clone())?;
            let system =
                system.get_or_init(|| SystemVerifier::new(self.provider.clone())).as_ref().map_err(Clone::clone);
            let result = system.and_then(|system| system.verify_server_cert(certificate, chain, name, ocsp, now));
            // If a private CA issued the certificate, the private verifier's error is the relevant one.
            result.map_err(|system_error| {
                if private_error == CertificateError::UnknownIssuer.into() { system_error } else { private_error }
            })
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> VerifyResult<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> VerifyResult<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

fn parse_certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    // The parser's error is discarded because it quotes the input, which can also contain a private key.
    let certificates: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(normalize_pem(pem.as_bytes()).as_bytes()).collect();
    Some(certificates.map_err(|_| create_certificate_error("the PEM data is malformed or truncated"))?)
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| {
            create_certificate_error("no PEM certificate was found; expected the content of the file, not its path")
        })
}

fn create_certificate_error(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("the CA certificates are invalid: {cause}"))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Created with `openssl req -x509`, for `example.com`.
    const SELF_SIGNED: &str = include_str!("self-signed.pem");
    const OTHER_SELF_SIGNED: &str = include_str!("another.pem");

    fn is_accepted(trusted: &str, name: &'static str, year: u64) -> bool {
        let now = UnixTime::since_unix_epoch(Duration::from_secs((year - 1970) * 365 * 24 * 3600));
        let trust = Trust::from_certificates(parse_certificates(trusted).unwrap()).unwrap();
        trust
            .verify_server_cert(&parse_certificates(SELF_SIGNED).unwrap()[0], &[], &name.try_into().unwrap(), &[], now)
            .is_ok()
    }

    #[test]
    fn self_signed_certificate_requires_matching_name_and_validity() {
        assert!(is_accepted(SELF_SIGNED, "example.com", 2030));
        assert!(!is_accepted(SELF_SIGNED, "example.org", 2030));
        assert!(!is_accepted(SELF_SIGNED, "example.com", 2020));
        assert!(!is_accepted(SELF_SIGNED, "example.com", 2090));
        assert!(!is_accepted(OTHER_SELF_SIGNED, "example.com", 2030));
    }

    #[test]
    fn parse_accepts_bom_crlf_and_indentation() {
        let clean = format!("{SELF_SIGNED}{OTHER_SELF_SIGNED}");
        let variants = [
            format!("\u{feff}{}", clean.replace('\n', "\r\n")),
            format!("---\n# Our CAs\n{}", clean.trim_end()),
            clean.replace('\n', " \t\n    "),
        ];
        for variant in variants {
            assert_eq!(parse_certificates(&variant).unwrap(), parse_certificates(&clean).unwrap());
        }
    }

    #[test]
    fn constructor_rejects_invalid_certificates() {
        let not_x509 = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";
        for pem in ["/etc/ca.pem", not_x509, &SELF_SIGNED[..200]] {
            assert_eq!(Trust::with_system_roots(Some(pem)).unwrap_err().kind(), ErrorKind::InvalidInput);
        }
    }
}
