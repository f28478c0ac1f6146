//! The threads that carry one connection's bytes, and the state that steers them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use super::protocol::position;
use super::{Moment, Protocol};

pub struct Relay {
    pub protocol: Protocol,
    pub server_port: u16,
    pub proxy_port: u16,
    pub state: Mutex<State>,
    pub changed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub connections: BTreeMap<u64, Connection>,
    pub next_id: u64,
    /// A connection with a lower id passes nothing on, not even its end.
    pub stalled_below: u64,
    pub trap: Option<Moment>,
    /// The text of a request, and how many bytes of its reply may pass before a stall.
    pub reply_limit: Option<(&'static [u8], usize)>,
    /// What a transaction must hold for its commit to be noted.
    pub payload: Option<&'static [u8]>,
    pub holds_commit: bool,
    pub answered_commits: u64,
    pub is_closed: bool,
}

pub struct Connection {
    sockets: [TcpStream; 2],
    has_sent_payload: bool,
    awaits_answer: bool,
    /// How many more bytes may pass, while the reply is to a request that has a limit.
    reply_bytes_left: Option<usize>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.sockets.iter().for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }
}

impl Relay {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn connect(self: &Arc<Self>, client: TcpStream) -> io::Result<()> {
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, self.server_port))?;
        let sockets = [client.try_clone()?, server.try_clone()?];
        sockets.iter().try_for_each(|socket| socket.set_nodelay(true))?;
        let requests = (client.try_clone()?, server.try_clone()?, true);
        let mut state = self.state();
        let id = state.next_id;
        state.next_id += 1;
        let connection = Connection {
            sockets,
            has_sent_payload: false,
            awaits_answer: false,
            reply_bytes_left: None,
        };
        state.connections.insert(id, connection);
        for (from, to, is_request) in [requests, (server, client, false)] {
            let relay = Arc::clone(self);
            thread::spawn(move || relay.carry(id, from, to, is_request));
        }
        Ok(())
    }

    fn carry(&self, id: u64, mut from: TcpStream, mut to: TcpStream, is_request: bool) {
        while let Ok(mut piece) = self.protocol.read_piece(&mut from) {
            if !is_request {
                self.protocol.redirect(&mut piece, self.server_port, self.proxy_port);
                self.note_reply(id, piece.len());
            } else {
                self.note_request(id, &piece);
            }
            if !self.await_passage(id) || to.write_all(&piece).is_err() {
                break;
            }
        }
        self.await_passage(id);
        self.state().connections.remove(&id);
    }

    fn note_request(&self, id: u64, piece: &[u8]) {
        let is_commit = self.protocol.is_commit(piece);
        let state = &mut *self.state();
        let Some(connection) = state.connections.get_mut(&id) else { return };
        let limit = state.reply_limit.filter(|(text, _)| position(piece, text).is_some());
        connection.reply_bytes_left = limit.map(|(_, bytes)| bytes);
        connection.has_sent_payload |= state.payload.is_none_or(|it| position(piece, it).is_some());
        if is_commit && std::mem::take(&mut connection.has_sent_payload) {
            connection.awaits_answer = true;
            state.spring(id, Moment::BeforeCommit);
        }
    }

    fn note_reply(&self, id: u64, bytes: usize) {
        let state = &mut *self.state();
        let Some(connection) = state.connections.get_mut(&id) else { return };
        if let Some(left) = connection.reply_bytes_left {
            connection.reply_bytes_left = left.checked_sub(bytes);
            if bytes > left {
                state.stalled_below = u64::MAX;
            }
        }
        if std::mem::take(&mut connection.awaits_answer) && id >= state.stalled_below {
            state.answered_commits += 1;
            state.spring(id, Moment::AfterCommit);
        }
    }

    /// False if the connection was cut meanwhile.
    fn await_passage(&self, id: u64) -> bool {
        let is_open = |state: &State| state.connections.contains_key(&id);
        let is_held = |state: &mut State| is_open(state) && id < state.stalled_below;
        let state = self.changed.wait_while(self.state(), is_held);
        is_open(&state.unwrap_or_else(PoisonError::into_inner))
    }
}

impl State {
    fn spring(&mut self, id: u64, moment: Moment) {
        if self.trap == Some(moment) && id >= self.stalled_below {
            (self.trap, self.holds_commit, self.stalled_below) = (None, true, u64::MAX);
        }
    }
}
