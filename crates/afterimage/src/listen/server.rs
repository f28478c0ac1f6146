//! Accepts connections, and serves one request on each within fixed bounds of time and memory.
//!
//! It drives hyper itself because `axum::serve` has no such bounds.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

const MAX_CONNECTIONS: usize = 64;
const MAX_HEAD_BYTES: usize = 16 * 1024;
const MAX_DRAINED_BYTES: u64 = 128 * 1024;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// Accepting fails while the process is out of file descriptors.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Returns the work of serving `router` for ever, for a thread of its own.
pub fn prepare(listener: std::net::TcpListener, router: Router) -> io::Result<impl FnOnce()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    Ok(move || runtime.block_on(accept_forever(listener, router)))
}

/// At the limit it closes the oldest connection instead of refusing the newest. An honest request
/// takes milliseconds, so idle clients cannot keep it out.
async fn accept_forever(listener: TcpListener, router: Router) {
    let mut open = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(ACCEPT_BACKOFF).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() >= MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
            _ = oldest.await;
        }
        open.push_back(tokio::spawn(serve_connection(stream, router.clone())));
    }
}

/// An error here costs only this client its response, so none is reported.
async fn serve_connection(mut stream: TcpStream, router: Router) {
    let (router, response_is_ready) = (TowerToHyperService::new(router), Notify::new());
    let service = service_fn(|request| async {
        router.call(request).await.inspect(|_| response_is_ready.notify_one())
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .max_header_size(MAX_HEAD_BYTES)
        .keep_alive(false)
        .half_close(true)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(&mut stream), service);
    let client_is_too_slow = async {
        response_is_ready.notified().await;
        sleep(RESPONSE_TIMEOUT).await;
    };
    tokio::select! {
        _ = connection => {}
        () = client_is_too_slow => return,
    }
    // Closing with input unread resets the connection, and the client may lose the response.
    _ = stream.shutdown().await;
    _ = timeout(DRAIN_TIMEOUT, copy(&mut stream.take(MAX_DRAINED_BYTES), &mut sink())).await;
}
