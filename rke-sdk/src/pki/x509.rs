//! Key generation, and the signing and parsing of single certificates. All functions block the thread.

use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};
use rancher_sdk_core::Secret;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::KeyUsagePurpose::{DigitalSignature, KeyCertSign, KeyEncipherment};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair, PKCS_RSA_SHA256,
    PublicKeyData, RsaKeySize, SanType,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;

use super::Entry;
use super::profiles::{AltNames, Profile};
use crate::error::OrError;
use crate::random::generate_random_u64;
use crate::{Error, ErrorKind, Result};

const LIFETIME: Duration = Duration::from_secs(3650 * 24 * 60 * 60);
/// A new CA is backdated by this much, so that it is valid on a host whose clock is slightly behind.
pub(crate) const CLOCK_SKEW: Duration = Duration::from_secs(5 * 60);

/// Generates an RSA key in PKCS#1, the only format that `rke` can read from a state file.
pub(super) fn generate_key() -> Result<Secret> {
    let key = KeyPair::generate_rsa_for(&PKCS_RSA_SHA256, RsaKeySize::_2048);
    let key = key.or_error(ErrorKind::Certificate, "cannot generate an RSA key")?;
    let wrapper = pkcs8::PrivateKeyInfoRef::try_from(key.serialized_der());
    let wrapper = wrapper.map_err(|_| Error::new(ErrorKind::Certificate, "cannot encode the new RSA key as PKCS#1"))?;
    Ok(encode_pem("RSA PRIVATE KEY", wrapper.private_key.as_bytes()).into())
}

fn parse_key_pair(key: &Secret) -> Result<KeyPair> {
    let pair = PrivateKeyDer::from_pem_slice(key.expose().as_bytes()).ok().and_then(|der| KeyPair::try_from(&der).ok());
    pair.ok_or_else(|| Error::new(ErrorKind::Certificate, "the key is not an unencrypted private key in PEM"))
}

pub(super) fn self_sign_ca(common_name: &str, key: &Secret) -> Result<String> {
    let mut params = build_subject_params(common_name, None);
    let now = rcgen::date_time_ymd(1970, 1, 1) + Timestamp::now().as_duration().unsigned_abs();
    (params.not_before, params.not_after) = (now - CLOCK_SKEW, now + LIFETIME);
    params.serial_number = Some(0.into());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![DigitalSignature, KeyEncipherment, KeyCertSign];
    let certificate = params.self_signed(&parse_key_pair(key)?);
    let certificate = certificate.or_error(ErrorKind::Certificate, format!("cannot self-sign {common_name}"))?;
    Ok(encode_pem("CERTIFICATE", certificate.der()))
}

pub(super) fn sign_certificate(profile: &Profile, key: &Secret, ca: &Entry) -> Result<String> {
    let authority = ca.parse_certificate()?;
    authority.check_key(&ca.key_pem).map_err(|error| error.context(&ca.name))?;
    let issuer = Issuer::from_ca_cert_der(&authority.der[..].into(), parse_key_pair(&ca.key_pem)?);
    let issuer = issuer.or_error(ErrorKind::Certificate, format!("cannot use {} as a signing CA", ca.name))?;
    let since_epoch = |time: Timestamp| rcgen::date_time_ymd(1970, 1, 1) + time.as_duration().unsigned_abs();

    let mut params = build_leaf_params(profile)?;
    (params.not_before, params.not_after) =
        (since_epoch(authority.not_before), since_epoch(Timestamp::now()) + LIFETIME);
    params.serial_number = Some((generate_random_u64()? >> 1).into());
    params.use_authority_key_identifier_extension = true;
    let certificate = params.signed_by(&parse_key_pair(key)?, &issuer);
    let certificate = certificate.or_error(ErrorKind::Certificate, format!("signing with {} failed", ca.name))?;
    Ok(encode_pem("CERTIFICATE", certificate.der()))
}

