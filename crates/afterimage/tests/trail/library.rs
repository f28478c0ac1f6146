//! The public library.

use afterimage::{Audit, AuditedConnection, Error, Value};

use crate::fixtures::{App, NOTES, notes};

#[test]
fn values_and_outcomes_pass_through_the_library() {
    let app = App::new("CREATE TABLE t (id INTEGER PRIMARY KEY, v, unseen)");
    let audit = Audit::new().user("ada").session("till").tables(["t"]).fields("t", ["v"]);
    let mut db = AuditedConnection::open(app.database.path(), app.trail.path(), audit).unwrap();
    let values: [Value; 5] =
        [None::<i64>.into(), 7.into(), 0.5.into(), "é".into(), vec![255].into()];
    let insert =
        |db: &mut AuditedConnection, value| db.execute("INSERT INTO t (v) VALUES (?)", &[value]);
    let work =
        |db: &mut _| values.iter().map(|value| insert(db, value.clone())).sum::<Result<u64, _>>();
    assert_eq!(db.transaction(work).unwrap(), 5);
    let failed: Result<u64, Error> = db.transaction(|db| work(db).and(db.execute("SELECT ?", &[])));
    assert!(!failed.unwrap_err().is_busy());
    assert_eq!(db.last_transaction_id(), Some("2"));

    let mut read = Vec::new();
    db.query("SELECT v FROM t ORDER BY id", &[], |row| read.extend_from_slice(row)).unwrap();
    assert_eq!(read, values);
    let shown = app.trail.lines("show", &["1"], &["user", "session", "after/v", "after/unseen"]);
    assert_eq!(
        shown,
        ["null", "7", "0.5", "é", "X'FF'"].map(|value| format!("ada till {value} -"))
    );
    assert_eq!(app.trail.ids(&["--aborted"]), ["2"]);
}

#[test]
fn dropping_a_connection_aborts_its_transaction() {
    let app = App::new(NOTES);
    let mut db =
        AuditedConnection::open(app.database.path(), app.trail.path(), Audit::new()).unwrap();
    std::thread::spawn(move || db.execute("BEGIN; INSERT INTO note VALUES (1, '')", &[]).unwrap())
        .join()
        .unwrap();
    assert_eq!(app.trail.lines("show", &["1"], &["status"]), ["Aborted"]);
    assert!(notes(&app.database).is_empty());
}
