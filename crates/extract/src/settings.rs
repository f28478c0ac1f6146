//! The settings of extracts.

use afterimage_settings::{Kind, Setting, choices};

pub const SETTINGS: &[Setting] = &[EXTRACT, MAX_LOSS];

pub(crate) const EXTRACT: Setting = Setting {
    key: "extract",
    kind: Kind::Choice(Mode::NAMES),
    default: "load",
    help: "What a COBOL or CSV file holds. `load`: rows for an empty table. `snapshot`: the table's \
           whole new state. `merge`: rows that replace any with their keys.",
};

choices! { pub enum Mode { Load = "load", Snapshot = "snapshot", Merge = "merge" } }

pub(crate) const MAX_LOSS: Setting = Setting {
    key: "snapshot.max_loss",
    kind: Kind::Text("PERCENT"),
    default: "40",
    help: "How much smaller than the last one an extract may be, before it is taken to be cut short.",
};
