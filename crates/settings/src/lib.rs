//! Settings. Each is defined once, beside the code that reads it, and that definition gives its
//! flag, its `--set` key, its TOML key, its validation and its line in the reference.

mod choice;
mod config_file;
mod setting;
mod user_keys;
mod values;

pub use choice::Choice;
pub use config_file::{CLEAN, RULES, Variables, expand};
pub use setting::{Kind, Setting};
pub use user_keys::{KEY, UserKey, UserKeys};
pub use values::Settings;
