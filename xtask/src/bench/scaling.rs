//! `cargo xtask bench --scaling`: what more cores and more processes give, and what they cost.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use clap::ValueEnum;
use tempfile::TempDir;

use crate::{
    Result,
    command::{cargo, run},
    postgres::{Installation, Server},
    rig::{self, Database, operate, target_folder},
};

const CROWD: usize = 32;
const PATIENCE: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Scaling {
    /// A processor that only computes, on one core and on two. Its work follows --rows
    Cores,
    /// 32 processes on 1,000 small partitions
    Crowd,
    /// The commits a second that a repository takes
    Commits,
}

impl Scaling {
    pub(super) fn measure(self, rows: u64, runs: u32) -> Result<()> {
        let installation = Installation::find().ok_or("PostgreSQL's server is not installed")?;
        let binary = if let Self::Crowd = self { rig::batchctl()? } else { busy()? };
        let server = Server::start(&installation, &[("max_connections", "200")])?;
        let database = Database::postgres(&installation, server.port(), "postgres");
        let folder = tempfile::Builder::new().prefix("batchctl-scaling-").tempdir()?;
        let stand = Stand { binary, database, folder };
        match self {
            Self::Cores => stand.cores(rows / 8, runs.max(1)),
            Self::Crowd => stand.crowd(),
            Self::Commits => stand.commits(),
        }
    }
}

/// The example of that name, from the same build as `BATCHCTL`.
fn busy() -> Result<PathBuf> {
    if env::var_os("BATCHCTL").is_some() {
        return Ok(rig::batchctl()?.with_file_name("examples/busy"));
    }
    run(&mut cargo("build --release --package batch-cli --example busy"))?;
    Ok(target_folder().join("release/examples/busy"))
}

struct Stand {
    binary: PathBuf,
    /// Its commits are durable, as they are by default.
    database: Database,
    folder: TempDir,
}

/// Dropping it kills the process.
struct Member(Child);

impl Drop for Member {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Stand {
    fn cores(&self, rounds: u64, runs: u32) -> Result<()> {
        self.write_numbers(16_000)?;
        let launch = |cores: &str| {
            let own = self.command(&format!(
                "run stir file=numbers.csv rounds={rounds} --chunk-size=250 --join"
            ));
            let mut pinned = Command::new("taskset");
            pinned.args(["--cpu-list", cores]).arg(own.get_program()).args(own.get_args());
            pinned.current_dir(&self.folder).env("XDG_STATE_HOME", self.folder.path());
            pinned
        };
        let entrants: [(_, &[_]); 3] = [
            ("one core", &["0"]),
            ("two cores, one process", &["0,1"]),
            ("two cores, two processes", &["0", "1"]),
        ];
        let mut times = entrants.map(|_| Vec::new());
        for _ in 0..runs {
            for ((_, cores), times) in entrants.iter().zip(&mut times) {
                times.push(self.together(cores.iter().copied().map(launch).collect(), || {})?);
            }
        }
        let medians = times.map(super::results::median);
        for ((name, _), seconds) in entrants.iter().zip(medians) {
            println!("{name}: {seconds:.2} s, {:.2}x", medians[0] / seconds);
        }
        println!("Medians of {runs}. The goal for two cores is 1.8x.");
        Ok(())
    }

    fn crowd(&self) -> Result<()> {
        let rows = 100_000;
        self.write_numbers(rows)?;
        let words = "load numbers.csv --table=t --key=id --partitions=1000 --chunk-size=20 --threads=1 --join";
        let clients =
            "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend';";
        let (mut most, mut looked) = (0, Instant::now());
        let seconds = self.together((0..CROWD).map(|_| self.command(words)).collect(), || {
            if looked.elapsed() > Duration::from_millis(500) {
                most = most.max(self.number(clients).unwrap_or_default() as usize);
                looked = Instant::now();
            }
        })?;
        let shares = self.database.sql(
            "SELECT count(*) FROM batch_progress LEFT JOIN batch_helper h ON h.id = helper_id \
             GROUP BY h.process ORDER BY 1;",
        )?;
        let shares: Vec<_> = shares.lines().collect();
        let deadlocks = self.number("SELECT sum(deadlocks) FROM pg_stat_database;")?;
        let attempts = self.number("SELECT count(*) FROM batch_execution;")?;
        println!(
            "{CROWD} processes, 1000 partitions: {seconds:.1} s, {attempts} attempt, {deadlocks} deadlocks"
        );
        println!("partitions by process: {}\nmost connections seen: {most}", shares.join(" "));
        let is_whole = self.number("SELECT count(*) FROM t;")? == rows as f64;
        if is_whole && deadlocks == 0.0 && shares.len() == CROWD {
            return Ok(());
        }
        Err("rows are missing, processes deadlocked, or one got no partition".into())
    }

    fn commits(&self) -> Result<()> {
        self.write_numbers(8_000)?;
        for processes in [1, 2, 4, 8, 16] {
            let launch = |_| {
                let words = "run stir file=numbers.csv rounds=0 --chunk-size=1 --threads=1 --join";
                let mut launch = self.command(words);
                launch.env("BUSY_PARTITIONS", "64");
                launch
            };
            self.together((0..processes).map(launch).collect(), || {})?;
            let rate = self.number(
                "SELECT count(*) / extract(epoch FROM max(committed_at) - min(committed_at)) \
                 FROM batch_chunk;",
            )?;
            println!("{processes:2} processes: {rate:.0} commits a second");
        }
        println!("Each commit is a checkpoint with no data. Server and processes share the cores.");
        Ok(())
    }

    fn write_numbers(&self, rows: u64) -> Result<()> {
        let numbers: String = (0..rows).map(|n| format!("{}\n", n * 7919 % rows)).collect();
        Ok(fs::write(self.folder.path().join("numbers.csv"), format!("id\n{numbers}"))?)
    }

    fn command(&self, words: &str) -> Command {
        let mut command = operate(&self.binary, self.folder.path(), &self.database);
        command.args(words.split(' '));
        command
    }

    fn number(&self, query: &str) -> Result<f64> {
        Ok(self.database.sql(query)?.parse()?)
    }

    /// Runs launches at once on an empty database, and gives the seconds until all have succeeded.
    fn together(&self, launches: Vec<Command>, mut meanwhile: impl FnMut()) -> Result<f64> {
        self.database.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public; CHECKPOINT;")?;
        let log: &Path = &self.folder.path().join("log");
        let (errors, started) = (File::create(log)?, Instant::now());
        let start = |mut launch: Command| -> Result<Member> {
            Ok(Member(launch.stdout(Stdio::null()).stderr(errors.try_clone()?).spawn()?))
        };
        for mut member in launches.into_iter().map(start).collect::<Result<Vec<_>>>()? {
            while member.0.try_wait()?.is_none() && started.elapsed() < PATIENCE {
                meanwhile();
                thread::sleep(Duration::from_millis(10));
            }
            if !member.0.try_wait()?.is_some_and(|status| status.success()) {
                return Err(
                    format!("a process failed or hangs:\n{}", fs::read_to_string(log)?).into()
                );
            }
        }
        Ok(started.elapsed().as_secs_f64())
    }
}
