//! A `psql` or `sqlite3` that stays open, because a process for each query would cost too much.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdin, ChildStdout, Stdio},
};

use crate::{Result, rig::Database};

const END: &str = "end of the answer";

pub(super) struct Shell {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Shell {
    pub(super) fn open(database: &Database) -> Result<Self> {
        let mut command = database.shell();
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let input = process.stdin.take().ok_or("the shell has no input")?;
        let output = BufReader::new(process.stdout.take().ok_or("the shell has no output")?);
        Ok(Self { process, input, output })
    }

    /// Runs statements, and returns their rows with `|` between values. NULL is empty.
    pub(super) fn sql(&mut self, statements: &str) -> Result<Vec<String>> {
        self.input.write_all(format!("{statements};\nSELECT '{END}';\n").as_bytes())?;
        let mut rows = Vec::new();
        for line in self.output.by_ref().lines() {
            match line? {
                line if line == END => return Ok(rows),
                line => rows.push(line),
            }
        }
        let mut said = String::new();
        if let Some(errors) = &mut self.process.stderr {
            errors.read_to_string(&mut said)?;
        }
        Err(format!("`{statements}` failed: {}", said.trim()).into())
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
