//! A loopback proxy that cuts connections, stalls them silently, and catches commits in flight.

mod protocol;
mod relay;

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

pub use protocol::Protocol;
use relay::{Relay, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    /// The client has sent a commit, and the server has not seen it.
    BeforeCommit,
    /// The server has answered a commit, and the client has not heard.
    AfterCommit,
}

/// Stands before one port of `127.0.0.1` until it is dropped.
pub struct Proxy(Arc<Relay>);

impl Proxy {
    pub fn start(protocol: Protocol, server_port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let proxy_port = listener.local_addr().expect("a bound port").port();
        let (state, changed) = Default::default();
        let relay = Arc::new(Relay { protocol, server_port, proxy_port, state, changed });
        let proxy = Self(Arc::clone(&relay));
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !relay.state().is_closed) {
                // If the server is down, the client's connection just ends.
                let _ = relay.connect(client);
            }
        });
        proxy
    }

    /// Stands before the server that `url` names as `127.0.0.1:PORT`.
    #[track_caller]
    pub fn before(protocol: Protocol, url: &str) -> Self {
        let port = url.split_once("127.0.0.1:").and_then(|(_, rest)| rest.split('/').next());
        Self::start(protocol, port.and_then(|port| port.parse().ok()).expect("a loopback URL"))
    }

    /// `url`, with the proxy's address in place of the server's.
    pub fn reroute(&self, url: &str) -> String {
        let address = |port| format!("127.0.0.1:{port}");
        url.replace(&address(self.0.server_port), &address(self.0.proxy_port))
    }

    /// Closes every connection, losing what is held, and says whether there was any.
    pub fn cut(&self) -> bool {
        self.change(|state| !std::mem::take(&mut state.connections).is_empty())
    }

    /// Passes nothing more, on any connection old or new, and tells neither side. Says whether
    /// there is any connection.
    pub fn stall(&self) -> bool {
        self.change(|state| {
            state.stalled_below = u64::MAX;
            !state.connections.is_empty()
        })
    }

    /// [Stalls](Self::stall) when the next commit reaches `moment`.
    pub fn stall_at(&self, moment: Moment) {
        self.change(|state| state.trap = Some(moment));
    }

    /// [Stalls](Self::stall) rather than pass more than `bytes` in reply to a request that holds
    /// `text`.
    pub fn stall_in_reply_to(&self, text: &'static [u8], bytes: usize) {
        self.change(|state| state.reply_limit = Some((text, bytes)));
    }

    /// Neither counts nor catches a commit unless its connection has sent `payload` since the last.
    pub fn ignore_commits_without(&self, payload: &'static [u8]) {
        self.change(|state| state.payload = Some(payload));
    }

    /// Whether the commit that [`stall_at`](Self::stall_at) waits for has come.
    pub fn holds_commit(&self) -> bool {
        self.0.state().holds_commit
    }

    /// Lets new connections work, while those that there are stay stalled.
    pub fn admit_new(&self) {
        self.change(|state| state.stalled_below = state.next_id);
    }

    /// Delivers what was held, however late, and no longer waits for a commit.
    pub fn resume(&self) {
        self.change(|state| {
            (state.stalled_below, state.trap, state.holds_commit) = (0, None, false)
        });
    }

    /// How many commits the server has answered.
    pub fn commits(&self) -> u64 {
        self.0.state().answered_commits
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.0.state());
        self.0.changed.notify_all();
        result
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.change(|state| state.is_closed = true);
        self.cut();
        // Wakes the listener, so that it ends.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.0.proxy_port));
    }
}
