//! The `debezium.*` settings.

use afterimage_settings::{Kind, Setting};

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
    kind: Kind::Choice(&["string", "base64"]),
    default: "string",
    help: "How messages with no `schema` part spell the decimal columns of --schema.",
};

pub const READ_BYTES: Setting = Setting {
    key: "debezium.read_bytes",
    kind: Kind::Choice(&["base64", "hex"]),
    default: "base64",
    help: "How messages spell the binary columns of --schema, unless their `schema` part says.",
};
