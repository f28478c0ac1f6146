//! The socket under a connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use socket2::TcpKeepalive;

use crate::address::Address;

/// The longest that a read waits, so that its caller can attend to other things.
pub(super) const TICK: Duration = Duration::from_millis(50);

const BUFFER_BYTES: usize = 256 * 1024;
const LARGE_READ_BYTES: usize = 64 * 1024;
const PAUSE: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(super) struct Socket {
    reader: BufReader<socket2::Socket>,
    /// Whether to pause after each small read. A walsender writes every message on its own, and
    /// spends half its time waking a client that is always waiting.
    pub coalesces_reads: bool,
    last_read_was_small: bool,
}

impl Socket {
    pub fn connect(address: &Address) -> io::Result<Self> {
        let socket = match address.server.socket() {
            Some(path) => UnixStream::connect(path)?.into(),
            None => connect_tcp(address)?,
        };
        socket.set_read_timeout(Some(address.connect_timeout))?;
        let reader = BufReader::with_capacity(BUFFER_BYTES, socket);
        Ok(Self { reader, coalesces_reads: false, last_read_was_small: false })
    }

    pub fn start_ticking(&self) -> io::Result<()> {
        self.reader.get_ref().set_write_timeout(Some(TICK))?;
        self.reader.get_ref().set_read_timeout(Some(TICK))
    }
}

fn connect_tcp(address: &Address) -> io::Result<socket2::Socket> {
    let mut outcome = Err(io::Error::other("the host has no address"));
    for candidate in (address.server.host.as_str(), address.server.port).to_socket_addrs()? {
        outcome =
            outcome.or_else(|_| TcpStream::connect_timeout(&candidate, address.connect_timeout));
    }
    let socket = socket2::Socket::from(outcome?);
    socket.set_tcp_nodelay(true)?;
    let keepalive = TcpKeepalive::new().with_time(Duration::from_secs(30));
    socket.set_tcp_keepalive(&keepalive.with_interval(Duration::from_secs(10)).with_retries(3))?;
    Ok(socket)
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.coalesces_reads && self.reader.buffer().is_empty() {
            if self.last_read_was_small {
                std::thread::sleep(PAUSE);
            }
            self.last_read_was_small = self.reader.fill_buf()?.len() < LARGE_READ_BYTES;
        }
        self.reader.read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.reader.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
