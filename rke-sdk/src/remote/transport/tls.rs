//! TLS client connections over a tunnelled stream.

use std::fmt;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme, WantsVerifier};

use super::BoxStream;
use crate::error::OrError;
use crate::pki::{self, Bundle};
use crate::{Error, ErrorKind, Result};

/// A TLS client configuration: the trusted CAs and the client certificate.
#[derive(Clone)]
pub(crate) struct Tls(Arc<ClientConfig>);

impl Tls {
    /// Trusts only the authorities in `ca`, and presents `certificate`. All three are PEM.
    pub fn new(ca: &str, certificate: &str, key: &str) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        for authority in parse_certificates(ca)? {
            roots.add(authority).or_error(ErrorKind::Certificate, "the CA certificate is invalid")?;
        }
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| Error::new(ErrorKind::Certificate, "the client key is not valid PEM"))?;
        let identity = SingleCertAndKey::from(load_client_identity(parse_certificates(certificate)?, key)?);
        Ok(Self(Arc::new(
            create_config_builder()?.with_root_certificates(roots).with_client_cert_resolver(Arc::new(identity)),
        )))
    }

    /// Trusts the cluster CA of `bundle`, and presents its certificate `name`.
    pub fn from_bundle(bundle: &Bundle, name: &str) -> Result<Self> {
        let client = bundle.require_entry(name)?;
        Self::new(&bundle.require_entry(pki::CA)?.certificate_pem, &client.certificate_pem, client.key_pem.expose())
            .map_err(|error| error.context(name))
    }
    /// Returns a copy of the configuration, for another HTTP client.
    pub fn to_client_config(&self) -> ClientConfig {
        (*self.0).clone()
    }

    /// Accepts any server certificate. Only for the health ports of the controller manager and the scheduler, which
    /// generate a certificate at each start. They are reached on the host's loopback through SSH, with no credentials.
    pub fn new_unverified() -> Result<Self> {
        let verifier = AcceptAnyCertificate(aws_lc_rs::default_provider().signature_verification_algorithms);
        let config = create_config_builder()?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        Ok(Self(Arc::new(config.with_no_client_auth())))
    }

    /// Performs the TLS handshake on `stream`, with `name` as the server name.
    pub async fn connect(&self, name: &str, stream: BoxStream) -> Result<BoxStream> {
        let server = ServerName::try_from(name.to_owned())
            .or_error(ErrorKind::Config, format!("`{name}` is not a valid TLS server name"))?;
        let stream = tokio_rustls::TlsConnector::from(self.0.clone()).connect(server, stream).await;
        Ok(Box::new(stream.or_error(ErrorKind::Connection, "the TLS handshake failed")?))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Tls")
    }
}

/// Selects the crypto provider explicitly, because the application may link a second one.
fn create_config_builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .or_error(ErrorKind::Certificate, "cannot set up TLS")
}

/// rustls's own check that the key matches the certificate parses only X.509 v3. Go's servers also accept v1, which
/// `openssl x509 -req` writes by default before OpenSSL 3.2.
fn load_client_identity(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<CertifiedKey> {
    let key =
        aws_lc_rs::sign::any_supported_type(&key).or_error(ErrorKind::Certificate, "the client key is invalid")?;
    let leaf = chain.first().and_then(|leaf| x509_parser::parse_x509_certificate(leaf).ok());
    let (_, leaf) = leaf.ok_or_else(|| Error::new(ErrorKind::Certificate, "the client certificate is invalid"))?;
    if key.public_key().is_some_and(|public_key| public_key.as_ref() != leaf.public_key().raw) {
        return Err(Error::new(ErrorKind::Certificate, "the client key does not match the client certificate"));
    }
    Ok(CertifiedKey::new(chain, key))
}

fn parse_certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    let parsed: Result<_, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    parsed.or_error(ErrorKind::Certificate, "a certificate is not valid PEM")
}

#[derive(Debug)]
struct AcceptAnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AcceptAnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, KeyPair};
    use x509_parser::x509::X509Version;

    use super::*;

    /// Sets the version field to v1. That invalidates the signature, which only the server verifies.
    fn create_v1_certificate(key: &KeyPair) -> String {
        let mut der = CertificateParams::default().self_signed(key).unwrap().der().to_vec();
        let version_index = der.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).unwrap() + 4;
        der[version_index] = 0;
        assert_eq!(x509_parser::parse_x509_certificate(&der).unwrap().1.version(), X509Version::V1);
        pem::encode(&pem::Pem::new("CERTIFICATE", der))
    }

    #[test]
    fn v1_client_certificate_requires_matching_key() {
        let ca = rcgen::generate_simple_self_signed(["ca".to_owned()]).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = create_v1_certificate(&key);
        let tls = Tls::new(&ca.cert.pem(), &certificate, &key.serialize_pem()).unwrap();
        assert!(tls.0.client_auth_cert_resolver.has_certs());

        let error = Tls::new(&ca.cert.pem(), &certificate, &ca.signing_key.serialize_pem()).unwrap_err();
        assert_eq!(error.to_string(), "the client key does not match the client certificate");
    }
}
