//! Keys, headers and bodies, out of what Kafka's tools print.

use afterimage_formats::{Schemas, decoder, framers};
use afterimage_model::Result;
use afterimage_model::message::Message;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::settings;

/// Each message as `key|headers|body`, when the file arrives `step` bytes at a time.
fn unwrap(file: &[u8], step: usize) -> Result<Vec<String>> {
    let settings = settings(&[("max_message_bytes", "1000")]);
    let (mut framer, mut rest, mut found) =
        (framers(&settings, &Schemas::default())(), Vec::new(), Vec::new());
    for block in file.chunks(step).chain([&[][..]]) {
        framer.append(block, &mut rest)?;
        while let Some(range) = framer.find(&rest, block.is_empty())? {
            let message = framer.open(&rest[range.clone()])?;
            // Whether it is recognised does not matter here, so long as trying does not panic.
            let _ = decoder(&settings, &Schemas::default())?.part(message);
            found.push(show(message));
            rest.drain(..range.end);
        }
    }
    Ok(found)
}

fn show(Message { key, headers, body, .. }: Message) -> String {
    let text = |bytes: &[u8]| bytes.escape_ascii().to_string().replace("\\\"", "'");
    let headers: Vec<_> =
        headers.iter().map(|(name, value)| format!("{name}={}", text(value))).collect();
    format!("{}|{}|{}", key.map_or("-".into(), text), headers.join(";"), text(body))
}

const DUMPS: &[(&[u8], &str)] = &[
    (br#"{"topic":"t","headers":["a","1","b",null],"key":"k","payload":"<a/>"}"#, "k|a=1;b=|<a/>"),
    (br#"{"headers":{"a":"1"},"key":{"id":1.10},"payload":{"b":2}}"#, "{'id':1.10}|a=1|{'b':2}"),
    (br#"{"topic":"t","key":"","payload":null}"#, "||"),
    (b"{\"topic\":\"t\",\"payload\":\"\\u0000\xFF\xC3\xA9\"}", r"-||\x00\xff\xc3\xa9"),
    (
        b"{\"key\":\"\x80\",\"headers\":[\"h\",\"\xFE\\n\"],\"payload\":{\"a\":\"\xC3\xA9\"}}",
        r"\x80|h=\xfe\n|{'a':'\xc3\xa9'}",
    ),
    (br#"{"payload":{"key":1}}"#, "-||{'payload':{'key':1}}"),
    (b"{\"id\":1}\t{\"a\":2}", "{'id':1}||{'a':2}"),
    (b"plain key\tnull", "plain key||"),
    (b"CreateTime:1\tPartition:0\tOffset:7\tNO_HEADERS\tnull\t<a/>", "-||<a/>"),
    (b"Offset:7\told:{\"a\":1,\"b\":2},n:3\tk\t{}", "k|old={'a':1,'b':2};n=3|{}"),
    (b"<?xml version='1.0' encoding='latin1'?><a>\x80</a>", r"-||<a>\xc2\x80</a>"),
];

#[test]
fn keys_and_headers_are_kept() {
    for (line, expected) in DUMPS {
        let file = [line, &b"\r\n"[..], line].concat();
        for step in [1, file.len()] {
            assert_eq!(unwrap(&file, step).unwrap(), [*expected; 2]);
        }
    }
}

#[test]
fn a_payload_that_kcat_lost_is_not_a_tombstone() {
    let error = unwrap(br#"{"topic":"t","payload":null,"payload_error":"no schema"}"#, 9);
    assert!(error.unwrap_err().message().contains("no schema"));
}

#[test]
fn endless_padding_is_refused() {
    assert!(unwrap(&[b'\n'; 2000], 100).unwrap_err().message().contains("limit of 1000 bytes"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_dump_is_read_alike_however_it_arrives(
        lines in prop::collection::vec(prop::sample::select(DUMPS), 1..4),
        damage in prop::collection::vec(
            (any::<prop::sample::Index>(), prop::sample::select(&b"{}[]<>\",:\\\t\n\0\xFF"[..])),
            1..4,
        ),
    ) {
        let mut file = lines.iter().map(|(line, _)| *line).collect::<Vec<_>>().join(&b'\n');
        for (place, byte) in damage {
            *place.get_mut(&mut file) = byte;
        }
        prop_assert_eq!(unwrap(&file, 1).ok(), unwrap(&file, file.len()).ok());
    }
}
