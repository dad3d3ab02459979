//! Decodes Docker's multiplexed output format.

use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt as _};
use tokio_util::codec::{Decoder, FramedRead, LengthDelimitedCodec};

/// A frame is the stream number, three zero bytes, the payload length as a big-endian `u32`, and the payload.
pub(super) fn create_codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().length_field_offset(4).length_field_type::<u32>().new_codec()
}

/// Concatenates the payloads in `framed`, including a truncated last one.
///
/// The output of a container with a TTY has no frames, and is returned unchanged: text read as a length exceeds the
/// codec's limit of 8 MiB.
pub(super) fn decode_output(framed: Bytes) -> String {
    let (mut codec, mut remainder, mut output) = (create_codec(), BytesMut::from(framed), Vec::new());
    while let Ok(Some(payload)) = codec.decode(&mut remainder) {
        output.extend_from_slice(&payload);
    }
    output.extend_from_slice(&remainder);
    String::from_utf8_lossy(&output).into_owned()
}

/// Writes the payload of each frame in `framed` to `output`, until `framed` ends.
pub(super) async fn copy_payloads(
    framed: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut payloads = FramedRead::new(framed, create_codec());
    while let Some(payload) = payloads.try_next().await? {
        output.write_all(&payload).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRUNCATED: &[u8] = b"\x01\0\0\0\0\0\0\x03ab\n\x02\0\0\0\0\0\0\x09cd";

    #[test]
    fn decode_output_keeps_truncated_frame_and_tty_output() {
        assert_eq!(decode_output(TRUNCATED.into()), "ab\ncd");
        assert_eq!(decode_output("a terminal's output".into()), "a terminal's output");
    }

    #[tokio::test]
    async fn copy_payloads_concatenates_frames_and_rejects_truncation() {
        let mut output = Vec::new();
        copy_payloads(&b"\x01\0\0\0\0\0\0\x02ab\x01\0\0\0\0\0\0\x01c"[..], &mut output).await.unwrap();
        assert_eq!(output, b"abc");
        copy_payloads(TRUNCATED, io::sink()).await.unwrap_err();
    }
}