pub(super) fn create_signing_request(profile: &Profile, key: &Secret) -> Result<String> {
    let request = build_leaf_params(profile)?.serialize_request(&parse_key_pair(key)?);
    let request = request.or_error(ErrorKind::Certificate, format!("cannot create a CSR for {}", profile.name))?;
    Ok(encode_pem("CERTIFICATE REQUEST", request.der()))
}

fn build_subject_params(common_name: &str, organization: Option<&str>) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    if let Some(organization) = organization {
        params.distinguished_name.push(DnType::OrganizationName, organization);
    }
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

fn build_leaf_params(profile: &Profile) -> Result<CertificateParams> {
    let mut params = build_subject_params(&profile.common_name, profile.organization);
    params.key_usages = vec![DigitalSignature, KeyEncipherment];
    params.extended_key_usages = if profile.is_server { vec![ClientAuth, ServerAuth] } else { vec![ClientAuth] };
    for name in &profile.names.dns {
        let ascii = name.as_str().try_into().or_error(ErrorKind::Config, format!("the name `{name}` is not ASCII"))?;
        params.subject_alt_names.push(SanType::DnsName(ascii));
    }
    params.subject_alt_names.extend(profile.names.ips.iter().copied().map(SanType::IpAddress));
    Ok(params)
}

fn encode_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

/// The fields of a parsed X.509 certificate that this crate uses.
#[derive(PartialEq, Eq)]
pub(super) struct Certificate {
    der: Vec<u8>,
    pub public_key: Vec<u8>,
    pub names: AltNames,
    not_before: Timestamp,
    pub not_after: Timestamp,
}

impl Certificate {
    pub fn parse_first(pem: &str) -> Result<Self> {
        let first = Self::parse_all(pem.as_bytes()).into_iter().next();
        first.ok_or_else(|| Error::new(ErrorKind::Certificate, "the content is not a PEM certificate"))
    }

    /// Parses all certificates in `pem`. Returns an empty list if any is malformed.
    pub fn parse_all(pem: &[u8]) -> Vec<Self> {
        let blocks = pem::parse_many(pem).unwrap_or_default().into_iter().filter(|block| block.tag() == "CERTIFICATE");
        blocks.map(|block| Self::parse(block.contents())).collect::<Option<_>>().unwrap_or_default()
    }

    fn parse(der: &[u8]) -> Option<Self> {
        let (_, parsed) = parse_x509_certificate(der).ok()?;
        let mut names = AltNames::default();
        for name in parsed.subject_alternative_name().ok()?.iter().flat_map(|names| &names.value.general_names) {
            match *name {
                GeneralName::DNSName(name) => names.dns.push(name.to_owned()),
                GeneralName::IPAddress(&[a, b, c, d]) => names.ips.push(IpAddr::from([a, b, c, d])),
                GeneralName::IPAddress(octets) => names.ips.push(<[u8; 16]>::try_from(octets).ok()?.into()),
                _ => {}
            }
        }
        let time =
            |time: x509_parser::time::ASN1Time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX);
        Some(Self {
            der: der.to_vec(),
            public_key: parsed.public_key().subject_public_key.data.to_vec(),
            names,
            not_before: time(parsed.validity().not_before),
            not_after: time(parsed.validity().not_after),
        })
    }

    pub fn to_pem(&self) -> String {
        encode_pem("CERTIFICATE", &self.der)
    }

    pub fn is_signed_by(&self, ca: &Self) -> bool {
        let (Ok((_, leaf)), Ok((_, ca))) = (parse_x509_certificate(&self.der), parse_x509_certificate(&ca.der)) else {
            return false;
        };
        leaf.verify_signature(Some(ca.public_key())).is_ok()
    }

    pub fn check_key(&self, key: &Secret) -> Result<()> {
        if parse_key_pair(key)?.der_bytes() == self.public_key {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Certificate, "the private key does not match the certificate"))
    }
}
