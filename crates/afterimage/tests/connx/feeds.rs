//! CONNX files, from and into real databases.

use std::ffi::OsStr;
use std::fs;

use afterimage_testbed::{Database, unique, xmllint};
use tempfile::TempDir;

use crate::schemas::{EVERY_TYPE, schema_of};
use crate::support::{Afterimage, SqliteFile, assert_same_tables, rows};

fn replicate(source: impl AsRef<OsStr>, target: impl AsRef<OsStr>) -> Afterimage {
    let [source, target] = [source.as_ref(), target.as_ref()].map(|end| end.to_str().unwrap());
    Afterimage::command(&["replicate", source, target, "--format", "connx"]).named(&unique("test"))
}

#[test]
fn every_type_and_every_method_reach_another_database() {
    let (source, copy, folder) = (Database::create(), Database::create(), TempDir::new().unwrap());
    source.execute(EVERY_TYPE);
    source.execute(
        r#"CREATE TABLE seat (hall text, num numeric, tag bytea, note text, PRIMARY KEY (hall, num, tag));
           CREATE TABLE twins (a int, b text);
           INSERT INTO seat VALUES (E' O''Neil <&>"]]>\\\r\n\t🚲 ', 'NaN', '\xaf', ''), ('b', -1.50, '', NULL);
           INSERT INTO twins VALUES (1, NULL), (1, NULL), (2, 'x'), (2, 'x')"#,
    );
    let [feed, schema] = ["feed.xml", "schema.sql"].map(|name| folder.path().join(name));
    fs::write(&schema, schema_of(&source)).unwrap();
    let writer = replicate(source.url(), &feed);
    writer.refuses(&["--format connx", "REPLICA IDENTITY FULL"]);
    let writer =
        writer.set("postgres.replica_identity=full").set("connx.illegal_characters=replace");
    let reader = replicate(&feed, copy.url()).with(&["--schema", schema.to_str().unwrap()]);
    for sql in [
        "DELETE FROM loaded WHERE id = 2",
        "UPDATE seat SET num = 8; UPDATE loaded SET id = id + 10;
         DELETE FROM twins WHERE ctid IN (SELECT min(ctid) FROM twins GROUP BY a);
         INSERT INTO twins VALUES (2, 'x')",
        "DELETE FROM seat WHERE hall <> 'b'; TRUNCATE twins; INSERT INTO twins VALUES (3, '')",
    ] {
        source.execute(sql);
        writer.catch_up();
        reader.catch_up();
        assert_same_tables(&source, &copy, &["loaded", "seat", "twins"]);
    }
    copy.execute("INSERT INTO twins VALUES (4, 'stray')");
    writer.with(&["--reload", "twins"]).catch_up();
    reader.catch_up();
    assert_same_tables(&source, &copy, &["twins"]);

    let documents = fs::read_to_string(feed).unwrap();
    documents.lines().for_each(|document| assert_eq!(xmllint::well_formed(document), Ok(())));
    let count = |method| documents.matches(&format!("<method>{method}<")).count();
    assert_eq!((count("create"), count("drop")), (5, 2));
}

#[test]
fn sql_and_paths_in_names_and_values_are_only_text() {
    const TABLE: &str = r#"../x"; DROP TABLE bystander; --'"#;
    const COLUMN: &str = r#"c" text); DELETE FROM bystander; --'"#;
    const VALUE: &str = r#"'); DELETE FROM bystander; -- "../\"#;
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let document = |method: &str, key: Option<&str>, row: Option<[&str; 2]>| {
        let criteria = key.map_or(String::new(), |key| {
            let literal = key.replace('\'', "''");
            format!("<whereCriteria>{} = '{literal}' </whereCriteria>", quoted(COLUMN))
        });
        let fields = row.map_or(String::new(), |[key, note]| {
            let [name, key, note] = [COLUMN, key, note].map(|text| text.replace('"', "&quot;"));
            format!(r#"<fields><field name="{name}" value="{key}"/><field name="n" value="{note}"/></fields>"#)
        });
        format!(
            "<CONNXdocument>\r\n <method>{method}</method>\r\n <tableName>{TABLE}</tableName>\r\n\
             {criteria}{fields}</CONNXdocument>\r\n"
        )
    };
    let folder = TempDir::new().unwrap();
    let feed = folder.path().join("feed.xml");
    let documents = [
        document("insert", None, Some(["dropped", ""])),
        document("drop", None, None),
        document("insert", None, Some([VALUE, "old"])),
        document("insert", None, Some(["' OR ''='", ""])),
        document("update", Some(VALUE), Some([VALUE, TABLE])),
        document("delete", Some("' OR ''='"), None),
    ];
    fs::write(&feed, documents.concat()).unwrap();

    let (postgres, sqlite) = (Database::create(), SqliteFile::new());
    let bystander = "CREATE TABLE bystander (a int); INSERT INTO bystander VALUES (1)";
    postgres.execute(bystander);
    sqlite.connect().execute_batch(bystander).unwrap();
    for target in [postgres.url(), sqlite.url()] {
        replicate(&feed, target).run().succeeds();
    }
    let stored = format!("SELECT {}, n, a FROM {}, bystander", quoted(COLUMN), quoted(TABLE));
    let expected = rows(&[&format!("{VALUE}|{TABLE}|1")]);
    assert_eq!([postgres.rows(&stored), sqlite.rows(&stored)], [expected.clone(), expected]);
    let tables = [
        postgres.rows(
            "SELECT relname::text FROM pg_stat_user_tables WHERE relname !~ '^afterimage' ORDER BY 1",
        ),
        sqlite.rows(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'afterimage%' ORDER BY 1",
        ),
    ];
    assert_eq!(tables, [rows(&[TABLE, "bystander"]), rows(&[TABLE, "bystander"])]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
