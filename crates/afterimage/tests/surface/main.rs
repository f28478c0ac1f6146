//! The public surface of the last release, which every later commit must keep.
//!
//! `released/` holds what the released binary did. Each test does the same with the binary under
//! test, and compares. Most fixtures are lists of facts, one a line: a new fact passes, and a
//! missing one fails. Messages and schemas must match byte for byte, apart from the times, GUIDs
//! and log positions that `masks.rs` lists.
//!
//! Never edit `released/` to make a test pass. To freeze a new release, first see this suite pass
//! on its commit. Then, in that checkout, record from its binary and review the difference:
//!
//! ```sh
//! cargo xtask services up
//! AFTERIMAGE_RECORD_FROM=$PWD/target/release/afterimage cargo test --workspace --test surface --test registry
//! ```

mod command_line;
mod facts;
mod formats;
mod http;
mod masks;
mod reports;
mod sample;
mod sandbox;
mod settings;
