//! The settings that say how records become tables.

use afterimage_settings::{Kind, Setting, choices};

pub const SETTINGS: &[Setting] = &[NESTED, LAYOUT, SEGMENT, PARENT];

choices! { pub enum Nesting { Tables = "tables", Columns = "columns", Json = "json" } }

pub const NESTED: Setting = Setting {
    key: "nested",
    kind: Kind::Choice(Nesting::NAMES),
    default: "tables",
    help: "What an array in a record becomes: a child table, numbered columns or one JSON column.",
};

pub const LAYOUT: Setting = Setting {
    key: "cobol.layout",
    kind: Kind::Repeated("ITEM [AS TABLE] [WHEN CONDITION]"),
    default: "",
    help: "Which of a copybook's REDEFINES or 01 levels is read, for which records and into which table. \
           By default it is the first.",
};

pub const SEGMENT: Setting = Setting {
    key: "cobol.segment",
    kind: Kind::Repeated("SEGMENT=RECORD"),
    default: "",
    help: "The record that describes a segment of a DBD, where their names differ.",
};

pub const PARENT: Setting = Setting {
    key: "cobol.parent",
    kind: Kind::Repeated("CHILD=PARENT"),
    default: "",
    help: "A hierarchy without a DBD: each CHILD record belongs to the latest PARENT record.",
};
