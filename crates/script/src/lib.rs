//! Scripts and table rules: what is sent, in what shape, and where. No I/O.
//!
//! A change passes through `cleaning`, the rules that match its table, the script, and then the
//! output schema and spelling. All of that is worked out once for each version of a table, down to
//! column positions, so that a row costs no lookup by name.
//!
//! `syntax` parses, `expression` checks and evaluates what `rules` and `script` have in common,
//! `mapping` turns one shape of row into another, and `transform` chains them for each table.

mod cleaning;
mod conditions;
mod diagnostic;
mod expression;
mod mapping;
mod names;
mod recipe;
mod rules;
mod script;
pub mod settings;
mod shape;
mod syntax;
mod toml_reader;
mod transform;
mod usage;

pub use conditions::ConditionCompiler;
pub use recipe::{Recipe, Survey};
pub use rules::Rules;
pub use script::{Script, ScriptFiles, ScriptSchemas};
