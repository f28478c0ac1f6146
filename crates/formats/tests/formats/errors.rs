//! Damaged messages are errors that say what is wrong and what to do.

use crate::support::*;

fn assert_refused(message: impl AsRef<[u8]>, expected: &str) {
    let error = read(&[], "", &[message]).unwrap_err().to_string();
    assert!(error.contains(expected) && error.contains("\n  fix: "), "{expected}: {error}");
}

fn sound() -> String {
    let image = r#"{"ID":1,"N":"é&amp;<![CDATA[>]]>"}"#;
    let unit = unit("Insert", "ID", "", image).replace("<Schema />", "<!-- > --><Schema />");
    envelope("WholeBatch", 1, &[("t", &unit)])
}

#[test]
fn a_message_cut_anywhere_is_cut_short() {
    let message = sound();
    for length in 1..message.len() {
        assert_refused(&message.as_bytes()[..length], "the message is cut short");
    }
}

#[test]
fn a_bad_image_names_its_table_and_cause() {
    let cases = [
        (r#"{"ID":1"#, "DEPOT.PART: bad JSON in AfterImage: EOF while parsing an object"),
        (r#"{"ID":1} x"#, "trailing characters"),
        (r#"{"ID":NaN}"#, "expected value"),
        ("[1]", "expected an object"),
        (r#"{"ID":{"a":1}}"#, r#"member "ID" holds a nested object or array"#),
        (r#"{"ID":[1]}"#, r#"member "ID" holds a nested object or array"#),
        (r#"{"ID":null,"N":2,"ID":1}"#, r#"member "ID" comes twice"#),
        (r#"{"ID":"\ud83d"}"#, "half of a surrogate pair"),
        (r#"{"ID":1,"GLB_DTIME":"€23456789012"}"#, "DEPOT.PART (ID=1): column GLB_DTIME:"),
        ("", "DEPOT.PART: this Insert has no image of its row"),
    ];
    for (image, expected) in cases {
        assert_refused(unit("Insert", "ID", "", image), expected);
    }
}

#[test]
fn what_is_not_understood_is_never_skipped() {
    let cases = [
        (">Insert</Target", ">Upsert</Target", r#"unknown TargetOperation "Upsert""#),
        (">Insert<", "><", r#"unknown SourceOperation """#),
        (">Insert<", ">DeleteAll<", "a DeleteAll has an image"),
        ("WholeBatch", "HalfBatch", r#"unknown MessageType "HalfBatch""#),
        ("Header>", "Heading>", "does not start with a Header"),
        (">PART<", "><", "has no ClassifierName"),
        ("MessageUnit>", "Row>", "unexpected element Row in MessageUnits"),
        ("MessageUnits>", "Rows>", "in Rows"),
        ("BatchUnit>", "Work>", "unexpected element Work in BatchUnits"),
        ("BeforeImage>", "AfterImage>", "unexpected element AfterImage in MessagePayload"),
        ("SchemaName>", "ClassifierName>", "unexpected element ClassifierName in MessageUnit"),
        ("<Schema />", "<Schema>", r#"unexpected "</MessageUnit>"#),
        ("</MessageUnits>", "", r#"unexpected "</BatchUnit>"#),
        ("<MessageUnits>", "<MessageUnits>stray", r#"unexpected "stray"#),
        ("</DEKafkaMessage>", "</DEKafkaMessage><a/>", "follows the end of the message"),
        ("<DEKafkaMessage>", "<!DOCTYPE a [<!ENTITY b 'c'>]><DEKafkaMessage>", "has a DTD"),
    ];
    for (sound_text, damage, expected) in cases {
        assert_refused(sound().replace(sound_text, damage), expected);
    }
}

#[test]
fn other_formats_and_encodings_are_named() {
    assert_refused(r#"{"id":1}"#, r#"cannot tell the format of the message that starts "{\"id\""#);
    assert_refused("<html>MessageUnit</html>", "--from-format");
    assert_refused(b"\xFF\xFE<\0D", "not valid UTF-16LE");
    assert_refused("<?xml version='1.0' encoding='cp037'?><a/>", r#"encoding "cp037" is unknown"#);
    assert_refused(b"<MessageUnit>\xE9</MessageUnit>", "byte 14 of the message is not UTF-8");
    let error = read(&[("from_format", "unisys")], "", &["<CONNXdocument/>"]).unwrap_err();
    assert_eq!(error.message(), "the message looks like connx, and is read as unisys");
    let error = read(&[("from_format", "orc")], "", &[sound()]).unwrap_err();
    assert_eq!(error.message(), "this version has no format named orc");
}
