//! The examples in `examples/cluster`, on real schedulers that listen on the loopback only.

pub mod kubernetes;
pub mod slurm;

use std::{
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::{
    Result,
    command::root,
    rig::{find_program, last_lines},
};

const PATIENCE: Duration = Duration::from_secs(300);
const SHUTDOWN: Duration = Duration::from_secs(10);

fn example(name: &str) -> PathBuf {
    root().join("examples/cluster").join(name)
}

/// Fails with all that is missing, and where to get it.
fn require(programs: &[&str], source: &str) -> Result<()> {
    let missing: Vec<_> =
        programs.iter().copied().filter(|it| find_program(it).is_none()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(format!("not on PATH: {}. They come from {source}", missing.join(", ")).into())
}

fn program(name: &str) -> Command {
    let mut command = Command::new(find_program(name).unwrap_or(name.into()));
    command.stdin(Stdio::null());
    command
}

fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let (mut ports, mut held) = ([0; N], Vec::new());
    for port in &mut ports {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}

/// A server in the foreground. Dropping it stops it.
struct Daemon {
    process: Child,
    log: PathBuf,
}

impl Daemon {
    fn start(command: &mut Command, folder: &Path) -> Result<Self> {
        let name = Path::new(command.get_program()).file_name().unwrap_or_default();
        let log = folder.join(name).with_extension("log");
        let file = File::create(&log)?;
        let process = command.current_dir(folder).stdout(file.try_clone()?).stderr(file).spawn()?;
        Ok(Self { process, log })
    }

    /// Waits for `holds`, and fails if this server ends first.
    fn until(&mut self, what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
        let started = Instant::now();
        while self.process.try_wait()?.is_none() && started.elapsed() < PATIENCE {
            if holds() {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(200));
        }
        let last = last_lines(&fs::read_to_string(&self.log)?, 15);
        Err(format!("waited in vain until {what}; {} ends:\n{last}", self.log.display()).into())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let (started, id) = (Instant::now(), Pid::from_child(&self.process));
        if matches!(self.process.try_wait(), Ok(None)) {
            let _ = kill_process(id, Signal::TERM);
        }
        while matches!(self.process.try_wait(), Ok(None)) && started.elapsed() < SHUTDOWN {
            thread::sleep(Duration::from_millis(50));
        }
        let _ = (self.process.kill(), self.process.wait());
    }
}
