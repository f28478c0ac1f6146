//! Slow and malformed clients.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::time::{Duration, Instant};

use crate::fixtures::{Server, audited, sqlite_with};
use crate::support::{Afterimage, SqliteFile};

#[test]
fn bad_clients_hold_up_neither_the_pipeline_nor_others_nor_the_exit() {
    let (source, copy) =
        (sqlite_with("CREATE TABLE t (id INTEGER PRIMARY KEY)"), SqliteFile::new());
    let server = Server::start(&Afterimage::replicate(source.url(), copy.url()), "0");
    server.until_caught_up(0);

    let endless = format!("GET /{}", "a".repeat(40_000));
    let requests: [(&[u8], u16); 5] = [
        (b"\x16\x03\x01\x02\x00\xff", 400),
        (endless.as_bytes(), 431),
        (b"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", 405),
        (b"GET /../Cargo.toml HTTP/1.1\r\n\r\n", 404),
        (b"GET /trail/tables HTTP/1.1\r\n\r\n", 404),
    ];
    for (request, status) in requests {
        assert_eq!(server.send(request).status, status);
    }
    assert_eq!(server.send(b"HEAD /metrics HTTP/1.0\r\n\r\n").body, "");

    let begin_request = |_| {
        let mut stream = server.connect();
        stream.write_all(b"GET /metrics HT").unwrap();
        stream
    };
    let mut idlers: Vec<_> = (0..100).map(begin_request).collect();
    let asked = Instant::now();
    assert_eq!(server.get("/metrics").status, 200);
    assert_eq!(idlers[0].read(&mut [0]).unwrap_or(0), 0);
    assert!(asked.elapsed() < Duration::from_secs(4), "it waited for the idlers to time out");
    source.connect().execute_batch("INSERT INTO t VALUES (1)").unwrap();
    server.until_caught_up(1);

    let mut trickler = server.connect();
    afterimage_testbed::wait_until("a trickle is cut off", || trickler.write_all(b"G").is_err());
    let _idler = begin_request(0);
    server.process.stop();
}

#[test]
fn a_request_may_have_16_kib_and_its_client_may_close_its_own_side() {
    let (serve, _folder) = audited("CREATE TABLE t (id INTEGER PRIMARY KEY)");
    let server = Server::start(&serve, "0");
    let status = |padding| server.get(&format!("/healthz?{}", "a".repeat(padding))).status;
    assert_eq!([status(16_000), status(17_000)], [200, 431]);

    let (mut stream, mut reply) = (server.connect(), String::new());
    stream.write_all(b"GET /trail/tables HTTP/1.1\r\n\r\n").unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200 OK") && reply.ends_with("}]}\n"), "{reply}");
}

#[test]
fn a_client_that_says_nothing_is_cut_off() {
    let (serve, _folder) = audited("CREATE TABLE t (id INTEGER PRIMARY KEY)");
    let server = Server::start(&serve, "0");
    assert_eq!(server.connect().read(&mut [0]).unwrap(), 0);
}
