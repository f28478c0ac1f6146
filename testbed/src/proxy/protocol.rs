//! Just enough of each wire protocol to see a commit pass, without TLS.

use std::io::{self, ErrorKind, Read};

const KAFKA_END_TRANSACTION: [u8; 2] = 26u16.to_be_bytes();
/// A described type, with the small code of `amqp:discharge:list`.
const AMQP_DISCHARGE: &[u8] = b"\x00\x53\x32";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Postgres,
    Mysql,
    Kafka,
    Amqp,
}

impl Protocol {
    /// One of Kafka's frames; of the others, whatever has come. Their commits are short and are
    /// written at once, so one is seldom divided, and then it only passes unseen.
    pub(super) fn read_piece(self, from: &mut impl Read) -> io::Result<Vec<u8>> {
        if self == Self::Kafka {
            let mut length = [0; 4];
            from.read_exact(&mut length)?;
            let mut frame = length.to_vec();
            frame.resize(4 + u32::from_be_bytes(length) as usize, 0);
            from.read_exact(&mut frame[4..])?;
            return Ok(frame);
        }
        let mut buffer = [0; 32 * 1024];
        match from.read(&mut buffer)? {
            0 => Err(ErrorKind::UnexpectedEof.into()),
            length => Ok(buffer[..length].to_vec()),
        }
    }

    pub(super) fn is_commit(self, request: &[u8]) -> bool {
        match self {
            Self::Postgres => position(request, b"COMMIT\0").is_some(),
            Self::Mysql => request.get(4) == Some(&3) && request.ends_with(b"COMMIT"),
            Self::Kafka => match request {
                // From version 3, an empty list of tags follows the flag that says "commit".
                [_, _, _, _, a, b, _, version, rest @ ..] if [*a, *b] == KAFKA_END_TRANSACTION => {
                    rest.ends_with(if *version < 3 { &[1] } else { &[1, 0] })
                }
                _ => false,
            },
            Self::Amqp => position(request, AMQP_DISCHARGE).is_some_and(|at| {
                // A short list: the transaction's id, then whether it is to fail.
                match &request[at + AMQP_DISCHARGE.len()..] {
                    [0xc0, _, _, 0xa0, id_length, rest @ ..] => {
                        !matches!(rest.get(usize::from(*id_length)..), Some([0x41, ..]))
                    }
                    _ => false,
                }
            }),
        }
    }

    /// Kafka tells its clients where to connect, which would lead them around the proxy.
    pub(super) fn redirect(self, reply: &mut [u8], server_port: u16, proxy_port: u16) {
        if self != Self::Kafka {
            return;
        }
        let [server, proxy] = [server_port, proxy_port]
            .map(|port| [&b"127.0.0.1"[..], &u32::from(port).to_be_bytes()].concat());
        while let Some(at) = position(reply, &server) {
            reply[at..at + proxy.len()].copy_from_slice(&proxy);
        }
    }
}

pub(super) fn position(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    bytes.windows(wanted.len()).position(|window| window[0] == wanted[0] && window == wanted)
}

#[cfg(test)]
mod tests {
    use super::Protocol::{Amqp, Kafka, Mysql, Postgres};

    #[test]
    fn a_commit_is_told_from_a_rollback() {
        let cases: [(_, &[u8], &[u8]); 5] = [
            (Postgres, b"Q\0\0\0\x0bCOMMIT\0", b"Q\0\0\0\x0dROLLBACK\0"),
            (Mysql, b"\x07\0\0\0\x03COMMIT", b"\x09\0\0\0\x03ROLLBACK"),
            (Kafka, b"\0\0\0\x07\0\x1a\0\x01id\x01", b"\0\0\0\x07\0\x1a\0\x01id\0"),
            (Kafka, b"\0\0\0\x08\0\x1a\0\x03id\x01\0", b"\0\0\0\x08\0\x1a\0\x03id\0\0"),
            (
                Amqp,
                b"\0\x53\x32\xc0\x06\x02\xa0\x02id\x42",
                b"\0\x53\x32\xc0\x06\x02\xa0\x02id\x41",
            ),
        ];
        for (protocol, commit, rollback) in cases {
            assert!(protocol.is_commit(commit) && !protocol.is_commit(rollback), "{commit:?}");
        }
    }
}
