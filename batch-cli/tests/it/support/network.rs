//! Stand-ins for what lies between the program and PostgreSQL, on loopback.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

/// Passes connections on to a database until it is cut.
pub(crate) struct Proxy {
    pub(crate) url: String,
    /// None while it is cut.
    clients: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Proxy {
    pub(crate) fn to(url: &str) -> Self {
        let server = url.split('/').nth(2).unwrap().rsplit('@').next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = url.replacen(&server, &listener.local_addr().unwrap().to_string(), 1);
        let clients = Arc::new(Mutex::new(Some(Vec::new())));
        let known = Arc::clone(&clients);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Some(known) = known.lock().unwrap().as_mut() {
                    let server = TcpStream::connect(&server).unwrap();
                    pump(&client, &server);
                    pump(&server, &client);
                    known.push(client);
                }
            }
        });
        Self { url, clients }
    }

    pub(crate) fn cut(&self) {
        for client in self.clients.lock().unwrap().take().unwrap() {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    pub(crate) fn mend(&self) {
        *self.clients.lock().unwrap() = Some(Vec::new());
    }
}

fn pump(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    });
}

/// The address of a server that turns every session away, as PostgreSQL would.
pub(crate) fn refusing_server(severity: &str, sqlstate: &str, message: &str) -> String {
    let fields = format!("S{severity}\0VFATAL\0C{sqlstate}\0M{message}\0\0").into_bytes();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let refuse = move |mut client: TcpStream| -> io::Result<()> {
        // A request for encryption has 8 bytes, and the start of a session has more.
        while client.read(&mut [0; 1024])? == 8 {
            client.write_all(b"N")?;
        }
        client.write_all(&[b"E", &(fields.len() as u32 + 4).to_be_bytes()[..], &fields].concat())
    };
    thread::spawn(move || listener.incoming().flatten().map(refuse).for_each(drop));
    address
}
