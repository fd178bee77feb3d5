//! `cargo xtask slurm`: the array script on a one-node Slurm, with the owner's task cancelled.

use std::{
    env,
    fs::{self, Permissions},
    net::ToSocketAddrs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process::Command,
};

use super::{Daemon, example, free_ports, program, require};
use crate::{
    Result,
    command::output,
    postgres::{Installation, Server},
    rig::{self, Database},
};

const ROWS: u64 = 300_000;

/// Starts PostgreSQL, munge and Slurm, runs the example, and stops them all.
pub fn run() -> Result<()> {
    let programs = "munged mungekey slurmctld slurmd sbatch scancel scontrol sinfo squeue";
    require(
        &Vec::from_iter(programs.split(' ')),
        "Debian's munge, slurmctld, slurmd and slurm-client",
    )?;
    let installation = Installation::find().ok_or("PostgreSQL's server is not installed")?;
    let batchctl = rig::batchctl()?;
    // munged wants everyone to be able to reach its socket.
    let mut folder = tempfile::Builder::new();
    let folder =
        folder.prefix("batchctl-slurm-").permissions(Permissions::from_mode(0o755)).tempdir()?;
    let folder = folder.path();
    let server = Server::start(&installation, &[])?;
    let database = Database::postgres(&installation, server.port(), "postgres");
    let mut slurm = Slurm::start(folder)?;

    let receipt = |n: u64| format!("{},{}\n", n * 7919 % ROWS, n % 100);
    let receipts: String = (0..ROWS).map(receipt).collect();
    fs::write(folder.join("receipts.csv"), format!("receipt_id,units\n{receipts}"))?;
    symlink(batchctl, folder.join("batchctl"))?;
    let mut sbatch = client(folder, "sbatch --parsable");
    sbatch.env("PATH", format!("{}:{}", folder.display(), env::var("PATH")?));
    sbatch.env("BATCH_DB", database.location()).env("TMPDIR", folder).arg(example("load.sbatch"));
    let array = output(sbatch.args(["receipts.csv", "--chunk-size=100"]))?;

    let is_over = || output(&mut client(folder, "squeue --noheader")).is_ok_and(|it| it.is_empty());
    let is_helped =
        || database.sql("SELECT count(*) > 0 FROM batch_progress WHERE helper_id > 0 AND seq > 0;");
    slurm.node.until("a second task has committed", || {
        is_helped().is_ok_and(|it| it == "t") || is_over()
    })?;
    let cancelled = cancel_owner(folder, &database, &array);
    slurm.node.until("the tasks have ended", is_over)?;

    let mut completed = 0;
    for task in 1..=4 {
        let shown = output(&mut client(folder, &format!("scontrol show job {array}_{task}")))?;
        let is_ending =
            |word: &&str| word.starts_with("JobState=") || word.starts_with("ExitCode=");
        let ending = shown.split_whitespace().filter(is_ending).collect::<Vec<_>>().join(" ");
        let log = fs::read_to_string(folder.join(format!("load-receipts-{array}-{task}.log")));
        println!("task {task}: {ending}\n{}", log.unwrap_or_default());
        completed += u32::from(ending == "JobState=COMPLETED ExitCode=0:0");
    }
    cancelled?;
    let attempts = database.sql("SELECT exit_code FROM batch_execution ORDER BY id;")?;
    let rows = database.sql("SELECT count(*), sum(units) FROM receipts;")?;
    println!("attempts: {}\nrows and units: {rows}", attempts.replace('\n', ", "));
    let is_whole = rows == format!("{ROWS}|{}", (0..ROWS).map(|n| n % 100).sum::<u64>());
    if completed == 3 && is_whole && attempts.ends_with("\nCOMPLETED") {
        return Ok(());
    }
    Err("three tasks should have taken over from the cancelled one, and loaded every row".into())
}

