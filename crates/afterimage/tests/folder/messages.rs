//! The message formats, in a folder.

use std::fs;

use crate::fixtures::{ITEMS, Lake};
use crate::support::{Afterimage, Store, rows};

#[test]
fn each_format_is_read_back_from_its_files() {
    for (format, compression, ending) in [
        ("debezium", "gzip", ".json.gz"),
        ("unisys", "zstd", ".xml.zst"),
        ("connx", "none", ".xml"),
        ("sqdata-json", "none", ".json"),
        ("sqdata-avro", "none", ".avro"),
    ] {
        let lake =
            Lake::new(Store::sqlite(), format).set(&format!("folder.compression={compression}"));
        lake.deliver(&[
            ITEMS,
            "CREATE TABLE tag (id int PRIMARY KEY, label text); INSERT INTO tag VALUES (1, 'a')",
        ]);
        lake.deliver(&["UPDATE item SET name = 'pin' WHERE id = 1; INSERT INTO tag VALUES (2, 'b'); DELETE FROM item WHERE id = 2"]);
        let files = [lake.files("item"), lake.files("tag")].concat();
        assert!(files.len() >= 4 && files.iter().all(|file| file.ends_with(ending)), "{files:?}");

        let copy = Store::sqlite();
        Afterimage::command(&[
            "replicate",
            &lake.folder.path("out/"),
            &copy.url(),
            "--key",
            "*=id",
        ])
        .catch_up();
        assert_eq!(copy.rows("SELECT id, name FROM item"), rows(&["1|pin"]), "{format}");
        assert_eq!(copy.rows("SELECT label FROM tag ORDER BY id"), rows(&["a", "b"]), "{format}");
    }
}

#[test]
fn an_avro_file_has_one_schema_and_a_new_column_begins_another() {
    let lake = Lake::new(Store::postgres(), "sqdata-avro").set("postgres.replica_identity=full");
    lake.deliver(&[ITEMS]);
    lake.deliver(&["INSERT INTO item VALUES (3, 'pin'); ALTER TABLE item ADD size int; INSERT INTO item VALUES (4, 'rod', 5)"]);
    let files = Vec::from_iter(lake.files("public.item").iter().map(|it| fs::read(it).unwrap()));
    let has_size = |file: &Vec<u8>| String::from_utf8_lossy(file).contains("\"size\"");
    assert_eq!(Vec::from_iter(files.iter().map(has_size)), [false, false, true]);
    assert!(files.iter().all(|file| file.starts_with(b"Obj\x01")));
}
