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
    pub(super) raw: &'a str,
    pub(super) shape: Shape,
    pub(super) part: usize,
    pub(super) line: u64,
    pub(super) repeat: Option<Repeat>,
}

impl<'a> Next<'a> {
    #[inline(always)]
    pub(super) fn record(&self, plan: &'a ReadPlan, tokens: &'a Tokens) -> Record<'a> {
        Record { raw: self.raw, tokens, shape: self.shape, part: &plan.parts[self.part] }
    }
}

pub(super) enum Cursor {
    Streamed(Box<Streamed>),
    /// Sorted from the very bytes that were hashed, so there is nothing left to verify.
    Sorted(Box<ByKey>),
}

pub(super) struct Streamed {
    files: Vec<InputFile>,
    open: Option<Text<FileBytes>>,
    /// The block that comes after the one in `text`.
    next_block: usize,
    text: String,
    at: usize,
    index: u32,
    line: u64,
    repeats: Merge,
    next_repeat: Option<(Position, Repeat)>,
}

impl Cursor {
    /// A cursor before the first record.
    pub(super) fn new(files: Vec<InputFile>, plan: &ReadPlan, ordering: &Sorted) -> Result<Self> {
        if plan.sequence == Sequence::Sorted {
            let paths: Vec<_> = files.into_iter().map(|file| file.path).collect();
            let records = ByKey::new(ordering, &paths, plan)?;
            return Ok(Self::Sorted(Box::new(records)));
        }
        let repeats = ordering.merge()?;
        let mut records = Streamed {
            files,
            open: None,
            next_block: 0,
            text: String::new(),
            at: 0,
            index: 0,
            line: 0,
            repeats,
            next_repeat: None,
        };
        records.pop_repeat()?;
        Ok(Self::Streamed(Box::new(records)))
    }

    pub(super) fn skip(&mut self, plan: &ReadPlan, count: u64) -> Result<()> {
        match self {
            Self::Streamed(records) => records.skip(plan, count),
            Self::Sorted(records) => (0..count).try_for_each(|_| records.next().map(drop)),
        }
    }

    #[inline]
    pub(super) fn next(
        &mut self,
        plan: &ReadPlan,
        tokens: &mut Tokens,
    ) -> Result<Option<Next<'_>>> {
        match self {
            Self::Streamed(records) => records.next(plan, tokens),
            Self::Sorted(records) => {
                let Some(record) = records.next()? else { return Ok(None) };
                let (raw, part) = (record.raw()?, plan.blocks[record.position.block as usize].part);
                let shape = plan.parts[part].layout.split(raw, tokens).shape;
                Ok(Some(Next { raw, shape, part, line: record.line, repeat: record.repeat }))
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
        let mut tokens = Tokens::default();
        (0..count).try_for_each(|_| self.next(plan, &mut tokens).map(drop))
    }

    #[inline]
    fn next(&mut self, plan: &ReadPlan, tokens: &mut Tokens) -> Result<Option<Next<'_>>> {
        loop {
            while self.at == self.text.len() {
                if self.next_block == plan.blocks.len() {
                    return Ok(None);
                }
                self.load_block(plan)?;
            }
            let (part, start, line) = (plan.blocks[self.next_block - 1].part, self.at, self.line);
            let split = plan.parts[part].layout.split(&self.text[start..], tokens);
            (self.at, self.line) = (start + split.next, line + split.lines);
            if split.shape != Shape::Blank {
                let repeat = self
                    .repeat_at(Position { block: self.next_block as u32 - 1, index: self.index })?;
                self.index += 1;
                return Ok(Some(Next {
                    raw: &self.text[start..start + split.length],
                    shape: split.shape,
                    part,
                    line,
                    repeat,
                }));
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
