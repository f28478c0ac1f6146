//! A folder as a target: a subfolder for each table, whose files appear whole and never change.
//!
//! ```text
//! out/public.orders/0000000007-000001-5f3a9c1e.parquet
//! out/_manifest/0000000007.json
//! out/.afterimage/{checkpoint, staged/}
//! ```
//!
//! Files are written in `staged`, each under the number of the commit that it is to be a part of. A commit
//! makes them durable, and then replaces the checkpoint with one that has its number. Only then are they
//! renamed to where consumers look, the manifest last. After a crash, a staged file whose number has been
//! committed is renamed, and any other is deleted. A file that is no longer staged has been renamed once,
//! so it does not matter what a consumer has done with it since.

mod names;
mod settings;
mod staging;
mod store;
mod target;

pub use settings::COMPRESSION;
pub(crate) use settings::SETTINGS;
pub(crate) use store::Store;
pub(crate) use target::FolderTarget;
