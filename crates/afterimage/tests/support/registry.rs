//! A stand-in for Confluent's schema registry, on the loopback interface.
//!
//! It is stricter than BACKWARD compatibility: it knows no promotions, so no field may change type.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use afterimage_testbed::host::paths;
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};
use serde_json::{Value, json};

pub const USER: &str = "clerk";
pub const PASSWORD: &str = "s3cr@t/pw";

#[derive(Default)]
struct Registry {
    needs_login: bool,
    /// Subjects and schemas. An id is a position here, plus one.
    versions: Vec<(String, String)>,
}

/// Returns its URL.
pub fn open() -> String {
    format!("http://127.0.0.1:{}", serve(None))
}

/// Returns its host and port. It needs TLS and a login.
pub fn secure() -> String {
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    tls.set_private_key_file(paths::certificates().join("server.key"), SslFiletype::PEM).unwrap();
    tls.set_certificate_chain_file(paths::certificates().join("server.crt")).unwrap();
    format!("localhost:{}", serve(Some(tls.build())))
}

fn serve(tls: Option<SslAcceptor>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut registry = Registry { needs_login: tls.is_some(), ..Registry::default() };
    std::thread::spawn(move || {
        // A client that distrusts the certificate hangs up, which is no fault of ours.
        for stream in listener.incoming().flatten() {
            let _ = match &tls {
                Some(tls) => tls.accept(stream).map_or(Ok(()), |it| registry.exchange(it)),
                None => registry.exchange(stream),
            };
        }
    });
    port
}

impl Registry {
    fn exchange(&mut self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let head = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head: Vec<_> = head.collect();
        let header = |name: &str| {
            let mut headers = head.iter().filter_map(|line| line.split_once(": "));
            headers.find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, value)| value)
        };
        let mut body = vec![0; header("content-length").map_or(0, |it| it.parse().unwrap())];
        stream.read_exact(&mut body)?;

        let login = openssl::base64::encode_block(format!("{USER}:{PASSWORD}").as_bytes());
        let (status, answer) =
            if self.needs_login && header("authorization") != Some(&format!("Basic {login}")) {
                (401, json!({"error_code": 401, "message": "Unauthorized"}))
            } else {
                self.answer(head.first().map_or("", String::as_str), &body)
            };
        let answer = answer.to_string();
        let length = answer.len();
        let head = format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}");
        stream.get_mut().write_all(format!("{head}\r\n\r\n{answer}").as_bytes())
    }

    fn answer(&mut self, request_line: &str, body: &[u8]) -> (u16, Value) {
        let words: Vec<_> = request_line.split([' ', '/', '?']).collect();
        let found = match words[..] {
            ["GET", "", "schemas", "ids", id, ..] => {
                self.versions.get(id.parse::<usize>().unwrap() - 1).map(|(_, schema)| &**schema)
            }
            ["GET", "", "subjects", subject, "versions", "latest", ..] => self.latest(subject),
            ["POST", "", "subjects", subject, "versions", ..] => {
                let request: Value = serde_json::from_slice(body).unwrap();
                return self.register(subject, request["schema"].as_str().unwrap());
            }
            _ => None,
        };
        let missing = (404, json!({"error_code": 40401, "message": "Not found"}));
        found.map_or(missing, |schema| (200, json!({"schema": schema})))
    }

    fn latest(&self, subject: &str) -> Option<&str> {
        self.versions.iter().rfind(|(it, _)| it == subject).map(|(_, schema)| &**schema)
    }

    fn register(&mut self, subject: &str, schema: &str) -> (u16, Value) {
        let version = (subject.to_owned(), schema.to_owned());
        if !self.versions.contains(&version) {
            let parse = |text| serde_json::from_str(text).unwrap();
            if self.latest(subject).is_some_and(|old| !can_read(&parse(schema), &parse(old))) {
                return (409, json!({"error_code": 409, "message": "Schema is incompatible"}));
            }
            self.versions.push(version.clone());
        }
        (200, json!({"id": self.versions.iter().position(|it| *it == version).unwrap() + 1}))
    }
}

fn can_read(new: &Value, old: &Value) -> bool {
    if let (Some(new), Some(old)) = (new.as_array(), old.as_array()) {
        return old.iter().all(|old| new.iter().any(|new| can_read(new, old)));
    }
    let (Some(new), Some(old)) = (new["fields"].as_array(), old["fields"].as_array()) else {
        return new == old;
    };
    new.iter().all(|field| match old.iter().find(|it| it["name"] == field["name"]) {
        Some(earlier) => can_read(&field["type"], &earlier["type"]),
        None => field.get("default").is_some(),
    })
}
