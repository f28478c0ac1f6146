//! The `debezium.*` settings.

use afterimage_settings::{Kind, Setting, choices};

pub const ALL: &[Setting] = &[
    SCHEMAS,
    TRANSACTIONS,
    READ_DECIMALS,
    READ_BYTES,
    READ_TIMES,
    INFER_TYPES,
    READ_PLACEHOLDER,
    READ_DATABASES,
    READ_FLATTENED,
    READ_TABLE,
    READ_CONNECTOR,
];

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

pub const READ_TIMES: Setting = Setting {
    key: "debezium.read_times",
    kind: Kind::Choice(Times::NAMES),
    default: "adaptive",
    help: "The producer's `time.precision.mode`, for messages with no `schema` part.",
};

choices! {
    pub enum Times {
        Adaptive = "adaptive",
        AdaptiveTimeMicroseconds = "adaptive_time_microseconds",
        Connect = "connect",
        Microseconds = "microseconds",
        Nanoseconds = "nanoseconds",
    }
}

pub const INFER_TYPES: Setting = Setting {
    key: "debezium.infer_types",
    kind: Kind::Switch,
    default: "true",
    help: "With no schema of any kind, type a column of numbers or booleans by its values.",
};

pub const READ_PLACEHOLDER: Setting = Setting {
    key: "debezium.read_placeholder",
    kind: Kind::Text("TEXT"),
    default: super::placeholder::UNAVAILABLE,
    help: "The producer's `unavailable.value.placeholder`.",
};

pub const READ_DATABASES: Setting = Setting {
    key: "debezium.read_databases",
    kind: Kind::Choice(Databases::NAMES),
    default: "refuse",
    help: "If two databases have a table of one name: stop, name every schema DATABASE_SCHEMA, or \
           fill one table.",
};

choices! { pub enum Databases { Refuse = "refuse", Prefix = "prefix", Merge = "merge" } }

pub const READ_FLATTENED: Setting = Setting {
    key: "debezium.read_flattened",
    kind: Kind::Switch,
    default: "false",
    help: "Take an object with no envelope for a row, as `ExtractNewRecordState` writes it.",
};

pub const READ_TABLE: Setting = Setting {
    key: "debezium.read_table",
    kind: Kind::Text("[SCHEMA.]TABLE"),
    default: "",
    help: "The table of flattened rows that name none, in place of the end of their topic's name.",
};

pub const READ_CONNECTOR: Setting = Setting {
    key: "debezium.read_connector",
    kind: Kind::Choice(&[
        "unknown",
        "postgresql",
        "mysql",
        "mariadb",
        "sqlserver",
        "oracle",
        "db2",
    ]),
    default: "unknown",
    help: "The connector that wrote messages which name none, as flattened rows do.",
};
