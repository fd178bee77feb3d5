//! Measurements, as they are kept between runs of the benchmark.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

use super::measure::Sample;
use crate::Result;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Results(Vec<Series>);

/// The runs of one entrant at one workload.
#[derive(Serialize, Deserialize)]
pub(super) struct Series {
    pub(super) workload: String,
    pub(super) entrant: String,
    /// The benchmark's `--rows`.
    pub(super) rows: u64,
    pub(super) fingerprint: String,
    pub(super) samples: Vec<Sample>,
}

pub(super) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

impl Series {
    pub(super) fn median(&self, of: impl Fn(&Sample) -> f64) -> f64 {
        median(self.samples.iter().map(of).collect())
    }

    /// The least and the greatest.
    pub(super) fn range(&self, of: impl Fn(&Sample) -> f64) -> (f64, f64) {
        let mut values: Vec<f64> = self.samples.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        (values[0], values[values.len() - 1])
    }

    fn is(&self, workload: &str, entrant: &str, rows: u64) -> bool {
        self.workload == workload && self.entrant == entrant && self.rows == rows
    }
}

impl Results {
    /// None yet, if there is no such file.
    pub(super) fn read(path: &Path) -> Result<Self> {
        if path.exists() {
            Ok(serde_json::from_slice(&fs::read(path)?)?)
        } else {
            Ok(Self::default())
        }
    }

    pub(super) fn write(&self, path: &Path) -> Result<()> {
        Ok(fs::write(path, serde_json::to_string_pretty(self)? + "\n")?)
    }

    pub(super) fn get(&self, workload: &str, entrant: &str, rows: u64) -> Option<&Series> {
        self.0.iter().find(|it| it.is(workload, entrant, rows))
    }

    /// Replaces the earlier series of the same. One without samples only removes that.
    pub(super) fn put(&mut self, series: Series) {
        self.0.retain(|it| !it.is(&series.workload, &series.entrant, series.rows));
        if !series.samples.is_empty() {
            self.0.push(series);
        }
    }
}
