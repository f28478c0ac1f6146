//! One request and one response on a connection, within fixed bounds of time and memory.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

const MOST_HEAD_BYTES: usize = 16 * 1024;
const MOST_HEADERS: usize = 64;
const TIME_TO_ASK: Duration = Duration::from_secs(5);
const TIME_TO_LISTEN: Duration = Duration::from_secs(30);
const TIME_TO_LEAVE: Duration = Duration::from_secs(1);

const FIXED_HEADERS: &str = "\
Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
require-trusted-types-for 'script'\r\n\
X-Content-Type-Options: nosniff\r\n\
Cross-Origin-Resource-Policy: same-origin\r\n\
Referrer-Policy: no-referrer\r\n\
Cache-Control: no-store\r\n\
Allow: GET, HEAD\r\n\
Connection: close\r\n";

pub const OK: &str = "200 OK";
pub const BAD_REQUEST: &str = "400 Bad Request";
pub const UNAUTHORIZED: &str = "401 Unauthorized";
pub const FORBIDDEN: &str = "403 Forbidden";
pub const NOT_FOUND: &str = "404 Not Found";
const NOT_ALLOWED: &str = "405 Method Not Allowed";
const TOO_LARGE: &str = "431 Request Header Fields Too Large";
pub const FAILED: &str = "500 Internal Server Error";
pub const UNAVAILABLE: &str = "503 Service Unavailable";

pub struct Request {
    pub path: String,
    pub host: Option<String>,
    pub token: Option<String>,
    query: String,
    wants_body: bool,
}

pub struct Response {
    status: &'static str,
    media_type: &'static str,
    body: String,
}

impl Request {
    fn new(head: &httparse::Request) -> Result<Self, Response> {
        let header = |name| {
            let found = head.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
            found.map(|it| String::from_utf8_lossy(it.value).into_owned())
        };
        if !matches!(head.method, Some("GET" | "HEAD")) {
            return Err(Response::text(NOT_ALLOWED, "everything here is read-only: use GET"));
        }
        let target = head.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let token = header("authorization").and_then(|value| {
            let (scheme, token) = value.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
        });
        let (host, wants_body) = (header("host"), head.method == Some("GET"));
        Ok(Self { path: path.to_owned(), query: query.to_owned(), host, token, wants_body })
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

impl Response {
    pub fn ok(media_type: &'static str, body: impl Into<String>) -> Self {
        Self { status: OK, media_type, body: body.into() }
    }

    pub fn json(body: impl ToString) -> Self {
        Self::ok("application/json", body.to_string() + "\n")
    }

    pub fn text(status: &'static str, line: &str) -> Self {
        Self { status, media_type: "text/plain", body: format!("{line}\n") }
    }

    fn head(&self) -> String {
        let Self { status, media_type, body } = self;
        let challenge = if *status == UNAUTHORIZED { "WWW-Authenticate: Bearer\r\n" } else { "" };
        format!(
            "HTTP/1.1 {status}\r\nContent-Type: {media_type}; charset=utf-8\r\n\
             Content-Length: {}\r\n{challenge}{FIXED_HEADERS}\r\n",
            body.len()
        )
    }
}

pub fn exchange(stream: &TcpStream, answer: impl FnOnce(&Request) -> Response) -> io::Result<()> {
    let (response, wants_body) = match receive(Timed::new(stream, TIME_TO_ASK))? {
        Ok(request) => (answer(&request), request.wants_body),
        Err(refusal) => (refusal, true),
    };
    let mut out = Timed::new(stream, TIME_TO_LISTEN);
    out.write_all(response.head().as_bytes())?;
    if wants_body {
        out.write_all(response.body.as_bytes())?;
    }
    // Closing with input unread resets the connection, and the client may lose the response.
    stream.shutdown(Shutdown::Write)?;
    let mut rest = Timed::new(stream, TIME_TO_LEAVE).take(8 * MOST_HEAD_BYTES as u64);
    io::copy(&mut rest, &mut io::sink()).map(drop)
}

fn receive(mut input: Timed) -> io::Result<Result<Request, Response>> {
    let (mut buffer, mut filled) = (vec![0; MOST_HEAD_BYTES], 0);
    while filled < buffer.len() {
        match input.read(&mut buffer[filled..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => filled += count,
        }
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        match head.parse(&buffer[..filled]) {
            Ok(httparse::Status::Complete(_)) => return Ok(Request::new(&head)),
            Ok(httparse::Status::Partial) => {}
            Err(error) => return Ok(Err(Response::text(BAD_REQUEST, &error.to_string()))),
        }
    }
    Ok(Err(Response::text(TOO_LARGE, "the request is too long")))
}

/// A stream with one deadline, which a trickle of bytes does not put off.
struct Timed<'a> {
    stream: &'a TcpStream,
    deadline: Instant,
}

impl<'a> Timed<'a> {
    fn new(stream: &'a TcpStream, time: Duration) -> Self {
        Self { stream, deadline: Instant::now() + time }
    }

    fn time_left(&self) -> io::Result<Duration> {
        self.deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut.into())
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(self.time_left()?))?;
        self.stream.read(buffer)
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(self.time_left()?))?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
