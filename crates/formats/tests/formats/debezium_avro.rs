//! Debezium's Avro, as the Avro library writes it for a schema in the style of Confluent's converter.

use std::sync::Arc;

use afterimage_formats::{SETTINGS, Schemas, decoder};
use afterimage_model::message::{Message, Registration, SchemaRegistry};
use afterimage_model::{Error, Event, Result, Type};
use afterimage_settings::Settings;
use apache_avro::Schema;
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{Pairs, changes, show};

const KEY: u8 = 1;
const ENVELOPE: u8 = 2;
const NULLS: u8 = 3;

#[derive(Debug)]
struct Registry;

impl SchemaRegistry for Registry {
    fn schema(&self, id: u32) -> Result<String> {
        let id = u8::try_from(id).ok().filter(|&id| id <= NULLS);
        id.map(|id| schema(id).to_string()).ok_or_else(|| Error::new("there is no such schema"))
    }

    fn latest(&self, subject: &str) -> Result<Option<String>> {
        panic!("a reader has asked for {subject}")
    }

    fn register(&self, subject: &str, _: &str) -> Result<Registration> {
        panic!("a reader has written to {subject}")
    }
}

fn schema(id: u8) -> Value {
    let record = |name: &str, fields: &[(&str, Value)]| {
        let fields =
            Vec::from_iter(fields.iter().map(|(name, ty)| json!({ "name": name, "type": ty })));
        let connect_name = format!("main.public.item.{name}");
        json!({ "type": "record", "name": name, "namespace": "main.public.item", "fields": fields, "connect.name": connect_name })
    };
    let price = json!({
        "type": "bytes", "scale": 2, "precision": 64, "logicalType": "decimal",
        "connect.name": "org.apache.kafka.connect.data.Decimal", "connect.parameters": { "scale": "2" },
    });
    let columns = [
        ("id", json!({ "type": "int", "connect.type": "int16" })),
        ("price", json!(["null", price])),
        ("at", json!({ "type": "long", "connect.name": "io.debezium.time.MicroTimestamp" })),
        ("sizes", json!({ "type": "array", "items": ["null", "float"] })),
        ("tags", json!({ "type": "map", "values": "string" })),
    ];
    let source = record("Source", &[("schema", "string".into()), ("table", "string".into())]);
    match id {
        KEY => record("Key", &columns[..1]),
        ENVELOPE => record(
            "Envelope",
            &[
                ("before", json!(["null", record("Value", &columns)])),
                ("after", json!(["null", "Value"])),
                ("source", source),
                ("op", "string".into()),
            ],
        ),
        _ => record("Value", &[("nulls", json!({ "type": "array", "items": "null" }))]),
    }
}

fn record(fields: impl IntoIterator<Item = (&'static str, Avro)>) -> Avro {
    Avro::Record(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

fn framed(id: u8, value: Avro) -> Vec<u8> {
    // With no logical type, the library takes a decimal as its bytes.
    let schema = Schema::parse_str(&schema(id).to_string().replace("logicalType", "note")).unwrap();
    let datum = GenericDatumWriter::builder(&schema).build().unwrap().write_value_to_vec(value);
    [vec![0, 0, 0, 0, id], datum.unwrap()].concat()
}

fn insert() -> Vec<u8> {
    let (null, some) =
        (|| Avro::Union(0, Avro::Null.into()), |value: Avro| Avro::Union(1, value.into()));
    let row = record([
        ("id", Avro::Int(-7)),
        ("price", some(Avro::Bytes(vec![0xFF, 0x1F]))),
        ("at", Avro::Long(1_709_212_455_123_456)),
        ("sizes", Avro::Array(vec![some(Avro::Float(0.1)), null(), some(Avro::Float(f32::NAN))])),
        ("tags", Avro::Map([("a".to_owned(), "\"é".into())].into())),
    ]);
    let source = record([("schema", "public".into()), ("table", "item".into())]);
    framed(
        ENVELOPE,
        record([("before", null()), ("after", some(row)), ("source", source), ("op", "c".into())]),
    )
}

fn read(pairs: Pairs, has_registry: bool, bodies: &[&[u8]]) -> Result<Vec<Event>> {
    let mut schemas = Schemas::default();
    schemas.registry = has_registry.then(|| Arc::new(Registry) as _);
    let (mut reader, mut events) =
        (decoder(&Settings::from_pairs(SETTINGS, pairs)?, &schemas)?, Vec::new());
    let key = framed(KEY, record([("id", Avro::Int(-7))]));
    for &body in bodies {
        let message = Message { key: Some(&key), ..body.into() };
        reader.part(message)?;
        reader.decode(message, &mut events)?;
    }
    Ok(events)
}

#[test]
fn it_is_read_whether_it_is_named_or_recognised() {
    for pairs in [&[][..], &[("from_format", "debezium-avro")]] {
        let read = changes(read(pairs, true, &[&insert(), b""]).unwrap());
        let row = r#"id=-7 price=-2.25 at=2024-02-29 13:14:15.123456 sizes={0.1,NULL,NaN} tags={"a":"\"é"}"#;
        let shown = Vec::from_iter(read.iter().map(show));
        assert_eq!(shown, [format!("Insert {{}} {{{row}}} whole"), "Delete {id=-7} {}".to_owned()]);
        assert_eq!(
            (&read[0].table.key[..], read[0].table.columns[0].ty),
            (&[0][..], Type::SmallInt)
        );
    }
}

#[test]
fn each_mistake_leads_straight_to_the_right_command() {
    for (format, has_registry, remedy) in [
        (None, false, "set sqdata.registry"),
        (Some("debezium-avro"), false, "set sqdata.registry"),
        (Some("debezium"), false, "leave out --from-format, and set sqdata.registry"),
        (Some("debezium"), true, "looks like debezium-avro"),
        (Some("sqdata-avro"), true, "looks like debezium-avro"),
    ] {
        let pairs = Vec::from_iter(format.map(|format| ("from_format", format)));
        let error = read(&pairs, has_registry, &[&insert()]).unwrap_err();
        assert!(error.to_string().contains(remedy), "{format:?}: {error}");
    }
}

#[test]
fn a_short_message_of_endless_nulls_is_refused() {
    let message = [0, 0, 0, 0, NULLS, 0xFE, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x7F, 0];
    let error = read(&[("max_message_bytes", "1000")], true, &[&message]).unwrap_err();
    assert!(error.message().contains("--max-message-bytes"), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(12),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damage_never_panics_and_a_cut_is_an_error(at: prop::sample::Index, byte: u8) {
        let (mut message, pairs) = (insert(), [("from_format", "debezium-avro"), ("max_message_bytes", "1000")]);
        let at = at.index(message.len() - 1) + 1;
        prop_assert!(read(&pairs, true, &[&message[..at]]).is_err());
        message[at] = byte;
        let _ = read(&pairs, true, &[&message]);
    }
}
