//! What `cargo xtask` and the test helpers agree on: files, programs and how PostgreSQL is run.

mod account;
mod cluster;
pub mod env_file;
pub mod paths;
mod programs;

pub use crate::wait::poll;
pub use cluster::{Cluster, SUPERUSER};
pub use programs::{QUICK_JVM, command, find_program, output_of};

pub(crate) const SERVICES_FIX: &str = "run `cargo xtask services up`";
