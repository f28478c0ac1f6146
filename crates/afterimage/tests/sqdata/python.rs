//! Confluent's Python client and fastavro, as outside readers of our Avro.

use afterimage_testbed::host::{output_of, python_with};
use serde_json::Value;

const PACKAGES: &[&str] = &["confluent-kafka[avro]==2.16.2"];

const CONTAINER: &str = "
import fastavro, json, sys
print(json.dumps(list(fastavro.reader(open(sys.argv[1], 'rb'))), default=str))";

pub fn decode_container(path: &str) -> Vec<Value> {
    run(CONTAINER, [path.to_owned()])
}

pub fn run(program: &str, arguments: impl IntoIterator<Item = String>) -> Vec<Value> {
    let mut python = python_with("avro", PACKAGES).unwrap();
    python.env("no_proxy", "*").args(["-c", program]).args(arguments);
    serde_json::from_str(&output_of(&mut python).unwrap()).unwrap()
}
