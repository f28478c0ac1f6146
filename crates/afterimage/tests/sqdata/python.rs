//! Confluent's Python client and fastavro, as outside readers of our Avro.

use afterimage_testbed::host::{output_of, python_with};
use serde_json::Value;

const PACKAGES: &[&str] = &["confluent-kafka[avro]==2.16.2"];

const FRAMED: &str = "
import json, sys
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
decode = AvroDeserializer(SchemaRegistryClient({'url': sys.argv[1]}))
context = SerializationContext('staff', MessageField.VALUE)
print(json.dumps([decode(bytes.fromhex(it), context) for it in sys.argv[2:]], default=str))";

const CONTAINER: &str = "
import fastavro, json, sys
print(json.dumps(list(fastavro.reader(open(sys.argv[1], 'rb'))), default=str))";

pub fn decode_framed(registry: &str, messages: impl IntoIterator<Item = Vec<u8>>) -> Vec<Value> {
    let hex = |bytes: Vec<u8>| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    run(FRAMED, [registry.to_owned()].into_iter().chain(messages.into_iter().map(hex)))
}

pub fn decode_container(path: &str) -> Vec<Value> {
    run(CONTAINER, [path.to_owned()])
}

fn run(program: &str, arguments: impl IntoIterator<Item = String>) -> Vec<Value> {
    let mut python = python_with("avro", PACKAGES).unwrap();
    python.env("no_proxy", "*").args(["-c", program]).args(arguments);
    serde_json::from_str(&output_of(&mut python).unwrap()).unwrap()
}
