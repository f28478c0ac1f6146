//! The rows of the `matrix` and `surface` suites that need a registry.

use afterimage_testbed::registry::Registry;

use crate::crossing::{AVRO, activemq, artemis, carry_every_type, kafka};
use crate::sample::assert_kafka_records_are_as_released;

#[test]
fn every_type_crosses_each_broker() {
    let registry = Registry::start();
    let setting = format!("sqdata.registry={}", registry.url());
    for transport in [kafka, artemis, activemq] {
        carry_every_type(&AVRO, transport, &["--set", &setting]);
    }
}

#[test]
fn kafka_records_keep_their_released_framing() {
    let registry = Registry::start();
    let options = format!("--format sqdata-avro --set sqdata.registry={}", registry.url());
    assert_kafka_records_are_as_released([("sqdata-avro", &options)]);
}
