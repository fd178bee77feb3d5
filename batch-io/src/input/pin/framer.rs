//! Reading an input once, from start to end, in blocks of whole records.

use std::io::Read;

use batch_core::{Error, Result};

use super::read_plan::PartPlan;
use crate::{
    format::{FileBytes, InputFile, MAX_RECORD_BYTES, Text, count_lines},
    input::changed_while_read,
    storage::{FileDigest, Hashing},
};

/// Large enough to make the hand-over between threads cheap, and small enough to stay in a cache.
const BLOCK_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Framer<'a> {
    files: &'a [InputFile],
    parts: &'a [PartPlan],
    open: Option<Text<Hashing<FileBytes>>>,
    /// The start of a record that the last block had no room for.
    carried: Vec<u8>,
    line: u64,
    /// The index of the block that comes next.
    pub(super) next_index: u32,
    /// The digest of each file that has been read to its end.
    pub(super) digests: Vec<FileDigest>,
}

/// Where a block is.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) index: u32,
    pub(super) part: usize,
    pub(super) first_line: u64,
    pub(super) is_last: bool,
}

impl<'a> Framer<'a> {
    pub(super) fn new(files: &'a [InputFile], parts: &'a [PartPlan]) -> Self {
        Self { files, parts, ..Self::default() }
    }

    /// Puts the next block into `bytes`. Every part has at least one, even if that is empty.
    pub(super) fn next(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Frame>> {
        let frame = self.read_block(bytes);
        if frame.is_err() {
            // Other threads must find the input at its end, and not start this part again.
            self.files = &[];
        }
        frame
    }

    fn read_block(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Frame>> {
        let part = self.digests.len();
        let Some(file) = self.files.get(part) else { return Ok(None) };
        let mut text = match self.open.take() {
            Some(text) => text,
            None => self.start(file, &self.parts[part])?,
        };
        bytes.clear();
        bytes.append(&mut self.carried);
        loop {
            let more = BLOCK_BYTES.max(bytes.len());
            let read = text.by_ref().take(more as u64).read_to_end(bytes);
            if read.map_err(file.cannot_read())? < more {
                let hashed = text.finish().map_err(file.cannot_read())?;
                self.digests.push(hashed.finish());
                break;
            }
            let whole = self.parts[part].layout.whole_records(bytes);
            if whole > 0 {
                self.carried = bytes.split_off(whole);
                self.open = Some(text);
                break;
            }
            if bytes.len() >= MAX_RECORD_BYTES {
                let (line, megabytes) = (self.line, MAX_RECORD_BYTES >> 20);
                let message = format!(
                    "line {line}: a record is longer than {megabytes} MB, or a quote is never closed"
                );
                return Err(Error::failed(message).at(&file.path));
            }
        }
        let (index, is_last) = (self.next_index, self.open.is_none());
        let frame = Frame { index, part, first_line: self.line, is_last };
        self.next_index += 1;
        self.line += count_lines(bytes);
        Ok(Some(frame))
    }

    fn start(&mut self, file: &InputFile, part: &PartPlan) -> Result<Text<Hashing<FileBytes>>> {
        let mut text =
            part.layout.decoding.open(file.open_to_digest()?).map_err(file.cannot_read())?;
        let mut preamble = Vec::new();
        let read = text.by_ref().take(part.layout.preamble.len() as u64).read_to_end(&mut preamble);
        read.map_err(file.cannot_read())?;
        if preamble != part.layout.preamble.as_bytes() {
            return Err(changed_while_read(&file.path, 1));
        }
        self.line = part.layout.first_line();
        Ok(text)
    }
}
