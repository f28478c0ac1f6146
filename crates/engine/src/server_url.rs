//! `SCHEME://[USER[:PASSWORD]@]HOST[:PORT][/PATH]`
//!
//! People write more than the URL standard allows: a password with an unescaped `/`, `?` or `#`,
//! and an IPv6 address with a zone or without brackets. Those are escaped before `url` reads them.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::Url;

const ESCAPED_IN_LOGIN: &AsciiSet = &CONTROLS.add(b'/').add(b'?').add(b'#');
const ESCAPED_IN_SERVER: &AsciiSet = &ESCAPED_IN_LOGIN.add(b'[').add(b']').add(b'%');

/// It has no `Debug`, because it may hold a password.
pub struct ServerUrl<'a> {
    pub scheme: &'a str,
    /// The user and the password, percent-decoded.
    pub login: Option<[Vec<u8>; 2]>,
    /// As it was written, with any brackets.
    pub host: String,
    pub port: Option<u16>,
    /// A colon with no port after it, as an unset `$PORT` leaves.
    pub has_empty_port: bool,
    /// As it was written, since `..` is an ordinary part of a queue's name. It may be empty.
    pub path: &'a str,
}

impl<'a> ServerUrl<'a> {
    /// It gives no reason for a refusal, so that no error can quote a password.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (server, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let colons_in_host =
            server.matches(':').count().saturating_sub(usize::from(!server.ends_with(']')));
        let server = utf8_percent_encode(server, ESCAPED_IN_SERVER).to_string();
        let server = server.replacen(':', "%3A", colons_in_host).replace(":+", ":");
        // Under a scheme that it does not know, `url` keeps the host's spelling and any port.
        let escaped = format!("any://{}{server}", utf8_percent_encode(login, ESCAPED_IN_LOGIN));
        let url = Url::parse(&escaped).ok()?;
        let parts = [url.username(), url.password().unwrap_or_default()];
        Some(Self {
            scheme,
            login: (!login.is_empty()).then(|| parts.map(|it| percent_decode_str(it).collect())),
            host: percent_decode_str(url.host_str()?).decode_utf8().ok()?.into_owned(),
            port: url.port(),
            has_empty_port: server.ends_with(':'),
            path,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_need_not_be_escaped() {
        for (written, meant) in [
            ("a/b?c#d@e:f\\g h\t[é]", "a/b?c#d@e:f\\g h\t[é]"),
            ("%40%2f%25", "@/%"),
            ("100%/%zz", "100%/%zz"),
            ("", ""),
        ] {
            let text = format!("jms://ada%21:{written}@broker/queue/a");
            let url = ServerUrl::parse(&text).unwrap();
            assert_eq!(url.login, Some([b"ada!".to_vec(), meant.into()]));
            assert_eq!((&*url.host, url.port, url.path), ("broker", None, "/queue/a"));
        }
    }

    #[test]
    fn hosts_ports_and_paths_stay_as_they_were_written() {
        for (server, host, port) in [
            ("Broker_1.7:80", "Broker_1.7", Some(80)),
            ("bücher:+080", "bücher", Some(80)),
            ("[::0001]", "[::0001]", None),
            ("[fe80::1%eth0]:5672", "[fe80::1%eth0]", Some(5672)),
            ("::1:5672", "::1", Some(5672)),
        ] {
            let text = format!("http://{server}/queue/../é/.");
            let url = ServerUrl::parse(&text).unwrap();
            assert_eq!((&*url.host, url.port, url.path), (host, port, "/queue/../é/."));
            assert_eq!((url.scheme, url.login), ("http", None));
        }
    }

    #[test]
    fn an_empty_port_is_told_from_none() {
        for (server, is_empty) in [("h:", true), ("[::1]:", true), ("h", false), ("[::1]", false)] {
            let text = format!("a://u:@{server}/b");
            assert_eq!(ServerUrl::parse(&text).unwrap().has_empty_port, is_empty, "{server}");
        }
    }

    #[test]
    fn a_missing_host_or_a_wrong_port_is_refused() {
        for text in ["host", "a://", "a:///b", "a://:1/b", "a://u:p@/b", "a://h:1x", "a://h:65536"]
        {
            assert!(ServerUrl::parse(text).is_none(), "{text}");
        }
    }
}
