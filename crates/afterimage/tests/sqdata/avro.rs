//! `sqdata-avro`, in files. The `registry` suite has it on brokers.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::{STAFF, database, reader, writer};
use crate::python;
use crate::support::{Afterimage, SqliteFile, rows};

const AVRO: &str = "sqdata-avro";

#[test]
fn a_container_file_grows_across_runs_and_holds_one_schema() {
    let (source, folder, copy) = (database(STAFF), TempDir::new().unwrap(), SqliteFile::new());
    let file = folder.path().join("staff.avro").display().to_string();
    let (writer, reader) = (writer(&source, &file, AVRO), reader(&file, &copy.url()));
    writer.catch_up();
    reader.catch_up();
    source.execute("INSERT INTO staff SELECT n, NULL, 1 FROM generate_series(2, 3000) n");
    source.execute("DELETE FROM staff WHERE id = 2");
    writer.catch_up();
    reader.catch_up();

    let records = python::decode_container(&file);
    assert_eq!(records.len(), 3001);
    let first = json!({"id": 1, "full_name": "Ada", "pay": "59250.00", "hired": "1978-09-15"});
    assert_eq!(records[0]["after_image"], first);
    let summary = r#"SELECT count(*), count("Full Name"), max(id) FROM staff"#;
    assert_eq!(copy.rows(summary), rows(&["2999|1|3000"]));

    let bytes = std::fs::read(&file).unwrap();
    let cut = folder.path().join("cut.avro").display().to_string();
    std::fs::write(&cut, &bytes[..bytes.len() - 1]).unwrap();
    crate::fixtures::reader(&cut, &SqliteFile::new().url()).refuses(&["cut.avro", "cut short"]);

    source.execute("ALTER TABLE staff ADD note text; INSERT INTO staff (id) VALUES (0)");
    writer.refuses(&["public.staff", "one version of one table"]);
}

#[test]
fn the_schema_command_prints_what_would_be_registered() {
    let source = database(STAFF);
    let printed = Afterimage::command(&["schema", &source.url(), "--as", "avro"]).run().succeeds();
    let schema: Value = printed.stdout.parse().unwrap();
    assert_eq!(schema["namespace"], "public.staff");
    let pay = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    assert_eq!(schema["fields"][5]["type"][1]["fields"][2]["type"], json!(["null", pay]));
}
