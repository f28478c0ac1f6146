//! Databases on the shared PostgreSQL server, and private servers.

mod database;
mod endpoint;
mod server;

pub use database::Database;
pub(crate) use endpoint::Endpoint;
pub use server::PostgresServer;
