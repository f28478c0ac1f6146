//! The settings of compatible mode. Most stand for a property of Debezium's, and have its default.

use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting, Settings, choices};

use crate::debezium::placeholder::UNAVAILABLE;
use crate::debezium::settings::SCHEMAS;

pub const ALL: &[Setting] = &[
    COMPATIBLE,
    PREFIX,
    KEYS,
    SCHEMA_NAMES,
    DECIMALS,
    TIMES,
    BYTES,
    INTERVALS,
    HSTORES,
    UNSIGNED_BIGINTS,
    BOOLEANS,
    UNKNOWN_TYPES,
    PLACEHOLDER,
    ON_LOSS,
    SKIPPED_OPERATIONS,
    TOMBSTONES,
    HEARTBEAT,
    FLATTEN,
    FLATTEN_DELETES,
    FLATTEN_FIELDS,
    FLATTEN_HEADERS,
    FLATTEN_PREFIX,
    OUTBOX,
    OUTBOX_TOPIC,
    OUTBOX_COLUMNS,
    OUTBOX_HEADERS,
    OUTBOX_PAYLOAD,
];

/// Those that may change a key's bytes.
pub const SHAPING_KEYS: &[Setting] =
    &[SCHEMAS, PREFIX, KEYS, SCHEMA_NAMES, DECIMALS, TIMES, BYTES, INTERVALS, UNSIGNED_BIGINTS];

pub const COMPATIBLE: Setting = Setting {
    key: "debezium.compatible",
    kind: Kind::Switch,
    default: "false",
    help: "Write the keys and values that Debezium itself would, for consumers that must not change.",
};

pub const PREFIX: Setting = Setting {
    key: "debezium.prefix",
    kind: Kind::Text("TEXT"),
    default: "",
    help: "The connector's `topic.prefix`. By default it is the start of the URL's topic.",
};

pub const KEYS: Setting = Setting {
    key: "debezium.keys",
    kind: Kind::Choice(Keys::NAMES),
    default: "like_values",
    help: "The connector's `key.converter`, where it is not the one for values.",
};

choices! {
    pub enum Keys {
        LikeValues = "like_values",
        Json = "json",
        JsonWithSchema = "json_with_schema",
        String = "string",
    }
}

pub const SCHEMA_NAMES: Setting = Setting {
    key: "debezium.schema_names",
    kind: Kind::Choice(SchemaNames::NAMES),
    default: "none",
    help: "The connector's `schema.name.adjustment.mode`. Avro always has `avro`.",
};

choices! { pub enum SchemaNames { Unadjusted = "none", Avro = "avro" } }

pub const DECIMALS: Setting = Setting {
    key: "debezium.decimals",
    kind: Kind::Choice(Decimals::NAMES),
    default: "precise",
    help: "The connector's `decimal.handling.mode`.",
};

choices! { pub enum Decimals { Precise = "precise", Double = "double", String = "string" } }

pub const TIMES: Setting = Setting {
    key: "debezium.times",
    kind: Kind::Choice(Times::NAMES),
    default: "adaptive",
    help: "The connector's `time.precision.mode`.",
};

choices! {
    pub enum Times {
        Adaptive = "adaptive",
        AdaptiveTimeMicroseconds = "adaptive_time_microseconds",
        Connect = "connect",
        IsoString = "isostring",
        Microseconds = "microseconds",
        Nanoseconds = "nanoseconds",
    }
}

pub const BYTES: Setting = Setting {
    key: "debezium.bytes",
    kind: Kind::Choice(Bytes::NAMES),
    default: "bytes",
    help: "The connector's `binary.handling.mode`.",
};

choices! {
    pub enum Bytes { Raw = "bytes", Base64 = "base64", UrlSafe = "base64-url-safe", Hex = "hex" }
}

pub const INTERVALS: Setting = Setting {
    key: "debezium.intervals",
    kind: Kind::Choice(Intervals::NAMES),
    default: "numeric",
    help: "The connector's `interval.handling.mode`.",
};

choices! { pub enum Intervals { Numeric = "numeric", String = "string" } }

