//! The row store: the last row sent for each key, on disk, for a target that cannot be asked.
//!
//! It stands between the writer and a target that takes messages. Knowing what the consumers hold,
//! it completes partial updates, and turns a reload into the rows that differ.
//!
//! | Module | Job |
//! |---|---|
//! | [`target`] | The wrapper, and the order of the two commits |
//! | [`recovery`] | Whether the store fits the target's checkpoint |
//! | [`tracker`] | What each event does to its table |
//! | [`changes`] | What each change does to its row, and what is sent for it |
//! | [`completion`] | `partial_rows=complete`: the same for a feed's own rows, ahead of the rules |
//! | [`layout`] | Stored rows, which outlast changes to their table's definition |
//! | [`output`] | Groups what is sent into transactions |
//! | [`store`] | The file, whose last commit can be undone |

mod changes;
mod completion;
mod layout;
mod output;
mod recovery;
mod store;
mod table;
mod target;
mod tracker;

use afterimage_settings::{Kind, Setting};

pub use completion::{Completion, StartRules};
pub use target::{Config, RowStoreTarget};

pub const SETTINGS: &[Setting] = &[STORE];

pub const STORE: Setting = Setting {
    key: "rows.store",
    kind: Kind::Text("PATH"),
    default: "",
    help: "A file that keeps the last row sent for each key, so that messages carry whole rows and \
           a reload sends only the differences.",
};
