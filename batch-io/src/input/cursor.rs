//! The raw records of a pinned input, verified and in the order of their ordinals.

use std::io::{self, Read};

use batch_core::Result;

use super::{
    ReadPlan, changed_while_read,
    pin::{Block, ByKey, Position, Record, Repeat, Sequence, block_digest},
};
use crate::{
    format::{FileBytes, InputFile, Shape, Text, Tokens, as_text},
    spill::{Merge, Sorted},
};

/// A record whose tokens have been split.
pub(super) struct Next<'a> {
    pub(super) record: Record<'a>,
    pub(super) part: usize,
    pub(super) line: u64,
    pub(super) repeat: Option<Repeat>,
}

pub(super) enum Cursor {
    Streamed(Box<Streamed>),
    /// Sorted from the very bytes that were hashed, so there is nothing left to verify.
    Sorted(Box<ByKey>, Tokens),
}

#[derive(Default)]
pub(super) struct Streamed {
    files: Vec<InputFile>,
    open: Option<Text<FileBytes>>,
    /// The block that comes after the one in `text`.
    next_block: usize,
    text: String,
    tokens: Tokens,
    at: usize,
    index: u32,
    line: u64,
    repeats: Merge,
    next_repeat: Option<(Position, Repeat)>,
}

impl Cursor {
    /// A cursor before the first record.
    pub(super) fn new(files: &[InputFile], plan: &ReadPlan, ordering: &Sorted) -> Result<Self> {
        if plan.sequence == Sequence::Sorted {
            let records = Box::new(ByKey::new(ordering, files, plan)?);
            return Ok(Self::Sorted(records, Tokens::default()));
        }
        let (files, repeats) = (files.to_vec(), ordering.merge()?);
        let mut records = Streamed { files, repeats, ..Streamed::default() };
        records.pop_repeat()?;
        Ok(Self::Streamed(Box::new(records)))
    }

    pub(super) fn skip(&mut self, plan: &ReadPlan, count: u64) -> Result<()> {
        match self {
            Self::Streamed(records) => records.skip(plan, count),
            Self::Sorted(records, _) => (0..count).try_for_each(|_| records.next().map(drop)),
        }
    }

    #[inline]
    pub(super) fn next<'a>(&'a mut self, plan: &'a ReadPlan) -> Result<Option<Next<'a>>> {
        match self {
            Self::Streamed(records) => records.next(plan),
            Self::Sorted(records, tokens) => {
                let Some(sorted) = records.next()? else { return Ok(None) };
                let (raw, part) = (sorted.raw()?, plan.blocks[sorted.position.block as usize].part);
                let shape = plan.parts[part].layout.split_stored(raw, tokens).shape;
                let record = Record { raw, tokens, shape, part: &plan.parts[part] };
                Ok(Some(Next { record, part, line: sorted.line, repeat: sorted.repeat }))
            }
        }
    }
}

impl Streamed {
    /// Whole blocks are passed over unread, or at least unsplit.
    fn skip(&mut self, plan: &ReadPlan, mut count: u64) -> Result<()> {
        let current = self.next_block.checked_sub(1).filter(|_| self.at < self.text.len());
        let here = current.map_or(0, |block| u64::from(plan.blocks[block].records - self.index));
        if count > here {
            (count, self.at) = (count - here, self.text.len());
            let is_passed = |block: &&Block, count| count > 0 && u64::from(block.records) <= count;
            while let Some(block) =
                plan.blocks.get(self.next_block).filter(|it| is_passed(it, count))
            {
                (self.next_block, count) = (self.next_block + 1, count - u64::from(block.records));
                let goes_on =
                    plan.blocks.get(self.next_block).is_some_and(|it| it.part == block.part);
                let can_seek = plan.parts[block.part].layout.decoding.is_verbatim();
                self.open.take_if(|_| can_seek || !goes_on);
                if let Some(text) = &mut self.open {
                    io::copy(&mut text.by_ref().take(block.length as u64), &mut io::sink())
                        .map_err(self.files[block.part].cannot_read())?;
                }
            }
        }
        (0..count).try_for_each(|_| self.next(plan).map(drop))
    }

