//! Databases on the shared PostgreSQL server, and private servers.

mod database;
mod endpoint;
mod pooler;
mod replicated;
mod server;

pub use database::Database;
pub(crate) use endpoint::Endpoint;
pub use pooler::Pooler;
pub use replicated::ReplicatedPostgres;
pub use server::PostgresServer;
