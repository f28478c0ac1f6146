//! Records that hold groups and arrays, as tables.
//!
//! `sources` gathers the copybooks, descriptions and DBDs. With the settings they make one [`Plan`]:
//! `layouts` finds the types of record, `hierarchy` their parents, `keys` their keys and `planner`
//! their tables. Every reader and writer follows that plan, so an extract and a feed fill the same tables.

mod ancestry;
mod assembly;
mod guard;
mod hierarchy;
mod items;
mod json;
mod keys;
mod layout_setting;
mod layouts;
pub(crate) mod message;
pub(crate) mod names;
mod plan;
mod planner;
mod row_changes;
pub(crate) mod settings;
mod slots;
mod sources;

pub use ancestry::Ancestry;
pub use assembly::{APART_FIX, Assembler, Family, Value};
pub use guard::{FieldReader, Guard, Input, Test};
pub use json::push_json_value;
pub use names::{column_name, owner_of_array, same_name};
pub use plan::{Array, Counter, Node, Plan, RecordPlan, SegmentName, TablePlan};
pub(crate) use planner::{Strangers, make_plan};
pub use row_changes::{ArrayChange, replacing_row_changes, row_changes};
pub use settings::NESTED;
pub(crate) use settings::SETTINGS;
pub use sources::Description;
pub(crate) use sources::Sources;
