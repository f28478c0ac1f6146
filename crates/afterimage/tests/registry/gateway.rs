//! TLS and a login in front of the registry, whose own logins need an identity server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use afterimage_testbed::host::paths;
use afterimage_testbed::registry::Registry;
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};

pub const USER: &str = "clerk";
pub const PASSWORD: &str = "s3cr@t/pw";

const REFUSAL: &[u8] = b"HTTP/1.1 401 -\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

/// Returns the API's URL through the gateway, without its scheme.
pub fn before(registry: &Registry) -> String {
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    tls.set_private_key_file(paths::certificates().join("server.key"), SslFiletype::PEM).unwrap();
    tls.set_certificate_chain_file(paths::certificates().join("server.crt")).unwrap();
    let (tls, listener) = (tls.build(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (front, back) = (listener.local_addr().unwrap().port(), registry.port());
    std::thread::spawn(move || {
        // A client that distrusts the certificate hangs up, which is no fault of ours.
        for stream in listener.incoming().flatten().flat_map(|stream| tls.accept(stream)) {
            let _ = forward(stream, back);
        }
    });
    registry.url().replace(&format!("http://127.0.0.1:{back}"), &format!("localhost:{front}"))
}

fn forward(client: impl Read + Write, port: u16) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let head = (&mut client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<_> = head.collect();
    let header = |name: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    };
    let mut body = vec![0; header("content-length").map_or(0, |it| it.parse().unwrap())];
    client.read_exact(&mut body)?;

    let login = openssl::base64::encode_block(format!("{USER}:{PASSWORD}").as_bytes());
    if header("authorization") != Some(&format!("Basic {login}")) {
        return client.get_mut().write_all(REFUSAL);
    }
    let mut registry = TcpStream::connect(("127.0.0.1", port))?;
    write!(registry, "{}\r\nConnection: close\r\n\r\n", head.join("\r\n"))?;
    registry.write_all(&body)?;
    io::copy(&mut registry, client.get_mut()).map(drop)
}
