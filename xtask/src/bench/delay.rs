//! A database that is some way off.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use crate::rig::Proxy;

const PACKET: usize = 1 << 16;
const PACKETS_IN_FLIGHT: usize = 256;

/// A proxy that adds this much to each round trip, and takes nothing from the bandwidth.
pub(super) fn proxy(server_port: u16, round_trip: Duration) -> io::Result<Proxy> {
    let delay = round_trip / 2;
    Proxy::start(server_port, move |client, server| {
        let to_server = || carry(client, server, delay);
        Proxy::both_ways((client, server), to_server, || carry(server, client, delay))
    })
}

fn carry(mut from: &TcpStream, mut to: &TcpStream, delay: Duration) -> io::Result<()> {
    let (send, in_flight) = mpsc::sync_channel::<(Instant, Vec<u8>)>(PACKETS_IN_FLIGHT);
    thread::scope(|scope| {
        scope.spawn(move || {
            in_flight.into_iter().try_for_each(|(due, packet)| {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                to.write_all(&packet)
            })
        });
        let (send, mut buffer) = (send, vec![0; PACKET]);
        loop {
            let length = from.read(&mut buffer)?;
            if length == 0
                || send.send((Instant::now() + delay, buffer[..length].to_vec())).is_err()
            {
                return Ok(());
            }
        }
    })
}
