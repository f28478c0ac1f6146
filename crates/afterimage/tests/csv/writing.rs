//! The files that are written, as PostgreSQL's `COPY` and Python's `csv` module read them.

use std::io::Write;

use afterimage_testbed::host::{command, output_of};
use afterimage_testbed::{Database, Topic};
use serde_json::{Value, json};

use crate::replicate;
use crate::support::{Folder, SqliteFile, assert_same_tables};

const MIXED: &str = "CREATE TABLE mixed (id int PRIMARY KEY, t text, \"c, 2\" char(4), n numeric, \
    f float8, b boolean, bytes bytea, d date, at timestamptz, j jsonb, list text[])";
const MIXED_ROWS: &str = r#"
    INSERT INTO mixed VALUES
        (1, E'a,"b"\r\nc\té', 'x', -1.250, 1e300, true, '\x00ff', '0044-03-15 BC',
         '2024-01-31 10:00:00.5+02', '{"a": [1, "b"]}', '{a,"b c"}'),
        (2, '', '', 'NaN', '-Infinity', false, '', '-infinity', 'infinity', '-1', '{}');
    INSERT INTO mixed (id, t) VALUES (3, NULL), (4, '\.'), (5, E'x\n\\.\ny'), (6, '=1+1'), (7, ' ')"#;
const READ_IN_PYTHON: &str = "
import csv, json, sys
file = open(sys.argv[1], newline='', encoding='utf-8')
print(json.dumps(list(csv.reader(file, delimiter=sys.argv[2], strict=True))))";

fn read_in_python(path: &str, delimiter: &str) -> Value {
    let printed = output_of(command("python3").args(["-c", READ_IN_PYTHON, path, delimiter]));
    serde_json::from_str(&printed.unwrap()).unwrap()
}

fn sqlite(sql: &str) -> SqliteFile {
    let file = SqliteFile::new();
    file.connect().execute_batch(sql).unwrap();
    file
}

#[test]
fn postgresql_and_we_both_load_the_file_to_the_sources_rows() {
    let single = "CREATE TABLE single (t text)";
    let single_rows = r"INSERT INTO single VALUES ('a'), (NULL), ('\.'), (''), ('z')";
    for (table, definition, rows) in [("mixed", MIXED, MIXED_ROWS), ("single", single, single_rows)]
    {
        let (folder, [source, copied, loaded]) =
            (Folder::new(), [(); 3].map(|()| Database::create()));
        [&source, &copied, &loaded].iter().for_each(|it| it.execute(definition));
        source.execute(rows);
        source.execute(&format!("ALTER TABLE {table} REPLICA IDENTITY FULL"));
        let file = folder.path(&format!("{table}.csv"));
        replicate(&source.url(), &file).set("csv.formulas=keep").catch_up();

        let mut client = copied.client();
        let mut copy =
            client.copy_in(&format!("COPY {table} FROM STDIN (FORMAT csv, HEADER match)")).unwrap();
        copy.write_all(&std::fs::read(&file).unwrap()).unwrap();
        copy.finish().unwrap();
        assert_same_tables(&source, &copied, &[table]);

        replicate(&file, &loaded.url()).set("csv.empty_rows=keep").run().succeeds();
        assert_same_tables(&source, &loaded, &[table]);
    }
}

#[test]
fn formulas_are_escaped_and_counted_and_the_header_is_written_once() {
    let source = sqlite(
        "CREATE TABLE t (id integer PRIMARY KEY, \"@note\" text);
         INSERT INTO t VALUES (-1, '=A1,\"x\"'), (2, '-5'), (3, '+44 20 7946 0958'), (4, '-2+3')",
    );
    for (name, delimiter) in [("out.csv", ","), ("OUT.TSV", "\t")] {
        let folder = Folder::new();
        let pipeline = replicate(&source.url(), &folder.path(name));
        pipeline.catch_up().says("escaped 2 values").says("csv.formulas=keep");
        source.connect().execute_batch("INSERT INTO t VALUES (5, 'a' || char(9, 10))").unwrap();
        assert!(!pipeline.catch_up().stderr.contains("escaped"));
        let expected = json!([
            ["id", "'@note"],
            ["-1", "'=A1,\"x\""],
            ["2", "-5"],
            ["3", "+44 20 7946 0958"],
            ["4", "'-2+3"],
            ["5", "a\t\n"],
        ]);
        assert_eq!(read_in_python(&folder.path(name), delimiter), expected);
        source.connect().execute_batch("DELETE FROM t WHERE id = 5").unwrap();
    }
}

