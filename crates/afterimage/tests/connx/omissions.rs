//! What a Unisys feed leaves to its schema, or spells in two ways, at every kind of database.

use std::fs;

use tempfile::TempDir;

use crate::support::unisys::{unit, whole};
use crate::support::{Afterimage, Outcome, Store, rows};

/// Runs the units into each kind of database, which must then hold these rows.
fn land(schema: &str, units: &[String], expected: &[&str]) -> Outcome {
    let folder = TempDir::new().unwrap();
    let [feed, file] = ["feed.xml", "schema.sql"].map(|name| folder.path().join(name));
    fs::write(&feed, whole(1, units)).unwrap();
    fs::write(&file, schema).unwrap();
    let options = if schema.is_empty() { &[][..] } else { &["--schema", file.to_str().unwrap()] };
    let [.., last] = [Store::sqlite(), Store::postgres(), Store::mysql()].map(|copy| {
        let pipeline = Afterimage::replicate(&feed, copy.url()).set("names.case=lower");
        let outcome = pipeline.with(options).catch_up();
        assert_eq!(copy.rows("SELECT * FROM item ORDER BY 1"), rows(expected));
        outcome
    });
    last
}

#[test]
fn an_insert_that_omits_a_column_gets_its_default() {
    let schema = "CREATE TABLE ITEM (ID int, QTY int DEFAULT -1, NOTE varchar(9) DEFAULT 'it''s',
                  MADE date DEFAULT CURRENT_DATE)";
    let units = [
        unit("Insert", "", r#"{"ID":"1"}"#),
        unit("Insert", "", r#"{"ID":"2","QTY":null,"NOTE":"a"}"#),
        unit("Update", r#"{"ID":"2"}"#, r#"{"MADE":"2024-02-29"}"#),
    ];
    land(schema, &units, &["1|-1|it's|NULL", "2|NULL|a|2024-02-29"]).says("leaves out MADE");
}

#[test]
fn an_update_with_whole_images_inserts_a_missing_row() {
    let update = [unit("Update", r#"{"ID":"1","NAME":"a"}"#, r#"{"ID":"1","NAME":"b"}"#)];
    land("", &update, &["1|b"]);
    land("CREATE TABLE ITEM (ID int, NAME text)", &update, &["1|b"]);
}

#[test]
fn a_key_in_base64_finds_the_row_that_came_in_hex() {
    let units = [
        unit("Insert", "", r#"{"ID":"01052D171C30250817200007","NAME":"a"}"#),
        unit("Update", r#"{"ID":"AQUtFxwwJQgXIAAH"}"#, r#"{"NAME":"b"}"#),
    ];
    let units =
        units.map(|it| it.replace(r#""ID""#, r#""GLB_DTIME""#).replace(">ID<", ">GLB_DTIME<"));
    let schema = "CREATE TABLE ITEM (GLB_DTIME char(24), NAME text)";
    land(schema, &units, &["01052D171C30250817200007|b"]);
}
