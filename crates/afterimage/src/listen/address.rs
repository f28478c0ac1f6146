//! Resolves and binds the address of `--listen`.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};

use afterimage_model::{Error, Result};

pub fn resolve(text: &str) -> Result<Vec<SocketAddr>> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let host = if host.is_empty() { "127.0.0.1" } else { host.trim_matches(['[', ']']) };
    let port = port.parse::<u16>().ok().filter(|_| !host.contains(['/', '@']));
    // The error does not quote the text. If the flag's value was forgotten, the text is the
    // source's URL, which may hold a password.
    let addresses = port.and_then(|port| (host, port).to_socket_addrs().ok()).ok_or_else(|| {
        Error::usage("--listen needs a port up to 65535, or a known host and a port")
            .fix("for example --listen 9464, or --listen 0.0.0.0:9464 for other machines")
    })?;
    Ok(addresses.collect())
}

/// Returns the address too, which has the port that the system chose if 0 was asked for.
pub fn bind(text: &str) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(resolve(text)?.as_slice());
    bound.and_then(|listener| listener.local_addr().map(|at| (listener, at))).map_err(|error| {
        Error::new(format!("cannot listen on {text}: {error}"))
            .with_cause(error)
            .fix("give --listen a free port, or 0 for any, on an address of this machine")
    })
}
