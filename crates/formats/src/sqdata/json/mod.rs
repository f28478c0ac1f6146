//! Records as JSON objects.

mod read;
mod write;

pub use read::{JsonDecoder, recognises};
pub use write::JsonSyntax;
