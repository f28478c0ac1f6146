//! Fetches the broker's own words for refusing a topic.
//!
//! A cluster's policy is known only by those words. librdkafka receives them, but the `rdkafka` crate
//! passes on the code alone, and no safe call reaches the rest. So this repeats the refused request,
//! for validation only, over a connection of its own. It speaks plain text, TLS and SASL PLAIN, and
//! does not connect where the settings ask for anything else.

use std::io::{Read, Write};
use std::net::{TcpStream, ToSocketAddrs};

use openssl::ssl::{SslConnector, SslFiletype, SslMethod};
use openssl::x509::store::X509StoreBuilder;

use crate::cluster::Cluster;
use crate::creation::Layout;
use crate::login::Mechanism;
use crate::properties::Properties;

/// Each request's key and version.
const SASL_HANDSHAKE: [i16; 2] = [17, 1];
const SASL_AUTHENTICATE: [i16; 2] = [36, 0];
const CREATE_TOPICS: [i16; 2] = [19, 4];
const LONGEST_REPLY: u32 = 1 << 16;
const TLS_PROPERTIES: [&str; 3] =
    ["ssl.ca.location", "ssl.certificate.location", "ssl.key.location"];

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

/// `None` if no broker can be asked, or none gives a reason.
pub(crate) fn reason(cluster: &Cluster, topic: &str, layout: &Layout) -> Option<String> {
    cluster.address.brokers.split(',').find_map(|broker| {
        let mut stream = connect(broker.trim(), &cluster.properties)?;
        log_in(&mut *stream, &cluster.properties)?;
        validate(&mut *stream, topic, layout)
    })
}

fn connect(broker: &str, properties: &Properties) -> Option<Box<dyn Stream>> {
    let timeout = properties.timeout;
    let mut addresses = broker.to_socket_addrs().ok()?;
    let socket = addresses.find_map(|it| TcpStream::connect_timeout(&it, timeout).ok())?;
    socket.set_read_timeout(Some(timeout)).ok()?;
    if !properties.security_protocol().ends_with("ssl") {
        return Some(Box::new(socket));
    }
    if properties.given_keys().any(|it| it.starts_with("ssl.") && !TLS_PROPERTIES.contains(&it)) {
        return None;
    }
    let [authority, certificate, key] = TLS_PROPERTIES.map(|it| properties.given(it));
    let mut tls = SslConnector::builder(SslMethod::tls_client()).ok()?;
    if let Some(authority) = authority {
        tls.set_cert_store(X509StoreBuilder::new().ok()?.build());
        tls.set_ca_file(authority).ok()?;
    }
    if let Some((certificate, key)) = certificate.zip(key) {
        tls.set_certificate_chain_file(certificate).ok()?;
        tls.set_private_key_file(key, SslFiletype::PEM).ok()?;
    }
    let host = broker.rsplit_once(':')?.0.trim_matches(['[', ']']);
    Some(Box::new(tls.build().connect(host, socket).ok()?))
}

/// A broker that refuses the login closes the connection, so the next request fails.
fn log_in(stream: &mut dyn Stream, properties: &Properties) -> Option<()> {
    if Mechanism::of(properties).is_none() {
        return Some(());
    }
    let mechanism = properties.sasl_mechanism().filter(|it| *it == "PLAIN")?;
    let (user, password) = (properties.given("sasl.username")?, properties.given("sasl.password")?);
    exchange(stream, SASL_HANDSHAKE, &string(mechanism))?;
    let credentials = format!("\0{user}\0{password}");
    let body = [&count(credentials.len()), credentials.as_bytes()].concat();
    exchange(stream, SASL_AUTHENTICATE, &body).map(drop)
}

fn validate(stream: &mut dyn Stream, topic: &str, layout: &Layout) -> Option<String> {
    let (topics, partitions, assignments, timeout_ms) = (count(1), count(1), count(0), count(5000));
    let mut body = [&topics[..], &string(topic), &partitions].concat();
    body.extend(layout.replicas.to_be_bytes());
    body.extend(assignments);
    body.extend(count(layout.configs.len()));
    body.extend(
        layout.configs.iter().flat_map(|(key, value)| [string(key), string(value)].concat()),
    );
    body.extend(timeout_ms);
    let validate_only = 1;
    body.push(validate_only);
    let reply = exchange(stream, CREATE_TOPICS, &body)?;
    // The correlation id, the throttle time, the number of topics, the name and the error's code.
    let (length, rest) = reply.get(4 + 4 + 4 + string(topic).len() + 2..)?.split_first_chunk()?;
    let message = rest.get(..usize::try_from(i16::from_be_bytes(*length)).ok()?)?;
    Some(String::from_utf8_lossy(message).replace(char::is_control, " "))
}

fn exchange(stream: &mut dyn Stream, api: [i16; 2], body: &[u8]) -> Option<Vec<u8>> {
    let ([key, version], correlation_id) = (api.map(i16::to_be_bytes), count(0));
    let request = [&key[..], &version, &correlation_id, &string("afterimage"), body].concat();
    stream.write_all(&[&count(request.len()), &request[..]].concat()).ok()?;
    let mut length = [0; 4];
    stream.read_exact(&mut length).ok()?;
    let length = Some(u32::from_be_bytes(length)).filter(|it| *it <= LONGEST_REPLY)?;
    let mut reply = vec![0; length as usize];
    stream.read_exact(&mut reply).ok().map(|()| reply)
}

fn count(number: usize) -> [u8; 4] {
    (number as u32).to_be_bytes()
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}
