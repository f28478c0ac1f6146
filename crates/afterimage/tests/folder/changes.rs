//! What each kind of change leaves in a table's Parquet or CSV files.

use std::fs;
use std::process::Command;

use afterimage_testbed::duckdb;
use afterimage_testbed::host::output_of;

use crate::fixtures::{ITEMS, Lake, expect};
use crate::support::{Afterimage, Folder, Store};

#[test]
fn each_change_is_a_row_of_the_log() {
    let lake = Lake::new(Store::postgres(), "parquet");
    lake.deliver(&[ITEMS, "CREATE TABLE other (id int PRIMARY KEY)"]);
    lake.deliver(&[
        "UPDATE item SET name = 'pin' WHERE id = 1; INSERT INTO other VALUES (9)",
        "UPDATE item SET id = 3 WHERE id = 2",
        "TRUNCATE item; INSERT INTO item VALUES (4, 'rod')",
    ]);
    lake.pipeline.with(&["--reload", "item"]).catch_up();
    lake.deliver(&["DROP TABLE item"]);
    let (item, other) = (lake.parquet("public.item"), lake.parquet("public.other"));
    expect(
        &format!("SELECT _sequence, _operation, id, name FROM {item}"),
        &[
            "1|load|1|bolt",
            "2|load|2|nut",
            "3|update|1|pin",
            "5|delete|2|NULL",
            "6|insert|3|nut",
            "7|truncate|NULL|NULL",
            "8|insert|4|rod",
            "9|reload|NULL|NULL",
            "10|load|4|rod",
            "11|truncate|NULL|NULL",
        ],
    );
    expect(
        &format!(
            "SELECT i.id, o._sequence FROM {item} i JOIN {other} o USING (_transaction, _committed_at)"
        ),
        &["1|4"],
    );
}

#[test]
fn after_a_migration_the_latest_rows_have_the_new_columns() {
    let lake = Lake::new(Store::postgres(), "parquet");
    lake.deliver(&[ITEMS]);
    for migration in
        ["ALTER TABLE item ADD size int DEFAULT 5", "ALTER TABLE item RENAME name TO label"]
    {
        lake.deliver(&[
            "UPDATE item SET id = id + 10",
            migration,
            "UPDATE item SET size = size + 1 WHERE id % 2 = 0",
        ]);
    }
    let item = lake.parquet("public.item");
    expect(
        &format!(
            "SELECT id, label, size FROM {item} WHERE _sequence > (SELECT max(_sequence) FROM {item} WHERE _operation = 'reload')"
        ),
        &["21|bolt|5", "22|nut|7"],
    );
}

