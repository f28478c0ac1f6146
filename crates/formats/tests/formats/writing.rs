//! What one change looks like in a message.

use afterimage_formats::{SETTINGS, encoder};
use afterimage_model::Operation::*;
use afterimage_model::{Change, Digits, ErrorKind, Event, Occupancy, Type};
use afterimage_settings::Settings;

use crate::support::*;

const PART: &[(&str, Type)] =
    &[("id", Type::Integer), ("name", Type::Text(None)), ("note", Type::Text(None))];

fn message(pairs: Pairs, id: Option<&str>, change: Change) -> String {
    write(pairs, &transaction(id, [change])).unwrap().concat()
}

#[test]
fn a_message_has_every_element_in_order() {
    let part = table("part", PART, &[0]);
    let changes = [insert(&part, "1|bolt|NULL"), Change::clear(part.clone())];
    let mut events = vec![Event::Create(part, Occupancy::Any)];
    events.extend(transaction(Some("0/16B3748"), changes));
    let expected = r#"<DEKafkaMessage><Header>
        <BatchId>1</BatchId><ThreadId>0</ThreadId><MessageUniqueId>1-0-1</MessageUniqueId>
        <MessageType>WholeBatch</MessageType><DETransmissionType>Batch</DETransmissionType>
        <TransformationId>0a1b2c3d-0000-4000-8000-00000000abcd</TransformationId>
        <ProviderId>0A1B2C3D-0000-4000-8000-00000000ABCD[afterimage]</ProviderId>
        <MessageFormatVersion>1.0</MessageFormatVersion></Header>
        <BatchUnits><BatchUnit><SourceTransactionId>0/16B3748</SourceTransactionId><MessageUnits>
        <MessageUnit>
          <SourceOperation>Insert</SourceOperation><TargetOperation>Insert</TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>shop</SchemaName><ClassifierName>part</ClassifierName>
          <KeysOfTarget><KeyOfTarget>id</KeyOfTarget></KeysOfTarget>
          <SchemaLastModifiedDate>2026-03-09T17:04:55.250</SchemaLastModifiedDate><Schema />
          <MessagePayload>
            <BeforeImage /><AfterImage>{"id":"1","name":"bolt","note":null}</AfterImage>
          </MessagePayload>
        </MessageUnit>
        <MessageUnit>
          <SourceOperation>DeleteAll</SourceOperation><TargetOperation></TargetOperation>
          <OrderInBatchUnit>0</OrderInBatchUnit>
          <SchemaName>shop</SchemaName><ClassifierName>part</ClassifierName><KeysOfTarget />
          <SchemaLastModifiedDate>2026-03-09T17:04:55.250</SchemaLastModifiedDate><Schema />
          <MessagePayload />
        </MessageUnit>
        </MessageUnits></BatchUnit></BatchUnits></DEKafkaMessage>"#;
    assert_eq!(write(&[], &events).unwrap(), [expected.lines().map(str::trim).collect::<String>()]);
}

#[test]
fn images_follow_the_database_that_they_imitate() {
    let (keyed, keyless) = (&table("part", PART, &[0]), &table("part", PART, &[]));
    #[rustfmt::skip]
    let cases = [
        ("rdms", keyed, Update, "1|a|x", "1|b|x", "Update/Update {id:1} {name:b}"),
        ("rdms", keyed, Update, "1|a|x", "1|a|NULL", "Update/Update {id:1} {note:null}"),
        ("rdms", keyed, Update, "1|a|x", "1|a|x", "Update/Update {id:1} {}"),
        ("rdms", keyed, Update, "-", "1|b|-", "Update/Update {id:1} {id:1,name:b}"),
        ("rdms", keyed, Update, "1", "2|b|x", "Update/Update {id:1} {id:2,name:b,note:x}"),
        ("rdms", keyed, Merge, "1|a|x", "1|b|x", "Update/Merge {id:1} {id:1,name:b,note:x}"),
        ("rdms", keyed, Delete, "1|a|x", "-", "Delete/Delete {id:1} "),
        ("rdms", keyless, Update, "1|a|NULL", "1|b|NULL", "Update/Update {id:1,name:a,note:null} {name:b}"),
        ("rdms", keyless, Delete, "1|a|x", "-", "Delete/Delete {id:1,name:a,note:x} "),
        ("dmsii", keyed, Insert, "-", "1|a|x", "Create/Insert  {id:1,name:a,note:x}"),
        ("dmsii", keyed, Update, "1|a|x", "1|b|-", "Modify/Update {id:1,name:a,note:x} {id:1,name:b,note:x}"),
        ("dmsii", keyed, Update, "-", "1|b|-", "Update/Update {id:1} {id:1,name:b}"),
        ("dmsii", keyed, Delete, "1|a|x", "-", "Delete/Delete {id:1,name:a,note:x} "),
    ];
    for (images, table, operation, before, after, expected) in cases {
        let change = change(table, operation, before, after);
        let message = message(&[("unisys.images", images)], Some("t"), change).replace('"', "");
        let [source, target, before, after] =
            ["SourceOperation", "TargetOperation", "BeforeImage", "AfterImage"]
                .map(|element| content(&message, element));
        assert_eq!(format!("{source}/{target} {before} {after}"), expected);
    }
    let needs = |images| writer(&[("unisys.images", images)], None).needs_whole_rows();
    assert_eq!([needs("rdms"), needs("dmsii")], [None, Some("unisys.images=dmsii")]);
}

