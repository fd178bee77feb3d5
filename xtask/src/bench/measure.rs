//! The time and memory that a whole process takes.

use std::{
    fs::{self, File},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use serde::{Deserialize, Serialize};

use crate::{
    Result,
    rig::{find_program, last_lines},
};

/// The unit of `/proc/stat`.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Sample {
    pub(super) seconds: f64,
    pub(super) cpu_seconds: f64,
    /// That of every process on the machine, and so the server's too.
    pub(super) machine_cpu_seconds: f64,
    pub(super) peak_megabytes: f64,
}

/// Runs the command in `folder`, under GNU time: a child of ours would start at our peak memory.
pub(super) fn measure(command: &Command, folder: &Path) -> Result<Sample> {
    let (usage, errors) = (folder.join("usage"), folder.join("errors"));
    let mut timed = Command::new(find_program("time").ok_or("GNU time is not installed")?);
    timed.args(["--format=%U %S %M", "--output"]).arg(&usage);
    timed.arg(command.get_program()).args(command.get_args()).current_dir(folder);
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    timed.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&errors)?);

    let (busy_before, started) = (machine_cpu_seconds()?, Instant::now());
    let status = timed.status()?;
    let seconds = started.elapsed().as_secs_f64();
    let machine_cpu_seconds = machine_cpu_seconds()? - busy_before;

    if !status.success() {
        return Err(format!("{status}: {}", last_lines(&fs::read_to_string(errors)?, 15)).into());
    }
    let [user, system, kibibytes] = numbers(&fs::read_to_string(usage)?)[..] else {
        return Err("`time` is not GNU time".into());
    };
    let (cpu_seconds, peak_megabytes) = (user + system, kibibytes * 1024.0 / 1e6);
    Ok(Sample { seconds, cpu_seconds, machine_cpu_seconds, peak_megabytes })
}

fn machine_cpu_seconds() -> Result<f64> {
    match numbers(&fs::read_to_string("/proc/stat")?)[..] {
        [user, nice, system, _idle, _waiting, interrupts, soft_interrupts, ..] => {
            Ok((user + nice + system + interrupts + soft_interrupts) / TICKS_PER_SECOND)
        }
        _ => Err("/proc/stat does not start with the CPU times".into()),
    }
}

fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}
