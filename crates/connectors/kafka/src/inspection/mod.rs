//! What `check` and `status` ask of Kafka.

mod check;
mod dry_run;
mod status;

use afterimage_engine::inspection::Finding;

pub use check::{check_source, check_target};
pub use status::source_status;

use crate::address::Address;

fn alter_topic(message: String, address: &Address, topic: &str, setting: &str) -> Finding {
    let start = ["kafka-configs.sh", "--bootstrap-server", &address.brokers, "--alter"];
    let rest = ["--entity-type", "topics", "--entity-name", topic, "--add-config", setting];
    Finding::new(message).shell(&[&start[..], &rest].concat())
}