pub const HSTORES: Setting = Setting {
    key: "debezium.hstores",
    kind: Kind::Choice(Hstores::NAMES),
    default: "json",
    help: "The connector's `hstore.handling.mode`.",
};

choices! { pub enum Hstores { Json = "json", Map = "map" } }

pub const UNSIGNED_BIGINTS: Setting = Setting {
    key: "debezium.unsigned_bigints",
    kind: Kind::Choice(UnsignedBigints::NAMES),
    default: "long",
    help: "The connector's `bigint.unsigned.handling.mode`.",
};

choices! { pub enum UnsignedBigints { Long = "long", Precise = "precise" } }

pub const BOOLEANS: Setting = Setting {
    key: "debezium.booleans",
    kind: Kind::List("TABLE.COLUMN"),
    default: "",
    help: "MySQL's `tinyint(1)` columns that are written as booleans. `*` is a wildcard.",
};

pub const UNKNOWN_TYPES: Setting = Setting {
    key: "debezium.unknown_types",
    kind: Kind::Choice(UnknownTypes::NAMES),
    default: "omit",
    help: "What becomes of a column whose type Debezium does not know. `bytes` is its \
           `include.unknown.datatypes=true`.",
};

choices! { pub enum UnknownTypes { Omit = "omit", Bytes = "bytes", Text = "text" } }

pub const PLACEHOLDER: Setting = Setting {
    key: "debezium.placeholder",
    kind: Kind::Text("TEXT"),
    default: UNAVAILABLE,
    help: "The connector's `unavailable.value.placeholder`.",
};

pub const ON_LOSS: Setting = Setting {
    key: "debezium.on_loss",
    kind: Kind::Choice(OnLoss::NAMES),
    default: "warn",
    help: "Where Debezium would lose a value: write what it does and warn, or stop.",
};

choices! { pub enum OnLoss { Warn = "warn", Stop = "stop" } }

pub const SKIPPED_OPERATIONS: Setting = Setting {
    key: "debezium.skipped_operations",
    kind: Kind::List("c|u|d|t|none"),
    default: "t",
    help: "The connector's `skipped.operations`.",
};

pub const TOMBSTONES: Setting = Setting {
    key: "debezium.tombstones",
    kind: Kind::Switch,
    default: "true",
    help: "The connector's `tombstones.on.delete`.",
};

pub const HEARTBEAT: Setting = Setting {
    key: "debezium.heartbeat_ms",
    kind: Kind::Count,
    default: "",
    help: "The connector's `heartbeat.interval.ms`.",
};

pub const FLATTEN: Setting = Setting {
    key: "debezium.flatten",
    kind: Kind::Switch,
    default: "false",
    help: "Write each row without its envelope, as the transform `ExtractNewRecordState` does.",
};

pub const FLATTEN_DELETES: Setting = Setting {
    key: "debezium.flatten_deletes",
    kind: Kind::Choice(Deletes::NAMES),
    default: "tombstone",
    help: "That transform's `delete.tombstone.handling.mode`.",
};

choices! {
    pub enum Deletes {
        Tombstone = "tombstone",
        Drop = "drop",
        Rewrite = "rewrite",
        RewriteWithTombstone = "rewrite-with-tombstone",
        DeleteToTombstone = "delete-to-tombstone",
    }
}

pub const FLATTEN_FIELDS: Setting = Setting {
    key: "debezium.flatten_fields",
    kind: Kind::List("FIELD[:NAME]"),
    default: "",
    help: "That transform's `add.fields`.",
};

pub const FLATTEN_HEADERS: Setting = Setting {
    key: "debezium.flatten_headers",
    kind: Kind::List("FIELD[:NAME]"),
    default: "",
    help: "That transform's `add.headers`.",
};

pub const FLATTEN_PREFIX: Setting = Setting {
    key: "debezium.flatten_prefix",
    kind: Kind::Text("TEXT"),
    default: "__",
    help: "That transform's `add.fields.prefix` and `add.headers.prefix`.",
};

