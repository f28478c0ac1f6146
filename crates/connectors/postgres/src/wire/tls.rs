//! TLS by libpq's `sslmode`. It uses OpenSSL, as libpq does, so the same certificates work.

use std::io::{self, Read, Write};
use std::net::IpAddr;

use afterimage_model::{Error, Result};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::ssl::{self, HandshakeError, Ssl, SslContext, SslFiletype, SslStream, SslVerifyMode};
use openssl::x509::X509VerifyResult;
use openssl::x509::verify::X509CheckFlags;

use super::error::io_error;
use super::socket::Socket;
use crate::address::{Address, Authorities, SslMode};

/// OpenSSL's default ciphers, less those that encrypt nothing, prove no identity or are obsolete.
const CIPHERS: &str = "DEFAULT:!aNULL:!eNULL:!MD5:!RC4:!DES:!3DES:!IDEA:!SEED:!aDSS:!SRP:!PSK";

pub(super) enum Stream {
    Plain(Socket),
    Encrypted(Box<SslStream<Socket>>),
}

impl Stream {
    pub fn negotiate(mut socket: Socket, address: &Address) -> Result<Self> {
        if address.ssl_mode == SslMode::Disable || address.server.socket().is_some() {
            return Ok(Stream::Plain(socket));
        }
        let mut request = bytes::BytesMut::new();
        postgres_protocol::message::frontend::ssl_request(&mut request);
        socket.write_all(&request).map_err(io_error)?;
        let mut answer = [0];
        socket.read_exact(&mut answer).map_err(io_error)?;
        match answer {
            [b'S'] => handshake(socket, address),
            [b'N'] if address.ssl_mode == SslMode::Prefer => Ok(Stream::Plain(socket)),
            [b'N'] => Err(Error::new("the server does not offer TLS")
                .fix("set ssl = on in its postgresql.conf, or lower sslmode")),
            _ => Err(Error::transient("the server does not answer as PostgreSQL does")),
        }
    }

    pub fn socket(&mut self) -> &mut Socket {
        match self {
            Stream::Plain(socket) => socket,
            Stream::Encrypted(stream) => stream.get_mut(),
        }
    }

    /// The hash of the server's certificate that binds a SCRAM login to this channel (RFC 5929).
    pub fn channel_binding(&self) -> Option<Vec<u8>> {
        let Stream::Encrypted(stream) = self else { return None };
        let certificate = stream.ssl().peer_certificate()?;
        let signature = certificate.signature_algorithm().object().nid();
        let digest = match signature.signature_algorithms()?.digest {
            Nid::MD5 | Nid::SHA1 => MessageDigest::sha256(),
            other => MessageDigest::from_nid(other)?,
        };
        Some(certificate.digest(digest).ok()?.to_vec())
    }
}

fn handshake(socket: Socket, address: &Address) -> Result<Stream> {
    let session = session(address).map_err(|error| {
        Error::new(format!("cannot load the TLS certificates: {error}"))
            .fix("check the files that sslrootcert, sslcert and sslkey name")
    })?;
    match session.connect(socket) {
        Ok(stream) => Ok(Stream::Encrypted(Box::new(stream))),
        Err(HandshakeError::Failure(failed))
            if failed.ssl().verify_result() != X509VerifyResult::OK =>
        {
            let reason = failed.ssl().verify_result();
            Err(Error::new(format!("the server's certificate is not trusted: {reason}")).fix(
                "name its authority with sslrootcert=FILE, and use the host name that it holds",
            ))
        }
        Err(error) => Err(Error::transient(format!("TLS failed: {error}"))),
    }
}

fn session(address: &Address) -> Result<Ssl, ErrorStack> {
    let context = context(address)?;
    let mut session = Ssl::new(&context)?;
    let ip_address = address.server.host.parse::<IpAddr>().ok();
    if ip_address.is_none() {
        session.set_hostname(&address.server.host)?;
    }
    // Anyone can get a certificate from the system's authorities, so there the name must match.
    if address.ssl_mode == SslMode::VerifyFull || address.authorities == Authorities::System {
        let expected = session.param_mut();
        expected.set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
        match ip_address {
            Some(ip_address) => expected.set_ip(ip_address)?,
            None => expected.set_host(&address.server.host)?,
        }
    }
    Ok(session)
}

/// `SslConnector` is not used because it always parses the system's authorities. With OpenSSL 3.0
/// that costs more CPU than the rest of a login, and most connections have no use for them.
fn context(address: &Address) -> Result<SslContext, ErrorStack> {
    let mut builder = SslContext::builder(ssl::SslMethod::tls_client())?;
    builder.set_cipher_list(CIPHERS)?;
    // These give a write the meaning of `io::Write`, whose caller may retry with another buffer.
    builder.set_mode(ssl::SslMode::ENABLE_PARTIAL_WRITE | ssl::SslMode::ACCEPT_MOVING_WRITE_BUFFER);
    builder.set_verify(SslVerifyMode::PEER);
    match &address.authorities {
        Authorities::Any => builder.set_verify(SslVerifyMode::NONE),
        Authorities::System => builder.set_default_verify_paths()?,
        Authorities::File(path) => builder.set_ca_file(path)?,
    }
    if let Some((certificate, key)) = &address.client_certificate {
        builder.set_certificate_chain_file(certificate)?;
        builder.set_private_key_file(key, SslFiletype::PEM)?;
    }
    Ok(builder.build())
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Stream::Plain(socket) => socket.read(buffer),
            Stream::Encrypted(stream) => stream.read(buffer),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Stream::Plain(socket) => socket.write(bytes),
            Stream::Encrypted(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
