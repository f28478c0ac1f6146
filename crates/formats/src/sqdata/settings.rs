//! The `sqdata.*` settings.

use afterimage_settings::{Kind, Setting, choices};

pub const ALL: &[Setting] = &[
    METADATA,
    CDCOP,
    TRUNCATE,
    TIMESTAMP,
    PRECISION,
    KEY,
    AVRO_NAMES,
    SUBJECT,
    TEXT_COLUMNS,
    ABSENT,
    NAMESPACE,
    TABLE,
    REPLACE_ARRAYS,
    FLAT,
];

pub const METADATA: Setting = Setting {
    key: "sqdata.metadata",
    kind: Kind::List("TAGS"),
    default: "object_name,alias,timestamp,change_op,seq",
    help: "The header tags, in order, each as TAG or TAG AS NAME. A reader learns the names from it.",
};

pub const CDCOP: Setting = Setting {
    key: "sqdata.cdcop",
    kind: Kind::List("LETTERS"),
    default: "I,U,D",
    help: "The change_op of an insert, an update and a delete.",
};

pub const TRUNCATE: Setting = Setting {
    key: "sqdata.truncate",
    kind: Kind::Choice(Truncates::NAMES),
    default: "stop",
    help: "What to do with a truncate, which the format lacks. emit: write change_op T.",
};

choices! { pub enum Truncates { Stop = "stop", Skip = "skip", Emit = "emit" } }

pub const TIMESTAMP: Setting = Setting {
    key: "sqdata.timestamp",
    kind: Kind::Choice(TimestampStyle::NAMES),
    default: "iso8601",
    help: "The form of the timestamp tag. db2: 2018-06-01-13.18.41.780264.",
};

choices! { pub enum TimestampStyle { Iso8601 = "iso8601", Db2 = "db2" } }

pub const PRECISION: Setting = Setting {
    key: "sqdata.precision",
    kind: Kind::Choice(&["0", "1", "2", "3", "4", "5", "6"]),
    default: "6",
    help: "The digits in the fraction of the timestamp tag.",
};

pub const KEY: Setting = Setting {
    key: "sqdata.key",
    kind: Kind::Choice(Keys::NAMES),
    default: "columns",
    help: "A message's key. columns: the row's key columns, each followed by a NUL byte.",
};

choices! { pub enum Keys { Columns = "columns", None = "none" } }

pub const AVRO_NAMES: Setting = Setting {
    key: "sqdata.avro_names",
    kind: Kind::Switch,
    default: "false",
    help: "Name columns in JSON as in Avro: in lower case, with _ for other characters.",
};

pub const SUBJECT: Setting = Setting {
    key: "sqdata.subject",
    kind: Kind::Text("PATTERN"),
    default: "*-value",
    help: "A table's subject in the schema registry. * is the table, and {schema} its schema.",
};

pub const TEXT_COLUMNS: Setting = Setting {
    key: "sqdata.text_columns",
    kind: Kind::List("COLUMNS"),
    default: "",
    help: "Columns to write as Avro strings whatever their type, as COLUMN or TABLE.COLUMN.",
};

pub const ABSENT: Setting = Setting {
    key: "sqdata.absent",
    kind: Kind::Choice(Absent::NAMES),
    default: "stop",
    help: "What Avro does with a column that the source did not send.",
};

choices! { pub enum Absent { Stop = "stop", Null = "null" } }

pub const NAMESPACE: Setting = Setting {
    key: "sqdata.namespace",
    kind: Kind::Text("NAME"),
    default: "",
    help: "What goes before the schema and the table in an Avro record's namespace.",
};

pub const TABLE: Setting = Setting {
    key: "sqdata.table",
    kind: Kind::Choice(TableNaming::NAMES),
    default: "object_name",
    help: "The tag that names the table of a record which is no IMS segment and is in no copybook.",
};

choices! { pub enum TableNaming { ObjectName = "object_name", Alias = "alias" } }

pub const REPLACE_ARRAYS: Setting = Setting {
    key: "sqdata.replace_arrays",
    kind: Kind::Switch,
    default: "false",
    help: "Delete all of a record's child rows before writing them, whatever its before image says. \
           Unless it is given, it is true for a database, and for a row store that completes rows.",
};

pub const FLAT: Setting = Setting {
    key: "sqdata.flat",
    kind: Kind::Switch,
    default: "false",
    help: "Write each row of a copybook's tables as a flat record, and not each record whole.",
};
