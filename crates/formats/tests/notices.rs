//! Notices come once for a table, not once for a row. This is a binary of its own because it
//! takes over the process's log.

use std::io::{Read, pipe};

use afterimage_formats::{SETTINGS, Schemas, decoder};
use afterimage_settings::Settings;

const XSD: &str =
    r#"<element name="A"><complexType><all><element name="ID"/></all></complexType></element>"#;

fn insert(table: &str, key: &str) -> String {
    format!(
        r#"<MessageUnit><TargetOperation>Insert</TargetOperation>
           <ClassifierName>{table}</ClassifierName>
           <KeysOfTarget><KeyOfTarget>{key}</KeyOfTarget></KeysOfTarget>
           <MessagePayload><AfterImage>{{"ID":1,"N":2}}</AfterImage></MessagePayload></MessageUnit>"#
    )
}

#[test]
fn each_notice_is_given_once() {
    let mut schemas = Schemas::default();
    schemas.add("a.xsd", XSD.as_bytes()).unwrap();
    let settings = Settings::from_pairs(SETTINGS, &[("key", "A=N")]).unwrap();
    let mut reader = decoder(&settings, &schemas).unwrap();
    let (mut log, log_input) = pipe().unwrap();
    let logger = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
    let logger = logger.with_writer(std::sync::Mutex::new(log_input)).finish();
    tracing::subscriber::with_default(logger, || {
        for (table, key) in [("A", "ID"), ("A", ""), ("B", "")].repeat(3) {
            reader.decode(insert(table, key).as_bytes().into(), &mut Vec::new()).unwrap();
        }
    });
    let mut notices = String::new();
    log.read_to_string(&mut notices).unwrap();
    let expected = [
        r#"A: column "N" is not in a.xsd, so it is untyped"#,
        "A: its messages name the key ID, which beats --key N",
        "B is in no --schema file, so its columns are untyped",
        "B: it has no key, and no --key matches its name",
    ];
    assert_eq!(notices.lines().collect::<Vec<_>>(), expected);
}
