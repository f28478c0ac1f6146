//! Addresses, the Host header and the token.

use crate::fixtures::{Server, TOKEN, audited};

const SQL: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 'private')";
const ROW_DATA: [&str; 3] =
    ["/trail/tables", "/trail/notifications", "/trail/actions?notification=1"];

#[test]
fn a_port_means_loopback_where_a_foreign_host_is_refused() {
    let (serve, _folder) = audited(SQL);
    let server = Server::start(&serve, "0");
    assert!(server.process.stderr().contains("http://127.0.0.1:"));
    for (host, status) in [
        ("localhost:80", 200),
        ("127.0.0.1", 200),
        ("[::1]:9464", 200),
        ("example.test", 403),
        ("localhost.example.test:80", 403),
        ("127.0.0.1.example.test", 403),
    ] {
        let request = format!("GET /trail/tables HTTP/1.1\r\nHost: {host}\r\n\r\n");
        assert_eq!(server.send(request.as_bytes()).status, status, "{host}");
    }
    assert_eq!(server.get("http://example.test/trail/tables").status, 403);
    let head = server.get("/").head;
    assert!(
        head.contains("Content-Security-Policy: default-src 'none'") && !head.contains("unsafe")
    );

    let taken = server.port.to_string();
    serve.with(&["--listen", &taken]).run().fails_with(&["cannot listen", "a free port"]);
    server.process.stop();
}

#[test]
fn beyond_loopback_row_data_needs_the_token() {
    let (serve, _folder) = audited(SQL);
    let open = Server::start(&serve, "0.0.0.0:0");
    let guarded = Server::start(&serve.set(&format!("listen.token={TOKEN}")), "0.0.0.0:0");
    for path in ROW_DATA {
        assert_eq!([open.get(path).status, open.get_with_token(path, "").status], [403, 403]);
        assert_eq!(guarded.get(path).status, 401);
        for wrong in ["", &TOKEN[1..], &format!("{TOKEN}1"), &TOKEN.to_uppercase()] {
            assert_eq!(guarded.get_with_token(path, wrong).status, 401);
        }
        assert_eq!(guarded.get_with_token(path, TOKEN).status, 200);
    }
    assert_eq!(open.json("/status.json")["row_data"], "disabled");
    assert!(!guarded.process.stop().stderr.contains(TOKEN));
}

#[test]
fn a_bad_address_or_token_is_wrong_usage() {
    let (serve, _folder) = audited(SQL);
    serve.run().shows_wrong_usage(&["--listen"]);
    for address in ["", "70000", "localhost", "postgres://u:hunter2@localhost:5432"] {
        let outcome =
            serve.with(&["--listen", address]).run().shows_wrong_usage(&["--listen 9464"]);
        assert!(!outcome.stderr.contains("hunter2"));
    }
    let spaced = serve.with(&["--listen", "0"]).set("listen.token=hunter2 b").run();
    assert!(!spaced.shows_wrong_usage(&["listen.token"]).stderr.contains("hunter2"));
}
