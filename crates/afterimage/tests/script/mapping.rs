//! `APPLY`, and relational targets.

use afterimage_testbed::Database;

use crate::fixtures::{BANK, database, example, pipeline};
use crate::support::{Folder, SqliteFile, rows};

const PARTIES: &str = "SELECT * FROM party ORDER BY code";

#[test]
fn the_parties_example_keeps_two_tables_in_one() {
    let (source, crm) = (database(BANK), Database::create());
    let pipeline = pipeline(&source, &[&crm.url(), "--script", &example("parties.sqd")]);
    pipeline.catch_up();
    assert_eq!(crm.rows(PARTIES), rows(&["C1|Difference Engines|GB", "P1|Ada Byron|NULL"]));

    source.execute(
        "UPDATE person SET id = 5, family_name = 'King'; INSERT INTO payment VALUES (1, 1);
         INSERT INTO company VALUES (5, 'Looms', 'fr'); DELETE FROM company WHERE id = 1",
    );
    pipeline.catch_up();
    assert_eq!(crm.rows(PARTIES), rows(&["C5|Looms|FR", "P5|Ada King|NULL"]));

    source.execute("TRUNCATE company");
    pipeline.refuses(&["cannot be told apart", "--reload"]);
    assert_eq!(crm.rows(PARTIES).len(), 2);
    pipeline.with(&["--reload"]).catch_up();
    assert_eq!(crm.rows(PARTIES), rows(&["P5|Ada King|NULL"]));
}

#[test]
fn a_datastore_for_insert_keeps_a_history() {
    let (source, copy, folder) = (database(BANK), SqliteFile::new(), Folder::new());
    folder.write("log.ddl", "CREATE TABLE log (op char(1), was numeric(9,2), now numeric(9,2))");
    let script = folder.write(
        "log.sqd",
        "DESCRIPTION SQLDDL log.ddl AS LOG;
         DATASTORE cdc:///bank OF UTSCDC AS CDCIN;
         DATASTORE RDBMS OF RELATIONAL AS OUT DESCRIBED BY LOG FOR INSERT;
         PROCESS INTO OUT SELECT {
           LOG.OP = CDCOP(CDCIN)  LOG.WAS = CDCBEFORE(amount)  LOG.NOW = amount  APPLY(OUT, LOG)
         } FROM CDCIN;",
    );
    let pipeline = pipeline(&source, &[&copy.url(), "--script", &script, "--tables", "payment"]);
    pipeline.catch_up();
    source.execute("UPDATE payment SET amount = 3; DELETE FROM payment; TRUNCATE payment");
    pipeline.catch_up();
    let history = copy.rows("SELECT * FROM log ORDER BY rowid");
    assert_eq!(history, rows(&["I|NULL|120.50", "U|120.50|3.00", "D|3.00|3.00"]));

    source.execute("INSERT INTO payment VALUES (7, 2, 5)");
    pipeline.catch_up();
    pipeline.with(&["--reload"]).catch_up();
    let added = rows(&["I|NULL|5.00", "I|NULL|5.00"]);
    assert_eq!(copy.rows("SELECT * FROM log ORDER BY rowid"), [history, added].concat());
}
