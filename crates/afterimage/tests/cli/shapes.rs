//! The shapes that real Unisys feeds take, into both databases.

use afterimage_testbed::Database;
use tempfile::NamedTempFile;

use crate::support::unisys::{insert, message, unit, whole};
use crate::support::{Afterimage, SqliteFile, rows};

#[track_caller]
fn assert_lands(feed: &[String], columns: &str, expected: &[&str]) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, feed.join("\r\n")).unwrap();
    let (postgres, sqlite) = (Database::create(), SqliteFile::new());
    for target in [postgres.url(), sqlite.url()] {
        Afterimage::replicate(file.path(), target).run().succeeds();
    }
    assert_eq!(
        postgres.rows(&format!(r#"SELECT {columns} FROM "SHOP"."ITEM" ORDER BY 1"#)),
        rows(expected)
    );
    assert_eq!(sqlite.rows(&format!("SELECT {columns} FROM ITEM ORDER BY 1")), rows(expected));
}

#[test]
fn odd_envelopes_give_ordinary_rows() {
    let keys = "<KeysOfTarget><KeyOfTarget>ID</KeyOfTarget></KeysOfTarget>";
    let bulk =
        format!("<BatchUnit><MessageUnits>{}</MessageUnits></BatchUnit>", insert(1, "a < b"));
    let feed = [
        format!("\u{feff}{}", message("WholeBatch", 1, 1, &[bulk])),
        whole(2, &[unit("Insert", r#"{"ID":2,"NAME":"in the before image"}"#, "")]),
        // The same message id again, as after a rerun, and a transaction id with spaces.
        whole(2, &[insert(3, "keyless").replace(keys, "<KeysOfTarget/>")])
            .replace(">t2<", ">run 7 step 2<"),
        insert(4, "stored").replacen("Insert</Source", "Store</Source", 1),
        unit("Merge", "\n {\"ID\":\"2\"}\n", r#"{"NAME":"merged"}"#),
        unit("Merge", r#"{"ID":5}"#, r#"{"NAME":""}"#),
        unit("Delete", r#"{"ID":"404"}"#, ""),
    ];
    assert_lands(&feed, r#""ID", "NAME""#, &["1|a < b", "2|merged", "3|keyless", "4|stored", "5|"]);
}

#[test]
fn both_spellings_of_a_time_stamp_key_find_one_row() {
    let raw =
        r#"{"GLB_DTIME":"\u0002\t<A\u0000\u0000\u0000\u0000\u0000\u0000\u0000\n","NAME":"old"}"#;
    let hex = r#"{"GLB_DTIME":"02093C41000000000000000A"}"#;
    let feed = [unit("Insert", "", raw), unit("Update", hex, r#"{"NAME":"new"}"#)];
    let feed = feed.map(|unit| unit.replace(">ID<", ">GLB_DTIME<"));
    assert_lands(&feed, r#""GLB_DTIME", "NAME""#, &["02093C41000000000000000A|new"]);
}

#[test]
fn delete_all_empties_a_table_and_may_come_first() {
    let clear = "<MessageUnit><SourceOperation>DeleteAll</SourceOperation><TargetOperation></TargetOperation>\
                 <OrderInBatchUnit>X</OrderInBatchUnit><SchemaName>SHOP</SchemaName>\
                 <ClassifierName>ITEM</ClassifierName><KeysOfTarget/><Schema/><MessagePayload/></MessageUnit>";
    let feed = [clear.to_owned(), insert(1, "gone"), clear.to_owned(), insert(2, "kept")];
    assert_lands(&feed, r#""ID", "NAME""#, &["2|kept"]);
}

#[test]
fn a_dmsii_modify_stands_in_for_a_missing_insert() {
    let modify = unit("Update", r#"{"ID":1,"NAME":"old"}"#, r#"{"ID":1,"NAME":"new"}"#);
    assert_lands(
        &[modify.replacen("Update</Source", "Modify</Source", 1)],
        r#""ID", "NAME""#,
        &["1|new"],
    );
}
