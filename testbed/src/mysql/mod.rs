//! Databases on the shared MariaDB or MySQL server, and private servers.

mod database;
mod endpoint;
mod server;
mod session;

pub use database::MysqlDatabase;
pub(crate) use endpoint::Endpoint;
pub use server::MysqlServer;
pub use session::MysqlSession;