    #[inline]
    fn next<'a>(&'a mut self, plan: &'a ReadPlan) -> Result<Option<Next<'a>>> {
        loop {
            while self.at == self.text.len() {
                if self.next_block == plan.blocks.len() {
                    return Ok(None);
                }
                self.load_block(plan)?;
            }
            let (part, start, line) = (plan.blocks[self.next_block - 1].part, self.at, self.line);
            let split = plan.parts[part].layout.split_stored(&self.text[start..], &mut self.tokens);
            (self.at, self.line) = (start + split.next, line + split.lines);
            if split.shape != Shape::Blank {
                let block = self.next_block as u32 - 1;
                let repeat = self.repeat_at(Position { block, index: self.index })?;
                self.index += 1;
                let (raw, tokens) = (&self.text[start..start + split.length], &self.tokens);
                let record = Record { raw, tokens, shape: split.shape, part: &plan.parts[part] };
                return Ok(Some(Next { record, part, line, repeat }));
            }
        }
    }

    #[inline]
    fn repeat_at(&mut self, position: Position) -> Result<Option<Repeat>> {
        while self.next_repeat.as_ref().is_some_and(|(next, _)| *next <= position) {
            if let Some((_, repeat)) = self.pop_repeat()?.filter(|(at, _)| *at == position) {
                return Ok(Some(repeat));
            }
        }
        Ok(None)
    }

    fn pop_repeat(&mut self) -> Result<Option<(Position, Repeat)>> {
        let next = self.repeats.next()?.and_then(|(mut at, repeat)| {
            Some((Position::take(&mut at)?, Repeat::from_bytes(repeat)))
        });
        Ok(std::mem::replace(&mut self.next_repeat, next))
    }

    /// Reads the next block and checks its digest. Its records are then used from memory.
    fn load_block(&mut self, plan: &ReadPlan) -> Result<()> {
        let block = &plan.blocks[self.next_block];
        let file = &self.files[block.part];
        let mut text = match self.open.take() {
            Some(text) => text,
            None => open_at(file, plan, self.next_block)?,
        };
        self.next_block += 1;
        let is_last = plan.blocks.get(self.next_block).is_none_or(|next| next.part != block.part);
        // A byte past the last block shows a file that has grown.
        let length = block.length + usize::from(is_last);
        let mut bytes = Vec::with_capacity(length);
        text.by_ref().take(length as u64).read_to_end(&mut bytes).map_err(file.cannot_read())?;
        if block_digest(&bytes) != block.digest {
            return Err(changed_while_read(&file.path, block.first_line));
        }
        as_text(&bytes, block.first_line, &plan.parts[block.part].layout.decoding)?
            .clone_into(&mut self.text);
        self.text.truncate(block.length - block.trailer.len());
        (self.open, self.at, self.index, self.line) =
            ((!is_last).then_some(text), 0, 0, block.first_line);
        Ok(())
    }
}

/// A part's text from the start of one of its blocks.
fn open_at(file: &InputFile, plan: &ReadPlan, block: usize) -> Result<Text<FileBytes>> {
    let part = plan.blocks[block].part;
    let layout = &plan.parts[part].layout;
    let before = plan.blocks[..block].iter().rev().take_while(|block| block.part == part);
    let offset = (layout.preamble.len() + before.map(|block| block.length).sum::<usize>()) as u64;
    if layout.decoding.is_verbatim() {
        let bytes = file.open_text(layout.decoding.mark as u64 + offset)?;
        return Ok(layout.decoding.resume(bytes));
    }
    let skip = |mut text: Text<FileBytes>| {
        io::copy(&mut text.by_ref().take(offset), &mut io::sink()).map(|_| text)
    };
    let bytes = file.open_text(0)?;
    layout.decoding.open(bytes).and_then(skip).map_err(file.cannot_read())
}
