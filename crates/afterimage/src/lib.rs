//! A SQLite connection that keeps an audit trail.
//!
//! Each transaction's changes go to the trail's files, and its notifications commit in the
//! transaction itself, so the trail holds exactly what the database committed. The `afterimage`
//! command lists, checks and replicates that trail.
//!
//! ```
//! use afterimage::{Audit, AuditedConnection, Value};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (database, trail) = (folder.path().join("bank.db"), folder.path().join("audit"));
//! let audit = Audit::new().user("ada").session("payments");
//! let mut bank = AuditedConnection::open(database, trail, audit)?;
//! bank.execute("CREATE TABLE account (id INTEGER PRIMARY KEY, cents INTEGER)", &[])?;
//! bank.execute("INSERT INTO account VALUES (1, 500), (2, 0)", &[])?;
//!
//! bank.transaction(|bank| {
//!     let pay = "UPDATE account SET cents = cents + ?2 WHERE id = ?1";
//!     bank.execute(pay, &[1.into(), (-120).into()])?;
//!     bank.execute(pay, &[2.into(), 120.into()])
//! })?;
//! // `afterimage trail show audit 3` prints the two updates.
//! assert_eq!(bank.last_transaction_id(), Some("3"));
//!
//! let mut balances = Vec::new();
//! bank.query("SELECT cents FROM account ORDER BY id", &[], |row| balances.push(row[0].clone()))?;
//! assert_eq!(balances, [Value::Integer(380), Value::Integer(120)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod library {
    pub mod audit;
    pub mod connection;
    pub mod error;
    pub mod value;
}

pub use library::audit::Audit;
pub use library::connection::AuditedConnection;
pub use library::error::Error;
pub use library::value::Value;
