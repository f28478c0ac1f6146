//! Makes one payment and refuses another, with both on record:
//!
//! ```console
//! $ cargo run --example audited
//! $ afterimage trail history audit account id=1
//! ```

use afterimage::{Audit, AuditedConnection, Error};

fn main() -> Result<(), Error> {
    let audit = Audit::new().user("ada").session("payments");
    let mut bank = AuditedConnection::open("bank.db", "audit", audit)?;
    bank.execute(
        "CREATE TABLE IF NOT EXISTS account (id INTEGER PRIMARY KEY, cents INTEGER CHECK (cents >= 0));
         INSERT OR IGNORE INTO account VALUES (1, 500), (2, 0)",
        &[],
    )?;
    for cents in [120, 9000] {
        let paid = bank.transaction(|bank| {
            bank.execute("UPDATE account SET cents = cents + ?1 WHERE id = 2", &[cents.into()])?;
            bank.execute("UPDATE account SET cents = cents - ?1 WHERE id = 1", &[cents.into()])
        });
        let id = bank.last_transaction_id().unwrap_or_default();
        match paid {
            Ok(_) => println!("transaction {id} paid {cents} cents"),
            Err(error) => println!("transaction {id} is aborted: {error}"),
        }
    }
    Ok(())
}
