//! The `unisys.*` settings.

use afterimage_settings::{Kind, Setting, choices};

pub const ALL: &[Setting] = &[
    IMAGES,
    TRANSMISSION,
    BDT_BATCH_SIZE,
    CDT_BATCH_SIZE,
    NUMBERS,
    RAW_COLUMNS,
    HEX_COLUMNS,
    MESSAGE_BYTES,
    TRANSFORMATION_ID,
    PROVIDER_ID,
];

pub const IMAGES: Setting = Setting {
    key: "unisys.images",
    kind: Kind::Choice(Images::NAMES),
    default: "rdms",
    help: "What an update carries. rdms: the key before, and the changed fields after. \
           dmsii: the whole row in both.",
};

choices! { pub enum Images { Rdms = "rdms", Dmsii = "dmsii" } }

pub const TRANSMISSION: Setting = Setting {
    key: "unisys.transmission",
    kind: Kind::Choice(Transmission::NAMES),
    default: "batch",
    help: "Whether a message holds a batch of transactions, one transaction or one row.",
};

choices! {
    pub enum Transmission { Batch = "batch", Transaction = "transaction", Record = "record" }
}

pub const BDT_BATCH_SIZE: Setting = Setting {
    key: "unisys.bdt_batch_size",
    kind: Kind::Count,
    default: "1000",
    help: "The most rows in a batch of a bulk load.",
};

pub const CDT_BATCH_SIZE: Setting = Setting {
    key: "unisys.cdt_batch_size",
    kind: Kind::Count,
    default: "100",
    help: "The most transactions in a batch of changes. A batch never waits to fill.",
};

pub const NUMBERS: Setting = Setting {
    key: "unisys.numbers",
    kind: Kind::Choice(NumberStyle::NAMES),
    default: "documented",
    help: "Whether numbers are written as JSON strings. documented: bare in a bulk load and \
           quoted in changes.",
};

choices! { pub enum NumberStyle { Documented = "documented", Quoted = "quoted", Bare = "bare" } }

pub const RAW_COLUMNS: Setting = Setting {
    key: "unisys.raw_columns",
    kind: Kind::List("COLUMNS"),
    default: "",
    help: "Columns of 24 hex digits to write as 12 characters, as COLUMN or TABLE.COLUMN.",
};

pub const HEX_COLUMNS: Setting = Setting {
    key: "unisys.hex_columns",
    kind: Kind::List("COLUMNS"),
    default: "GLB_DTIME",
    help: "Columns that arrive as 24 hex digits or as 12 characters, and are read as hex.",
};

pub const MESSAGE_BYTES: Setting = Setting {
    key: "unisys.message_bytes",
    kind: Kind::Count,
    default: "990000",
    help: "The size at which a batch is split into several messages, unless the target's own \
           limit is lower.",
};

pub const TRANSFORMATION_ID: Setting = Setting {
    key: "unisys.transformation_id",
    kind: Kind::Text("GUID"),
    default: "",
    help: "The header's TransformationId. By default it is the pipeline's own GUID.",
};

pub const PROVIDER_ID: Setting = Setting {
    key: "unisys.provider_id",
    kind: Kind::Text("TEXT"),
    default: "",
    help: "The header's ProviderId. By default it is the pipeline's GUID, then [afterimage].",
};
