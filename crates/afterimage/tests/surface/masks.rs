//! Compares bytes with the release's, apart from what differs from one run to the next.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::facts::released;

const GUID: &str = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const LSN: &str = "[0-9A-F]{1,8}/[0-9A-F]{1,8}";
const DATE: &str = r"\d{4}-\d\d-\d\d";
const TIME: &str = r"\d\d:\d\d:\d\d";

/// The text before each part that varies, and the part's form. The text keeps a mask off the
/// table's own values, and a part that changes its form stays unmasked, so that it is noticed.
static MASKS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let masks: [(&str, &str); _] = [
        // Debezium
        (r#""source":{"version":""#, r"\d+\.\d+\.\d+"),
        (r#""connector":"afterimage","name":""#, GUID),
        (r#""ts_ms":"#, r"\d{13}"),
        (r#""txId":""#, LSN),
        (r#""id":""#, LSN),
        // Unisys
        ("<TransformationId>", GUID),
        ("<ProviderId>", &GUID.to_uppercase()),
        ("<SourceTransactionId>", LSN),
        ("<SchemaLastModifiedDate>", &format!(r"{DATE}T{TIME}\.\d{{3}}")),
        // CONNX
        (r#"committed=""#, &format!(r"\d{{4}}/\d\d/\d\d-{TIME}")),
        // SQData. In Avro the time follows the alias, which is a space, and its own length.
        (r#""timestamp":""#, &format!(r"{DATE}T{TIME}\.\d{{6}}Z")),
        ("\x02 \x36", &format!(r"{DATE}T{TIME}\.\d{{6}}Z")),
        (r#""stck":""#, "[0-9A-F]{16}"),
        (r#""uow":""#, "[0-9A-F]{16}"),
        (r#""timestamp":""#, &format!(r"{DATE}-\d\d\.\d\d\.\d\d\.\d{{3}}")),
        // The name of a test's MySQL database, which is its tables' schema.
        ("test_", "[0-9a-f]{12}"),
    ];
    masks.map(|(before, form)| (before, Regex::new(&format!("^{form}")).unwrap())).into()
});

/// Each byte becomes one character, so that patterns apply to binary formats too.
fn masked(name: &str, bytes: &[u8]) -> String {
    let text = |bytes: &[u8]| String::from_iter(bytes.iter().map(|&byte| char::from(byte)));
    let mut masked = text(bytes);
    // Each block of an Avro container ends with the file's random sync marker.
    let is_container = name.contains("sqdata-avro") && !name.ends_with(".kafka");
    if let Some(marker) = bytes.last_chunk::<16>().filter(|_| is_container) {
        masked = masked.replace(&text(marker), "#");
    }
    for (index, (before, form)) in MASKS.iter().enumerate() {
        let mut parts = masked.split(before);
        let first = parts.next().unwrap_or_default().into();
        let rest = parts.map(|part| form.replace(part, format!("#{index}#")));
        masked = Vec::from_iter([first].into_iter().chain(rest)).join(before);
    }
    masked
}

#[track_caller]
pub fn assert_same_bytes(name: &str, current: &[u8]) {
    assert!(!current.is_empty(), "nothing was written for {name}");
    let (released, current) = (masked(name, &released(name, current)), masked(name, current));
    let alike = released.chars().zip(current.chars()).take_while(|(a, b)| a == b).count();
    let excerpt =
        |text: &str| String::from_iter(text.chars().skip(alike.saturating_sub(80)).take(160));
    assert!(
        released == current,
        "{name} differs:\nreleased: {:?}\n current: {:?}",
        excerpt(&released),
        excerpt(&current)
    );
}

#[test]
fn only_what_varies_is_masked() {
    let mask = |text: &str| masked("example", text.as_bytes());
    let first = mask(r#"{"ts_ms":1773075895250,"txId":"0/16B3748"}"#);
    assert_eq!(first, mask(r#"{"ts_ms":1798275179102,"txId":"1A/0"}"#));
    assert_ne!(first, mask(r#"{"ts_ms":1773075895250000,"txId":"0/16B3748"}"#));
    assert_ne!(first, mask(r#"{"ts_ms":1773075895250,"txId":"771"}"#));
    for kept in [
        r#"{"a_uuid":"00112233-4455-6677-8899-aabbccddeeff"}"#,
        r#"{"a_stamptz":"2024-02-29T03:00:01.500000Z","a_int8":1773075895250}"#,
    ] {
        assert_eq!(mask(kept), kept);
    }
}
