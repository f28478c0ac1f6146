//! The settings that scripts, rules and spelling have.

use afterimage_settings::{Kind, Setting, choices};

pub const SETTINGS: &[Setting] =
    &[SCRIPT, PARAM, HASH_KEY, OUTPUT_SCHEMA, NAMES_CASE, FOLD_DB2, CHAR_PADDING, CENTURY_PIVOT];

pub const SCRIPT: Setting = Setting {
    key: "script",
    kind: Kind::Text("FILE"),
    default: "",
    help: "A script that chooses, maps and routes changes, in SQData's language.",
};

pub const PARAM: Setting = Setting {
    key: "param",
    kind: Kind::Repeated("NAME=VALUE"),
    default: "",
    help: "What stands for %(NAME) in the script.",
};

pub(crate) const HASH_KEY: Setting = Setting {
    key: "hash.key",
    kind: Kind::Text("SECRET"),
    default: "",
    help: "The key of HASH, in rules and scripts.",
};

pub const OUTPUT_SCHEMA: Setting = Setting {
    key: "output.schema",
    kind: Kind::Repeated("FILE"),
    default: "",
    help: "A file of XSD or CREATE TABLE statements that dictates the names, order, width and scale of what is sent.",
};

pub(crate) const NAMES_CASE: Setting = Setting {
    key: "names.case",
    kind: Kind::Choice(Case::NAMES),
    default: "keep",
    help: "The letter case in which schemas, tables and columns are named at the target.",
};

choices! { pub(crate) enum Case { Keep = "keep", Upper = "upper", Lower = "lower" } }

pub(crate) const FOLD_DB2: Setting = Setting {
    key: "names.fold_db2",
    kind: Kind::Switch,
    default: "false",
    help: "Read the unquoted names of a script's DB2SQL descriptions in upper case, as Db2 does.",
};

pub const CHAR_PADDING: Setting = Setting {
    key: "char.padding",
    kind: Kind::Choice(Padding::NAMES),
    default: "keep",
    help: "`trim` sends CHAR columns without the spaces that pad them.",
};

choices! { pub(crate) enum Padding { Keep = "keep", Trim = "trim" } }

pub(crate) const CENTURY_PIVOT: Setting = Setting {
    key: "date.century_pivot",
    kind: Kind::Text("YY"),
    default: "69",
    help: "In rules and scripts, a year of two digits from this one on is in the 1900s, and one below it in the 2000s.",
};
