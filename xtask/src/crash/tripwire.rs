//! A proxy that reads PostgreSQL's protocol, and holds a chosen COMMIT until it is told what to do.

use std::{
    io::{self, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Sender},
    },
    thread,
    time::Duration,
};

use crate::rig::Proxy;

/// The codes of a client's requests for TLS and for GSS encryption.
const ENCRYPTION_REQUESTS: [[u8; 4]; 2] = [80877103u32.to_be_bytes(), 80877104u32.to_be_bytes()];

/// Which COMMITs count. Each kind includes those below it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Commits {
    All,
    OfWrites,
    OfChunks,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    /// The server has not seen the COMMIT.
    Before,
    /// The server has answered, and the client has not seen that.
    After,
}

pub(super) enum Verdict {
    Pass,
    Cut,
    /// Cuts the client off at once, and passes the COMMIT on after this time.
    Delay(Duration),
}

/// Is told that the COMMIT is held. Dropping the sender lets it pass.
type Alarm = Box<dyn FnOnce(Sender<Verdict>) + Send>;

struct Trap {
    left: usize,
    commits: Commits,
    side: Side,
    alarm: Alarm,
}

pub(super) struct Tripwire {
    proxy: Proxy,
    trap: Arc<Mutex<Option<Trap>>>,
}

impl Tripwire {
    pub(super) fn start(server_port: u16) -> io::Result<Self> {
        let trap = Arc::new(Mutex::new(None));
        let shared = trap.clone();
        let proxy = Proxy::start(server_port, move |client, server| {
            greet(client, server)?;
            let link = Link { client, server, trap: &shared, awaiting_answer: Mutex::new(None) };
            Proxy::both_ways((client, server), || link.carry_requests(), || link.carry_answers())
        })?;
        Ok(Self { proxy, trap })
    }

    pub(super) fn port(&self) -> u16 {
        self.proxy.port()
    }

    /// Holds the `nth` COMMIT from now on.
    pub(super) fn arm(&self, nth: usize, commits: Commits, side: Side, alarm: Alarm) {
        *lock(&self.trap) = Some(Trap { left: nth, commits, side, alarm });
    }

    pub(super) fn disarm(&self) {
        *lock(&self.trap) = None;
    }
}

struct Link<'a> {
    client: &'a TcpStream,
    server: &'a TcpStream,
    trap: &'a Mutex<Option<Trap>>,
    awaiting_answer: Mutex<Option<Alarm>>,
}

impl Link<'_> {
    fn carry_requests(&self) -> io::Result<()> {
        let mut kind = Commits::All;
        carry(self.client, self.server, |message| {
            // A simple query, or the statement of an extended one.
            if !b"QP".contains(&message[0]) {
                return Ok(true);
            }
            let sql = String::from_utf8_lossy(&message[5..]).replace('"', "");
            if sql.starts_with("BEGIN") {
                kind = if sql.contains("READ ONLY") { Commits::All } else { Commits::OfWrites };
            } else if sql.contains("UPDATE batch_progress") || sql.contains("UPDATE batch_commit") {
                kind = Commits::OfChunks;
            }
            match sql.ends_with("COMMIT\0").then(|| self.spring(kind)).flatten() {
                Some(Trap { side: Side::Before, alarm, .. }) => self.hold(alarm)?,
                Some(Trap { alarm, .. }) => *lock(&self.awaiting_answer) = Some(alarm),
                None => {}
            }
            Ok(true)
        })
    }

    fn carry_answers(&self) -> io::Result<()> {
        carry(self.server, self.client, |message| {
            // Up to ReadyForQuery, the answer to a held COMMIT stays here.
            let mut awaiting = lock(&self.awaiting_answer);
            match awaiting.take_if(|_| message[0] == b'Z') {
                Some(alarm) => self.hold(alarm).map(|()| true),
                None => Ok(awaiting.is_none()),
            }
        })
    }

    /// Counts a COMMIT, and gives the trap if this is the one.
    fn spring(&self, kind: Commits) -> Option<Trap> {
        lock(self.trap).take_if(|trap| {
            trap.left -= usize::from(kind >= trap.commits);
            trap.left == 0
        })
    }

    fn hold(&self, alarm: Alarm) -> io::Result<()> {
        let (tell, verdict) = mpsc::channel();
        alarm(tell);
        match verdict.recv().unwrap_or(Verdict::Pass) {
            Verdict::Pass => Ok(()),
            Verdict::Cut => {
                let _ =
                    (self.client.shutdown(Shutdown::Both), self.server.shutdown(Shutdown::Both));
                Err(io::ErrorKind::ConnectionAborted.into())
            }
            Verdict::Delay(time) => {
                self.client.shutdown(Shutdown::Both).map(|()| thread::sleep(time))
            }
        }
    }
}

/// Declines encryption, and passes the startup message on.
fn greet(mut client: &TcpStream, mut server: &TcpStream) -> io::Result<()> {
    loop {
        let message = read_message(&mut client, 0)?;
        if !ENCRYPTION_REQUESTS.iter().any(|code| message[4..] == code[..]) {
            return server.write_all(&message);
        }
        client.write_all(b"N")?;
    }
}

/// Passes messages on. `inspect` sees each first, and says whether those so far may be sent.
fn carry(
    from: &TcpStream,
    mut to: &TcpStream,
    mut inspect: impl FnMut(&[u8]) -> io::Result<bool>,
) -> io::Result<()> {
    let (mut from, mut pending) = (BufReader::with_capacity(1 << 16, from), Vec::new());
    loop {
        let message = read_message(&mut from, 1)?;
        let may_send = inspect(&message)?;
        pending.extend(message);
        if may_send && (from.buffer().is_empty() || pending.len() > 1 << 16) {
            to.write_all(&pending)?;
            pending.clear();
        }
    }
}

/// A whole message: a tag of so many bytes, a length that counts itself, and the rest.
fn read_message(from: &mut impl Read, tag: usize) -> io::Result<Vec<u8>> {
    let mut message = vec![0; tag + 4];
    from.read_exact(&mut message)?;
    let length = message[tag..].iter().fold(0, |length, byte| length << 8 | usize::from(*byte));
    message.resize(tag + length.max(4), 0);
    from.read_exact(&mut message[tag + 4..])?;
    Ok(message)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
