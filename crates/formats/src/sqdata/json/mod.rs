//! Records as JSON objects.

mod read;
mod write;

pub use read::{Reader, recognises};
pub use write::Writer;
