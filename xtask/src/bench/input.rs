//! Seeded input files, made once and kept under `target/bench/data`.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use fastrand::Rng;

use super::shape::{Shape, Twist};
use crate::{Result, rig::target_folder};

#[derive(Debug, Clone, Copy, Hash)]
pub(super) struct Input {
    pub(super) shape: Shape,
    pub(super) rows: u64,
    /// The rows' numbers are this far apart.
    stride: u64,
    shuffled: bool,
    /// And how many rows in a thousand have it. They are the same rows for every twist.
    twist: Option<(Twist, u32)>,
    files: u64,
}

impl Input {
    pub(super) fn new(shape: Shape, rows: u64) -> Self {
        Self { shape, rows: rows.max(1), stride: 1, shuffled: false, twist: None, files: 1 }
    }

    pub(super) fn shuffled(self) -> Self {
        Self { shuffled: true, ..self }
    }

    pub(super) fn with(self, twist: Twist, per_thousand: u32) -> Self {
        Self { twist: Some((twist, per_thousand)), ..self }
    }

    pub(super) fn spread_over(self, numbers: u64) -> Self {
        Self { stride: (numbers / self.rows).max(1), ..self }
    }

    pub(super) fn in_files_of(self, rows: u64) -> Self {
        Self { files: self.rows.div_ceil(rows), ..self }
    }

    /// Its CSV files, in order.
    pub(super) fn files(&self) -> Result<Vec<PathBuf>> {
        let name = |number| format!("{number:05}.csv");
        let folder = self.kept("csv", |folder| {
            let mut numbers: Vec<u64> = (0..self.rows).map(|n| 1 + n * self.stride).collect();
            if self.shuffled {
                Rng::with_seed(1).shuffle(&mut numbers);
            }
            let parts = numbers.chunks(self.rows.div_ceil(self.files) as usize);
            (0..).zip(parts).try_for_each(|(n, part)| self.write(&folder.join(name(n)), part))
        })?;
        Ok((0..self.files).map(|number| folder.join(name(number))).collect())
    }

    /// A folder with this input in some format, which `fill` makes unless an earlier run has.
    pub(super) fn kept(
        &self,
        format: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        (self, include_str!("shape.rs"), include_str!("input.rs")).hash(&mut hasher);
        let all = target_folder().join("bench/data");
        let (shape, rows, hash) = (self.shape, self.rows, hasher.finish() as u32);
        let folder = all.join(format!("{shape:?}-{rows}-{hash:08x}-{format}").to_lowercase());
        if !folder.exists() {
            fs::create_dir_all(&all)?;
            let draft = tempfile::tempdir_in(&all)?;
            fill(draft.path())?;
            fs::rename(draft.keep(), &folder)?;
        }
        Ok(folder)
    }

    fn write(&self, path: &Path, numbers: &[u64]) -> Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        writeln!(file, "{}", self.shape.names().join(","))?;
        let mut row = String::new();
        for &number in numbers {
            let draw = Rng::with_seed(!number).fork().u32(..1000);
            let twist = self.twist.filter(|(_, share)| draw < *share).map(|(twist, _)| twist);
            row.clear();
            self.shape.row(number, twist, &mut row)?;
            file.write_all(row.as_bytes())?;
        }
        Ok(file.flush()?)
    }
}
