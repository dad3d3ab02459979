//! Decodes the releases that Helm 2 and Helm 3 store in Secrets and ConfigMaps.

use std::io::Read as _;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

/// The limit of a decompressed release. A stored release has at most 1 MiB.
const MAX_RELEASE_BYTES: u64 = 64 << 20;
/// The number of the field `manifest` in Helm 2's protobuf message `hapi.release.Release`.
const MANIFEST_FIELD: u64 = 5;

/// The label selectors of each release's deployed revision, for Helm 3 and Helm 2.
pub(crate) const DEPLOYED_SELECTORS: [&str; 2] = ["owner=helm,status=deployed", "OWNER=TILLER,STATUS=DEPLOYED"];

/// The deployed revision of a Helm release.
pub(crate) struct Release {
    /// `NAMESPACE/NAME`, with the namespace that stores the release.
    pub name: String,
    /// `None` if the release cannot be decoded.
    pub manifest: Option<String>,
}

#[derive(Deserialize)]
struct JsonRelease {
    #[serde(default)]
    manifest: String,
}

impl Release {
    /// Decodes a ConfigMap, or a Secret if `is_secret`.
    pub(crate) fn from_object(object: &Value, is_secret: bool) -> Self {
        let get_metadata = |pointer| object["metadata"].pointer(pointer).and_then(Value::as_str);
        let helm_2_name = get_metadata("/labels/NAME");
        let name = helm_2_name.or(get_metadata("/labels/name")).unwrap_or_default();
        let content = object["data"]["release"].as_str().and_then(|data| decode_content(data, is_secret));
        Self {
            name: format!("{}/{name}", get_metadata("/namespace").unwrap_or_default()),
            manifest: content.and_then(|content| match helm_2_name {
                Some(_) => String::from_utf8(find_protobuf_field(&content, MANIFEST_FIELD)?.to_vec()).ok(),
                None => serde_json::from_slice::<JsonRelease>(&content).ok().map(|release| release.manifest),
            }),
        }
    }
}

/// Helm compresses a release and encodes it in Base64. The API encodes a Secret's data a second time.
fn decode_content(data: &str, is_secret: bool) -> Option<Vec<u8>> {
    let decoded = BASE64_STANDARD.decode(data).ok()?;
    let compressed = if is_secret { BASE64_STANDARD.decode(decoded).ok()? } else { decoded };
    let mut content = vec![];
    GzDecoder::new(&compressed[..]).take(MAX_RELEASE_BYTES).read_to_end(&mut content).ok()?;
    Some(content)
}

/// Returns the field `number` of a message that has only varint and length-delimited fields. An absent field is empty.
fn find_protobuf_field(mut message: &[u8], number: u64) -> Option<&[u8]> {
    const VARINT: u64 = 0;
    const LENGTH_DELIMITED: u64 = 2;
    while !message.is_empty() {
        let (tag, value) = (read_varint(&mut message)?, read_varint(&mut message)?);
        let content = match tag & 7 {
            VARINT => continue,
            LENGTH_DELIMITED => message.split_off(..usize::try_from(value).ok()?)?,
            _ => return None,
        };
        if tag >> 3 == number {
            return Some(content);
        }
    }
    Some(&[])
}

fn read_varint(input: &mut &[u8]) -> Option<u64> {
    let length = input.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(input.split_off(..length)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7F)))
}
