//! A thread for each connection, and a bound on their number.
//!
//! At the bound the oldest connection is closed, and not the newest refused: an honest request
//! takes milliseconds, so idle clients cannot keep it out.

use std::collections::VecDeque;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::http;
use super::routes::Site;

const MOST_CONNECTIONS: usize = 64;
/// For a process that is out of file descriptors.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub fn accept_forever(listener: &TcpListener, site: &Arc<Site>) {
    let mut open = VecDeque::<Weak<TcpStream>>::new();
    loop {
        let Ok((stream, _)) = listener.accept() else {
            thread::sleep(PAUSE_AFTER_FAILURE);
            continue;
        };
        open.retain(|stream| stream.strong_count() > 0);
        if open.len() >= MOST_CONNECTIONS
            && let Some(oldest) = open.pop_front().and_then(|stream| stream.upgrade())
        {
            _ = oldest.shutdown(Shutdown::Both);
        }
        let (stream, site) = (Arc::new(stream), site.clone());
        open.push_back(Arc::downgrade(&stream));
        // A failure here costs only this client its answer.
        _ = super::detach(move || _ = http::exchange(&stream, |request| site.answer(request)));
    }
}