pub const OUTBOX: Setting = Setting {
    key: "debezium.outbox",
    kind: Kind::List("TABLE"),
    default: "",
    help: "The tables whose rows are events, to be routed as the transform `EventRouter` does.",
};

pub const OUTBOX_TOPIC: Setting = Setting {
    key: "debezium.outbox_topic",
    kind: Kind::Text("TOPIC"),
    default: "outbox.event.*",
    help: "That transform's `route.topic.replacement`, with `*` for the value that routes the event.",
};

pub const OUTBOX_COLUMNS: Setting = Setting {
    key: "debezium.outbox_columns",
    kind: Kind::List("ROLE=COLUMN"),
    default: "id=id,route=aggregatetype,key=aggregateid,payload=payload",
    help: "The columns of an outbox. A role that is left out keeps its default.",
};

pub const OUTBOX_HEADERS: Setting = Setting {
    key: "debezium.outbox_headers",
    kind: Kind::List("COLUMN[:NAME]"),
    default: "",
    help: "More columns of an outbox, to be sent as headers.",
};

pub const OUTBOX_PAYLOAD: Setting = Setting {
    key: "debezium.outbox_payload",
    kind: Kind::Choice(Payload::NAMES),
    default: "converted",
    help: "`expanded` is that transform's `table.expand.json.payload`. `raw` sends the text or bytes \
           as they are.",
};

choices! { pub enum Payload { Converted = "converted", Expanded = "expanded", Raw = "raw" } }

/// How values are encoded.
pub struct Modes {
    pub decimals: Decimals,
    pub times: Times,
    pub bytes: Bytes,
    pub intervals: Intervals,
    pub hstores: Hstores,
    pub unsigned_bigints: UnsignedBigints,
    pub unknown_types: UnknownTypes,
    pub booleans: Vec<String>,
    pub placeholder: String,
}

impl Modes {
    pub fn new(settings: &Settings) -> Self {
        Self {
            decimals: settings.choice(&DECIMALS),
            times: settings.choice(&TIMES),
            bytes: settings.choice(&BYTES),
            intervals: settings.choice(&INTERVALS),
            hstores: settings.choice(&HSTORES),
            unsigned_bigints: settings.choice(&UNSIGNED_BIGINTS),
            unknown_types: match applies(settings, &UNKNOWN_TYPES) {
                true => settings.choice(&UNKNOWN_TYPES),
                false => UnknownTypes::Text,
            },
            booleans: owned_list(settings, &BOOLEANS),
            placeholder: settings.text(&PLACEHOLDER).to_owned(),
        }
    }
}

pub fn owned_list(settings: &Settings, setting: &Setting) -> Vec<String> {
    settings.list(setting).into_iter().map(str::to_owned).collect()
}

/// For a setting whose default leaves something out. Avro alone does not ask for that.
fn applies(settings: &Settings, setting: &Setting) -> bool {
    settings.switch(&COMPATIBLE) || settings.is_given(setting)
}

/// The letters of the operations that are not sent.
pub fn skipped_operations(settings: &Settings) -> Result<String> {
    let letter = |word| match word {
        "none" => Ok(""),
        "c" | "u" | "d" | "t" => Ok(word),
        _ => Err(Error::usage(format!("{} cannot hold {word:?}", SKIPPED_OPERATIONS.key))
            .fix("list some of c, u, d and t, or write none")),
    };
    let words = settings.list(&SKIPPED_OPERATIONS).into_iter();
    words.filter(|_| applies(settings, &SKIPPED_OPERATIONS)).map(letter).collect()
}

/// Refuses a setting that would have no effect, as `needed` is missing.
pub fn refuse_without(settings: &Settings, among: &[Setting], needed: &str) -> Result<()> {
    let is_idle = |it: &&Setting| it.key != COMPATIBLE.key && settings.is_given(it);
    among.iter().find(is_idle).map_or(Ok(()), |setting| {
        Err(Error::usage(format!("{} has no effect without {needed}", setting.key))
            .fix(format!("add --set {needed}, or leave {} out", setting.key)))
    })
}
