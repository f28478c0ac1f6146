//! What `cargo xtask` and the test helpers agree on: files, programs and how databases are run.

mod account;
mod cluster;
pub mod env_file;
mod mysql_instance;
pub mod paths;
mod programs;
mod python;

pub use crate::wait::poll;
pub use cluster::{Cluster, SUPERUSER};
pub use mysql_instance::{MysqlInstance, mysql_server_in};
pub use programs::{QUICK_JVM, command, find_program, output_of};
pub use python::python_with;

pub(crate) const SERVICES_FIX: &str = "run `cargo xtask services up`";
