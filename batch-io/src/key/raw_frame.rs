//! Stands in for zstd in a build without it. Its frames are valid but not compressed, so that any
//! build can read them.

use std::io;

/// zstd's magic number, no flags, and a window of [`BLOCK_BYTES`].
const HEADER: [u8; 6] = [0x28, 0xb5, 0x2f, 0xfd, 0, 0x38];
const BLOCK_BYTES: usize = 128 << 10;

pub(super) struct Compressor;

impl Compressor {
    pub(super) fn new(_level: i32) -> io::Result<Self> {
        Ok(Self)
    }

    /// Each block starts with three bytes: its length, its type (0 is raw) and whether it is the last.
    pub(super) fn compress(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut frame = HEADER.to_vec();
        for block in bytes.chunks(BLOCK_BYTES).chain([&[][..]]) {
            let head = block.len() << 3 | usize::from(block.is_empty());
            frame.extend(head.to_le_bytes()[..3].iter().chain(block));
        }
        Ok(frame)
    }
}

pub(super) fn decode_all(frame: &[u8]) -> io::Result<Vec<u8>> {
    let compressed = || io::Error::other("compressed keys need batch-io's feature `zstd`");
    let blocks = frame.strip_prefix(&HEADER).and_then(|rest| rest.strip_suffix(&[1, 0, 0]));
    let blocks = blocks.ok_or_else(compressed)?.chunks(3 + BLOCK_BYTES);
    let bytes: Vec<_> = blocks.flat_map(|block| block.iter().skip(3)).copied().collect();
    if Compressor.compress(&bytes)? == frame { Ok(bytes) } else { Err(compressed()) }
}

#[cfg(test)]
#[test]
fn zstd_reads_what_is_written_without_it() {
    let bytes = b"key".repeat(BLOCK_BYTES);
    let frame = Compressor::new(1).unwrap().compress(&bytes).unwrap();
    assert!(decode_all(&frame).unwrap() == bytes);
    #[cfg(feature = "zstd")]
    {
        assert!(zstd::decode_all(&frame[..]).unwrap() == bytes);
        assert!(decode_all(&zstd::bulk::compress(&bytes, 1).unwrap()).is_err());
    }
}
