//! What `cargo xtask` and the test helpers agree on: files, programs and how servers are run.

mod account;
mod cluster;
pub mod env_file;
mod java_program;
mod jms_instance;
mod jvm;
mod kafka_instance;
mod mysql_instance;
pub mod paths;
mod programs;
mod python;

pub use crate::wait::poll;
pub(crate) use account::Account;
pub use cluster::{Cluster, SUPERUSER};
pub(crate) use java_program::java_program;
pub use jms_instance::JmsInstance;
pub use jvm::JavaServer;
pub(crate) use jvm::PrivateJvm;
pub use kafka_instance::KafkaInstance;
pub use mysql_instance::{MysqlInstance, mysql_server_in};
pub(crate) use programs::end_process;
pub use programs::{QUICK_JVM, command, find_program, output_of};
pub use python::python_with;

pub(crate) const SERVICES_FIX: &str = "run `cargo xtask services up`";
