//! A proxy from one port of the loopback to another.

use std::{
    io,
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

/// Dropping it closes its port. Connections last until either side ends them.
pub(crate) struct Proxy {
    port: u16,
    closed: Arc<AtomicBool>,
}

impl Proxy {
    /// Calls `relay` with each client and a new connection to the server, on a thread of their own.
    pub(crate) fn start(
        server_port: u16,
        relay: impl Fn(&TcpStream, &TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let proxy = Self { port: listener.local_addr()?.port(), closed: Arc::default() };
        let (closed, relay) = (proxy.closed.clone(), Arc::new(relay));
        thread::spawn(move || {
            let clients = listener.incoming().take_while(|_| !closed.load(Ordering::SeqCst));
            for client in clients.flatten() {
                let relay = relay.clone();
                thread::spawn(move || {
                    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port))?;
                    client.set_nodelay(true)?;
                    server.set_nodelay(true)?;
                    relay(&client, &server)
                });
            }
        });
        Ok(proxy)
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    /// Runs both directions of a connection. Each passes the end of its stream on.
    pub(crate) fn both_ways(
        (client, server): (&TcpStream, &TcpStream),
        to_server: impl FnOnce() -> io::Result<()>,
        to_client: impl FnOnce() -> io::Result<()> + Send,
    ) -> io::Result<()> {
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = to_client();
                client.shutdown(Shutdown::Both)
            });
            let _ = to_server();
            server.shutdown(Shutdown::Write)
        })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the listener.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}