fn cancel_owner(folder: &Path, database: &Database, array: &str) -> Result<()> {
    // The script ends in an exec, so a task's own process is batchctl.
    let owner = database.sql("SELECT process FROM batch_execution;")?;
    let variables = fs::read_to_string(format!("/proc/{owner}/environ"))?;
    let task = variables.split('\0').find_map(|it| it.strip_prefix("SLURM_ARRAY_TASK_ID="));
    let task = task.ok_or("the owner is no task of the array")?;
    output(&mut client(folder, &format!("scancel {array}_{task}")))?;
    let read = database.records_read().unwrap_or_default();
    println!("cancelled task {task}, the owner, with {read} of {ROWS} records committed");
    Ok(())
}

/// One of Slurm's programs, for the cluster in `folder` and no other. `words` is split at spaces.
fn client(folder: &Path, words: &str) -> Command {
    let mut words = words.split(' ');
    let mut command = program(words.next().unwrap_or_default());
    command.args(words).current_dir(folder).env("SLURM_CONF", folder.join("slurm.conf"));
    command
}

/// Its servers stop in the order of the fields.
struct Slurm<'a> {
    folder: &'a Path,
    node: Daemon,
    _controller: Daemon,
    _munge: Daemon,
}

impl<'a> Slurm<'a> {
    fn start(folder: &'a Path) -> Result<Self> {
        // Slurm cannot be given an address to listen on. It takes the one that its host's name has.
        let host = output(program("uname").arg("-n"))?;
        if !(host.as_str(), 0).to_socket_addrs()?.all(|address| address.ip().is_loopback()) {
            return Err(format!(
                "{host} is not a name of the loopback, so Slurm would listen beyond it"
            )
            .into());
        }
        let (at, user) = (folder.display(), output(program("id").arg("-un"))?);
        let [controller, node] = free_ports()?;
        let settings = format!(
            "ClusterName=xtask SlurmctldHost={host}(127.0.0.1) SlurmctldPort={controller} \
             SlurmdPort={node} CommunicationParameters=NoInAddrAny,NoCtldInAddrAny \
             SlurmUser={user} SlurmdUser={user} AuthType=auth/munge AuthInfo=socket={at}/munge.socket \
             StateSaveLocation={at}/state SlurmdSpoolDir={at}/spool SlurmctldPidFile={at}/slurmctld.pid \
             SlurmdPidFile={at}/slurmd.pid ProctrackType=proctrack/linuxproc TaskPlugin=task/none \
             SelectType=select/cons_tres SelectTypeParameters=CR_CPU SlurmdParameters=config_overrides \
             MpiDefault=none MailProg=/bin/true"
        );
        // More processors than there may be, so that the four tasks run at once.
        let nodes = format!(
            "NodeName={host} NodeAddr=127.0.0.1 CPUs=8\nPartitionName=all Nodes=ALL Default=YES\n"
        );
        fs::write(folder.join("slurm.conf"), settings.replace(' ', "\n") + "\n" + &nodes)?;
        ["state", "spool"].iter().try_for_each(|name| fs::create_dir(folder.join(name)))?;

        output(&mut client(folder, &format!("mungekey --create --keyfile={at}/munge.key")))?;
        let munged = format!(
            "munged --foreground --key-file={at}/munge.key --socket={at}/munge.socket \
             --pid-file={at}/munge.pid --seed-file={at}/munge.seed"
        );
        let mut _munge = Daemon::start(&mut client(folder, &munged), folder)?;
        _munge.until("munge listens", || folder.join("munge.socket").exists())?;
        let mut _controller = Daemon::start(&mut client(folder, "slurmctld -D"), folder)?;
        _controller
            .until("the controller answers", || output(&mut client(folder, "sinfo")).is_ok())?;
        let mut node = Daemon::start(&mut client(folder, &format!("slurmd -D -N {host}")), folder)?;
        let state = || output(&mut client(folder, "sinfo --noheader --format=%T"));
        node.until("the node is idle", || state().is_ok_and(|state| state == "idle"))?;
        println!("{}", output(&mut client(folder, "sinfo --version"))?);
        Ok(Self { folder, node, _controller, _munge })
    }
}

/// Tasks would outlive their node's daemon.
impl Drop for Slurm<'_> {
    fn drop(&mut self) {
        let _ = output(&mut client(self.folder, "scancel --partition=all --full --signal=KILL"));
    }
}
