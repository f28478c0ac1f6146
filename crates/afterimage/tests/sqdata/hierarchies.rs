//! IMS segments, whose keys start with those of their ancestors.

use serde_json::{Value, json};

use crate::records::{
    DBD, Feed, SEGMENTS, as_text_records, customers, delete, insert, under, with_bank,
};
use crate::support::{Folder, SqliteFile, rows};

#[test]
fn the_delete_of_a_segment_deletes_its_descendants() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    let reader = with_bank(&feed, &feed.to(&copy.url()));
    feed.add(&customers());
    reader.catch_up();
    let postings = "SELECT CUST_ID, ID, POSTING_NO FROM POSTING ORDER BY 1";
    assert_eq!(copy.rows(postings), rows(&["A  |1|1", "B  |1|1"]));
    let root = json!({"dbd_name": "BANK", "segment_name": "CUST    ", "change_op": "D", "before_image": {"id": "A"}});
    feed.add(&[root]);
    let outcome = reader.catch_up();
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    assert_eq!(copy.rows(postings), rows(&["B  |1|1"]));
    assert_eq!(copy.rows("SELECT * FROM ACCOUNT_SEG"), rows(&["B  |1"]));
    assert_eq!(copy.rows("SELECT * FROM ACCOUNT_SEG_CARD"), rows(&["B  |1|1|a", "B  |1|2|b"]));
}

#[test]
fn a_segment_must_say_where_it_is() {
    let reader = |record| {
        let feed = Feed::new();
        feed.add(&[record]);
        with_bank(&feed, &feed.to(&SqliteFile::new().url())).with(&["--once"]).run()
    };
    let posting = insert("POSTING", json!({"posting_no": 1}));
    reader(under("parent_keys", json!({"id": 1}), posting))
        .fails_with(&["does not give CUST_ID", "parent_keys"]);
    let note = under("parent_keys", json!({"id": "A"}), insert("NOTE", json!({"words": "Hi"})));
    reader(note).shows_wrong_usage(&["NOTE_INDEX", "twins", "--key NOTE=FIELD"]);
}

#[test]
fn without_a_copybook_a_stated_hierarchy_cascades() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    let segment = |name: &str, mut record: Value| {
        (record["dbd_name"], record["segment_name"]) = (json!("BANK"), json!(name));
        record
    };
    for customer in ["A", "B"] {
        let account =
            under("parent_keys", json!({"cust_no": customer}), insert("", json!({"acct_no": 1})));
        feed.add(&[
            segment("CUST", insert("", json!({"cust_no": customer}))),
            segment("ACCT", account),
        ]);
    }
    let keyed = |copy: &SqliteFile| {
        feed.to(&copy.url()).with(&["--key", "CUST=cust_no", "--key", "ACCT=acct_no"])
    };
    keyed(&SqliteFile::new()).catch_up().says("cobol.parent=ACCT=PARENT");
    let reader = keyed(&copy).set("cobol.parent=ACCT=CUST");
    reader.catch_up();
    feed.add(&[segment("CUST", delete("", json!({"cust_no": "A"})))]);
    reader.catch_up();
    assert_eq!(copy.rows("SELECT cust_no, acct_no FROM ACCT"), rows(&["B|1"]));
}

#[test]
fn twins_with_one_sequence_value_are_counted_under_their_parent() {
    let (folder, copy) = (Folder::new(), SqliteFile::new());
    let copybook = folder.write(
        "BANK.cpy",
        SEGMENTS.replace("WORDS       PIC X(4)", "DAY-NO PIC 9.\n           05  WORDS PIC X(3)"),
    );
    let dbd = |bytes: u8| {
        let field =
            format!("         FIELD NAME=(DAYKEY,SEQ,M),BYTES={bytes},START=1\n         DBDGEN");
        folder.write("BANK.dbd", DBD.replace("         DBDGEN", &field))
    };
    let extract = folder.write("BANK.PS", "A  Ada\n1one\n1two\n2one\nB  Bo \n1one\n");
    let reader = as_text_records(&crate::fixtures::reader(&extract, &copy.url()), "--from-format")
        .with(&["--once", "--schema", &copybook, "--schema", &dbd(2)])
        .set("cobol.segment=ACCT=ACCOUNT-SEG");
    reader.run().shows_wrong_usage(&["DAYKEY is bytes 1 to 2", "--key NOTE=FIELD"]);
    dbd(1);
    reader.run().shows_wrong_usage(&["nothing says which records are of CUST"]);
    reader
        .set("cobol.layout=CUST WHEN ID >= 'A'")
        .set("cobol.layout=NOTE OTHERWISE")
        .run()
        .succeeds();
    assert_eq!(
        copy.rows("SELECT ID, DAY_NO, NOTE_INDEX, WORDS FROM NOTE ORDER BY 1, 2, 3"),
        rows(&["A  |1|1|one", "A  |1|2|two", "A  |2|1|one", "B  |1|1|one"])
    );
}
