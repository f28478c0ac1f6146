//! Databases on the shared MariaDB or MySQL server, and private servers.

mod database;
mod endpoint;
mod replicated;
mod server;
mod session;

pub use database::MysqlDatabase;
pub(crate) use endpoint::Endpoint;
pub use replicated::ReplicatedMysql;
pub use server::MysqlServer;
pub use session::MysqlSession;
