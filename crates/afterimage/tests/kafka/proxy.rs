//! Stands before one of the broker's listeners, to cut its connections or hold a commit back.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use afterimage_testbed::Topic;
use afterimage_testbed::host::env_file;

const END_TRANSACTION: [u8; 2] = 26u16.to_be_bytes();

static CONNECTIONS: Mutex<Vec<TcpStream>> = Mutex::new(Vec::new());
static PAUSES_AT_COMMIT: AtomicBool = AtomicBool::new(false);
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

/// The broker advertises one port for it, so tests take turns.
pub struct Proxy(MutexGuard<'static, String>);

impl Proxy {
    pub fn take() -> Self {
        static ADDRESS: LazyLock<Mutex<String>> = LazyLock::new(|| Mutex::new(listen()));
        Self(ADDRESS.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn url(&self, topic: &Topic) -> String {
        format!("kafka://{}/{}", self.0, topic.name())
    }

    /// Says whether there was any connection to cut.
    pub fn cut(&self) -> bool {
        let connections = std::mem::take(&mut *CONNECTIONS.lock().unwrap());
        connections.iter().filter(|it| it.shutdown(Shutdown::Both).is_ok()).count() > 0
    }

    pub fn pause_at_next_commit(&self) {
        PAUSES_AT_COMMIT.store(true, SeqCst);
    }

    pub fn is_paused(&self) -> bool {
        IS_PAUSED.load(SeqCst)
    }

    pub fn resume(&self) {
        IS_PAUSED.store(false, SeqCst);
    }
}

fn listen() -> String {
    let [address, broker] =
        ["KAFKA_PROXY", "KAFKA_BEHIND_PROXY"].map(|key| env_file::get(key).unwrap());
    let listener = TcpListener::bind(&address).unwrap();
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| _ = connect(client, &broker))
    });
    address
}

fn connect(client: TcpStream, broker: &str) -> io::Result<()> {
    let server = TcpStream::connect(broker)?;
    CONNECTIONS.lock().unwrap().extend([client.try_clone()?, server.try_clone()?]);
    let requests = (client.try_clone()?, server.try_clone()?, true);
    for (mut from, mut to, is_request) in [requests, (server, client, false)] {
        to.set_nodelay(true)?;
        thread::spawn(move || {
            while forward(&mut from, &mut to, is_request).is_ok() {}
            to.shutdown(Shutdown::Both)
        });
    }
    Ok(())
}

/// One frame: its length, then in a request the kind.
fn forward(from: &mut TcpStream, to: &mut TcpStream, is_request: bool) -> io::Result<()> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    from.read_exact(&mut frame)?;
    if is_request && frame.starts_with(&END_TRANSACTION) && PAUSES_AT_COMMIT.swap(false, SeqCst) {
        IS_PAUSED.store(true, SeqCst);
    }
    while IS_PAUSED.load(SeqCst) {
        thread::sleep(Duration::from_millis(10));
    }
    to.write_all(&[&length[..], &frame].concat())
}