#[test]
fn what_a_file_of_rows_cannot_hold_is_refused_with_the_way_forward() {
    let cases: [(&str, &[&str]); 4] = [
        ("UPDATE t SET v = 'b'", &["t (id=1)", "an update", "csv.operation_column"]),
        ("DELETE FROM t", &["a delete", "csv.operation_column"]),
        ("ALTER TABLE t ADD w text; INSERT INTO t VALUES (2, 'b', 'c')", &["id,v,w", "new file"]),
        (
            "CREATE TABLE u (id integer PRIMARY KEY)",
            &["one table", "--tables t", "--nested columns"],
        ),
    ];
    for (change, phrases) in cases {
        let source = sqlite(
            "CREATE TABLE t (id integer PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')",
        );
        let folder = Folder::new();
        let pipeline = replicate(&source.url(), &folder.path("out.csv"));
        pipeline.catch_up();
        source.connect().execute_batch(change).unwrap();
        pipeline.refuses(phrases);
        assert_eq!(folder.read("out.csv"), "id,v\n1,a\n");
    }
    let (source, topic) = (sqlite("CREATE TABLE t (id integer PRIMARY KEY)"), Topic::unique());
    let to_broker = replicate(&source.url(), &topic.url()).with(&["--format", "csv"]);
    to_broker.run().shows_wrong_usage(&["not to a broker"]);
}

#[test]
fn an_operation_column_carries_changes() {
    let source =
        sqlite("CREATE TABLE t (id integer PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
    let folder = Folder::new();
    let pipeline = replicate(&source.url(), &folder.path("out.csv")).set("csv.operation_column=op");
    pipeline.catch_up();
    let changes = "UPDATE t SET v = 'b'; UPDATE t SET id = 2; DELETE FROM t";
    source.connect().execute_batch(changes).unwrap();
    pipeline.catch_up();
    let expected = "op,id,v\ninsert,1,a\nupdate,1,b\ndelete,1,b\ninsert,2,b\ndelete,2,b\n";
    assert_eq!(folder.read("out.csv"), expected);
}

#[test]
fn an_extract_becomes_clean_csv_and_one_with_no_rows_a_header() {
    let folder = Folder::new();
    let schema = folder.write("t.sql", "CREATE TABLE t (id int PRIMARY KEY, n numeric(5,2))");
    for (input, name, expected) in
        [("N;ID\r\n1,5;7\r\n", "a.csv", "id,n\n7,1.50\n"), ("id,n\n", "b.csv", "id,n\n")]
    {
        let pipeline = replicate(&folder.write("t.csv", input), &folder.path(name))
            .with(&["--schema", &schema]);
        pipeline.verb("check").run().succeeds();
        pipeline.run().succeeds();
        assert_eq!(folder.read(name), expected);
    }
}

#[test]
fn a_single_columns_values_are_quoted_where_they_hold_any_usual_delimiter() {
    let (folder, text) = (Folder::new(), "v\n\"x;y\"\n\"p|q\"\nm\n");
    replicate(&folder.write("t.csv", text), &folder.path("copy.csv")).run().succeeds();
    assert_eq!(folder.read("copy.csv"), text);
}

#[test]
fn a_merge_that_may_repeat_a_key_is_written_with_a_warning() {
    let folder = Folder::new();
    let pipeline = replicate(&folder.write("t.csv", "id,v\n1,a\n2,b\n"), &folder.path("out.csv"))
        .with(&["--key", "t=id", "--extract", "merge"]);
    pipeline.verb("check").run().succeeds();
    assert!(!pipeline.run().succeeds().stderr.contains("warning"));
    folder.write("t.csv", "id,v\n1,c\n");
    pipeline.run().succeeds().says("where a key comes twice");
    assert_eq!(folder.read("out.csv"), "id,v\n1,a\n2,b\n1,c\n");
}

#[test]
fn a_byte_order_mark_is_written_once_when_asked() {
    let folder = Folder::new();
    let pipeline = replicate(&folder.write("t.csv", "name\nZoë\n"), &folder.path("out.csv"));
    let pipeline = pipeline.set("csv.byte_order_mark=true");
    pipeline.run().succeeds();
    folder.write("t.csv", "name\nZoë\nJosé\n");
    pipeline.run().succeeds();
    let written = std::fs::read_to_string(folder.path("out.csv")).unwrap();
    assert_eq!(written, "\u{feff}name\nZoë\nJosé\n");
}