#[test]
fn a_dropped_partition_is_a_reload_of_the_whole_table() {
    let lake = Lake::new(Store::postgres(), "parquet");
    lake.deliver(&["CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE early PARTITION OF sale FOR VALUES FROM (0) TO (10);
                    CREATE TABLE late PARTITION OF sale FOR VALUES FROM (10) TO (20);
                    INSERT INTO sale VALUES (1), (11)"]);
    lake.deliver(&["DROP TABLE early"]);
    expect(
        &format!("SELECT _operation, id FROM {}", lake.parquet("public.sale")),
        &["load|1", "load|11", "reload|NULL", "load|11"],
    );
}

#[test]
fn with_a_row_store_a_reload_adds_only_the_differences() {
    let lake = Lake::new(Store::postgres(), "parquet");
    let store = format!("rows.store={}", lake.folder.path("rows.db"));
    let lake = lake.set(&store);
    lake.deliver(&[ITEMS]);
    lake.source.execute("DELETE FROM item WHERE id = 1");
    lake.pipeline.with(&["--reload"]).catch_up();
    expect(
        &format!("SELECT _operation, id FROM {}", lake.parquet("public.item")),
        &["load|1", "load|2", "delete|1"],
    );
}

#[test]
fn a_rule_names_the_logs_columns_and_a_formula_is_escaped() {
    let lake = Lake::new(Store::sqlite(), "csv");
    lake.source.execute("CREATE TABLE \"../a b\" (id int PRIMARY KEY, _user text); INSERT INTO \"../a b\" VALUES (1, '=1+1')");
    lake.pipeline.with(&["--once"]).run().shows_wrong_usage(&["two columns named _user", "rename"]);
    let rules = "[[rules]]\ntable = \"*\"\nmode = \"log\"\nrename = { _user = \"owner\", _sequence = \"n\" }";
    lake.pipeline
        .with(&["--config", &lake.folder.write("rules.toml", rules)])
        .catch_up()
        .says("escaped 1 value");
    let text = fs::read_to_string(&lake.files("%2E%2E%2Fa%20b")[0]).unwrap();
    assert!(
        text.starts_with(
            "id,owner,_operation,_committed_at,_transaction,_user,n,_sent_columns\n1,'=1+1,load,"
        ),
        "{text}"
    );
}

#[test]
fn an_extract_becomes_parquet() {
    let folder = Folder::new();
    let schema = folder.write(
        "item.sql",
        "CREATE TABLE item (id int PRIMARY KEY, price decimal(5,2), at timestamp(9))",
    );
    let file = folder.write("item.csv", "id;price;at\n1;1,50;2024-01-01 00:00:00.123456789\n");
    Afterimage::command(&[
        "replicate",
        &file,
        &folder.path("out/"),
        "--format",
        "parquet",
        "--schema",
        &schema,
    ])
    .catch_up();
    expect(
        &format!("SELECT price, \"at\", _operation FROM '{}'", folder.path("out/item/*.parquet")),
        &["1.50|2024-01-01 00:00:00.123456789|load"],
    );
}

#[test]
fn a_transaction_that_parquet_cannot_hold_is_parked_and_the_rest_arrive_once() {
    let lake = Lake::new(Store::postgres(), "parquet").set("on_error=park");
    lake.deliver(&["CREATE TABLE t (id int PRIMARY KEY, d date)"]);
    lake.deliver(&[
        "INSERT INTO t VALUES (1)",
        "INSERT INTO t VALUES (2, NULL), (3, 'infinity')",
        "INSERT INTO t VALUES (4)",
    ]);
    expect(&format!("SELECT id, _sequence FROM {}", lake.parquet("public.t")), &["1|1", "4|2"]);
    let parked = Afterimage::command(&[
        "parked",
        "list",
        &lake.folder.path("out/"),
        "--name",
        &lake.pipeline.name,
    ]);
    assert!(parked.run().succeeds().stdout.contains("infinity"));
}

/// The query of the guide, for the table `item`.
fn current_state(lake: &Lake, columns: &str) -> Vec<String> {
    let guide = include_str!("../../../../docs/guide-analytics.md");
    let query =
        guide.split("duckdb -csv -c \"").nth(1).and_then(|it| it.split('"').next()).unwrap();
    let query = query.replace("lake/public.account", &lake.folder.path("out/public.item"));
    let mut duckdb = Command::new(duckdb::program().unwrap());
    let printed = output_of(duckdb.args([
        "-csv",
        "-noheader",
        "-c",
        &query.replace("id, owner, balance", columns),
    ]));
    printed.unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn the_guides_query_is_right_after_a_new_type_and_after_a_name_is_used_again() {
    for has_store in [false, true] {
        let lake = Lake::new(Store::postgres(), "parquet");
        let store = format!(
            "rows.store={}",
            if has_store { lake.folder.path("rows.db") } else { String::new() }
        );
        let lake = lake.set(&store);
        lake.deliver(&[ITEMS, "ALTER TABLE item ADD n numeric(38,0) DEFAULT 1"]);
        lake.deliver(&["ALTER TABLE item DROP name", "UPDATE item SET n = 2 WHERE id = 1"]);
        lake.deliver(&["ALTER TABLE item ADD name text", "UPDATE item SET n = 3 WHERE id = 1"]);
        assert_eq!(current_state(&lake, "id, name, n"), ["1,NULL,3", "2,NULL,1"], "{store}");
        lake.deliver(&["ALTER TABLE item ALTER n TYPE numeric(38,2) USING n / 4"]);
        assert_eq!(current_state(&lake, "id, n"), ["1,0.75", "2,0.25"], "{store}");
    }
}

#[test]
fn a_table_with_no_key_and_a_snapshot_that_lacks_a_record_get_warnings() {
    let lake = Lake::new(Store::sqlite(), "parquet");
    lake.deliver(&["CREATE TABLE tag (name text); INSERT INTO tag VALUES ('a'), ('a')"]);
    assert!(
        lake.deliver(&["DELETE FROM tag WHERE rowid = 1"])
            .contains("count their inserts and deletes")
    );

    let folder = Folder::new();
    let schema = folder.write("item.sql", "CREATE TABLE item (id int PRIMARY KEY, n int)");
    let file = folder.write("item.csv", "id,n\n1,1\n2,2\n");
    let pipeline = Afterimage::command(&[
        "replicate",
        &file,
        &folder.path("out/"),
        "--format",
        "parquet",
        "--schema",
        &schema,
    ]);
    let pipeline = pipeline.with(&["--extract", "snapshot", "--on-error", "park"]);
    pipeline.catch_up();
    folder.write("item.csv", "id,n\n1,bad\n2,3\n");
    pipeline.catch_up().says("latest load lacks that row");
}
