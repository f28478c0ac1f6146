//! The `debezium.*` settings.

use afterimage_settings::{Kind, Setting, choices};

pub const ALL: &[Setting] = &[SCHEMAS, TRANSACTIONS, READ_DECIMALS, READ_BYTES];

pub const SCHEMAS: Setting = Setting {
    key: "debezium.schemas",
    kind: Kind::Switch,
    default: "false",
    help: "Write `schema` and `payload`, with Debezium's logical types, for Kafka Connect.",
};

pub const TRANSACTIONS: Setting = Setting {
    key: "debezium.transactions",
    kind: Kind::Switch,
    default: "false",
    help: "Write BEGIN and END events around each transaction's rows.",
};

pub const READ_DECIMALS: Setting = Setting {
    key: "debezium.read_decimals",
    kind: Kind::Choice(Decimals::NAMES),
    default: "string",
    help: "How messages with no `schema` part spell the decimal columns of --schema.",
};

choices! { pub enum Decimals { String = "string", Base64 = "base64" } }

pub const READ_BYTES: Setting = Setting {
    key: "debezium.read_bytes",
    kind: Kind::Choice(Bytes::NAMES),
    default: "base64",
    help: "How messages spell the binary columns of --schema, unless their `schema` part says.",
};

choices! { pub enum Bytes { Base64 = "base64", Hex = "hex" } }