#[test]
fn each_type_has_its_spelling() {
    let money = Type::Decimal(Some(Digits { precision: 10, scale: 2 }));
    let cases = [
        (Type::BigInt, "9007199254740993", "9007199254740993"),
        (money, "0.00", "0.00"),
        (money, "NaN", r#""NaN""#),
        (Type::Double, "5e-324", "5e-324"),
        (Type::Double, "-Infinity", r#""-Infinity""#),
        (Type::Boolean, "true", "true"),
        (Type::Untyped, "501", r#""501""#),
        (Type::Json, "null", r#""null""#),
        (Type::Json, r#"{"k":1}"#, r#""{\"k\":1}""#),
        (Type::Binary, "00FF", r#""00FF""#),
        (Type::Date, "0044-03-15 BC", r#""0044-03-15 BC""#),
        (Type::Time(6), "08:30:01.000006", r#""08:30:01.0000060""#),
        (Type::Time(0), "24:00:00", r#""24:00:00.0000000""#),
        (Type::Timestamp(6), "2024-02-29 08:30:01.5", r#""2024-02-29 08:30:01.500000""#),
        (Type::Timestamp(9), "2024-02-29 08:30:01.123456789", r#""2024-02-29 08:30:01.123456789""#),
        (Type::Timestamp(6), "-infinity", r#""-infinity""#),
        (
            Type::TimestampTz(6),
            "0044-03-15 12:00:00+00 BC",
            r#""0044-03-15 12:00:00.000000+00 BC""#,
        ),
        (Type::Text(None), "a\r\nb\tc\u{7}\0", r#""a\r\nb\tc\u0007\u0000""#),
        (Type::Text(None), r#"<&>"]]>\"#, r#""&lt;&amp;&gt;\"]]&gt;\\""#),
        (Type::Text(None), " 🚲£€\u{fffe}\u{2028} ", r#"" 🚲£€\ufffe\u2028 ""#),
    ];
    for (ty, cell, expected) in cases {
        let message = message(&[], None, insert(&table("t", &[("v", ty)], &[]), cell));
        assert_eq!(content(&message, "AfterImage"), format!(r#"{{"v":{expected}}}"#));
    }
}

#[test]
fn numbers_are_quoted_as_the_setting_says() {
    let (bare, quoted) = (r#"{"id":7}"#, r#"{"id":"7"}"#);
    for (numbers, expected) in
        [("documented", [bare, quoted]), ("quoted", [quoted; 2]), ("bare", [bare; 2])]
    {
        let messages = [None, Some("t")].map(|id| {
            message(&[("unisys.numbers", numbers)], id, insert(&table("t", PART, &[0]), "7"))
        });
        assert_eq!(messages.each_ref().map(|it| content(it, "AfterImage")), expected);
    }
}

#[test]
fn a_raw_column_is_twelve_characters_or_an_error() {
    let pairs = [("unisys.raw_columns", "log.stamp")];
    let log = table("log", &[("STAMP", Type::Char(24))], &[0]);
    let message = message(&pairs, None, insert(&log, "00083C2241E9FF0A31323385"));
    assert_eq!(content(&message, "AfterImage"), r#"{"STAMP":"\u0000\b&lt;\"Aéÿ\n123\u0085"}"#);
    let error = write(&pairs, &transaction(None, [insert(&log, "0A")])).unwrap_err();
    assert_eq!(error.message(), r#"shop.log (STAMP=0A): column STAMP: "0A" is not 24 hex digits"#);
}

#[test]
fn a_name_is_escaped_or_refused() {
    let named = |name| transaction(None, [insert(&table(name, PART, &[0]), "1")]);
    let message = write(&[], &named(" a<b\n& c ")).unwrap().concat();
    assert_eq!(content(&message, "ClassifierName"), "&#32;a&lt;b&#10;&amp; c&#32;");
    let error = write(&[], &named("bell\u{7}")).unwrap_err();
    assert_eq!(error.message(), r#"shop.bell\u{7}: XML cannot carry the U+0007 in "bell\u{7}""#);
}

#[test]
fn the_header_ids_can_be_set() {
    let pairs = [
        ("unisys.transformation_id", "AAAAAAAA-0000-4000-8000-000000000001"),
        ("unisys.provider_id", "R&D[1]"),
    ];
    let message = message(&pairs, None, insert(&table("t", PART, &[0]), "1"));
    assert_eq!(content(&message, "TransformationId"), "aaaaaaaa-0000-4000-8000-000000000001");
    assert_eq!(content(&message, "ProviderId"), "R&amp;D[1]");
}

#[test]
fn wrong_settings_are_usage_errors() {
    let cases = [
        (Settings::from_pairs(SETTINGS, &[("format", "orc")]).unwrap(), "no format named orc"),
        (settings(&[("unisys.transformation_id", "7")]), "use a GUID"),
        (settings(&[("unisys.provider_id", "\u{1}")]), "XML cannot carry"),
    ];
    for (settings, expected) in cases {
        let error = encoder(&settings, &Default::default()).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Usage);
        assert!(error.to_string().contains(expected), "{error}");
    }
}
