//! What is named, and what is repaired.

use crate::support::{Afterimage, Store, rows};
use crate::{Pair, on_pairs};

on_pairs! { each_difference_is_named_and_repaired:
    postgres_postgres = postgres postgres, postgres_mysql = postgres mysql,
    postgres_sqlite = postgres sqlite, mysql_postgres = mysql postgres, mysql_mysql = mysql mysql,
    mysql_sqlite = mysql sqlite, sqlite_postgres = sqlite postgres, sqlite_mysql = sqlite mysql,
    sqlite_sqlite = sqlite sqlite,
}

const SHOP: &str = "
    CREATE TABLE part (id int PRIMARY KEY, name varchar(20), stock int);
    INSERT INTO part VALUES (1, 'bolt', 5), (2, 'nut', NULL), (3, 'gear', 0), (4, '', 7);
    CREATE TABLE visit (page varchar(20), n int);
    INSERT INTO visit VALUES ('home', 1), ('home', 1), ('home', 1), (NULL, 2), ('help', 3)";

fn each_difference_is_named_and_repaired(source: Store, copy: Store) {
    let pair = Pair::loaded(source, copy, SHOP);
    pair.assert_agrees();
    pair.damage(
        "UPDATE part SET name = 'Bolt' WHERE id = 1; UPDATE part SET stock = 0 WHERE id = 2;
         DELETE FROM part WHERE id = 3; UPDATE part SET name = NULL, stock = 8 WHERE id = 4;
         INSERT INTO part VALUES (9, 'stray', 1);
         DELETE FROM visit WHERE n = 1; INSERT INTO visit VALUES ('home', 1), (NULL, 2)",
    );
    let expected = [
        "part different 1 [name] x1",
        "part different 2 [stock] x1",
        "part different 4 [name,stock] x1",
        "part extra 9 [] x1",
        "part missing 3 [] x1",
        "visit extra 2,NULL [] x1",
        "visit missing 1,home [] x2",
    ];
    assert_eq!(pair.findings(&[], 3), expected);
    assert_eq!(pair.findings(&["--tables", "visit"], 3), expected[5..]);
    assert_eq!(pair.findings(&["--repair"], 0), expected);
    pair.copy.assert_equals(&pair.source);

    pair.source.execute("UPDATE part SET stock = 1; DELETE FROM visit WHERE n = 2");
    pair.pipeline.catch_up();
    pair.copy.assert_equals(&pair.source);
    pair.assert_agrees();
}

#[test]
fn people_see_the_row_the_column_and_where_long_values_part() {
    let sql = "CREATE TABLE note (id int PRIMARY KEY, body text);
               INSERT INTO note VALUES (7, repeat('a', 500) || 'X' || repeat('b', 500))";
    let pair = Pair::loaded(Store::postgres(), Store::sqlite(), sql);
    pair.damage("UPDATE note SET body = replace(body, 'X', 'Y')");
    let outcome = pair.pipeline.verb("verify").run();
    let [line] = Vec::from_iter(outcome.stdout.lines())[..] else { panic!("{outcome:?}") };
    assert!(line.starts_with("public.note (id=7): body is …\"aaa") && line.len() < 250, "{line}");
    assert!(line.contains("aXb") && line.contains("aYb"), "{line}");
    outcome.says("source_rows");
}

#[test]
fn a_repair_writes_only_the_rows_that_differ() {
    let pair = Pair::loaded(Store::postgres(), Store::postgres(), SHOP);
    pair.damage("UPDATE part SET stock = 99 WHERE id = 1");
    let versions = || pair.copy.rows("SELECT xmin FROM part WHERE id > 1 ORDER BY id");
    let before = versions();
    pair.report(&["--repair"], 0);
    assert_eq!(versions(), before);
    assert_eq!(pair.copy.rows("SELECT stock FROM part WHERE id = 1"), rows(&["5"]));
}

#[test]
fn a_collation_that_ignores_case_hides_nothing() {
    let sql = "CREATE TABLE word (w text PRIMARY KEY, n int);
               INSERT INTO word VALUES ('apple', 1), ('Zebra', 2), ('école', 3)";
    let pair = Pair::new(Store::postgres(), Store::mysql(), sql);
    pair.damage("CREATE TABLE word (w varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n int)");
    pair.pipeline.catch_up();
    pair.assert_agrees();
    pair.damage("UPDATE word SET w = 'APPLE' WHERE n = 1");
    let expected = ["word extra APPLE [] x1", "word missing apple [] x1"];
    assert_eq!(pair.findings(&["--repair"], 0), expected);
    pair.copy.assert_equals(&pair.source);
}

#[test]
fn more_differences_than_fit_a_page_are_all_repaired() {
    let sql = "CREATE TABLE n (id int PRIMARY KEY); INSERT INTO n SELECT generate_series(1, 25000)";
    let pair = Pair::loaded(Store::postgres(), Store::sqlite(), sql);
    pair.damage("DELETE FROM n WHERE id > 9");
    assert_eq!(pair.report(&["--repair"], 0)["tables"][0]["repaired"], 24_991);
    assert_eq!(pair.copy.rows("SELECT count(*) FROM n"), rows(&["25000"]));
}

#[test]
fn a_missing_table_or_column_is_a_difference_that_a_repair_leaves() {
    let pair = Pair::loaded(Store::postgres(), Store::sqlite(), SHOP);
    pair.damage("DROP TABLE visit; ALTER TABLE part DROP stock");
    let expected = ["part missing_column  [stock] x1", "visit missing_table  [] x1"];
    assert_eq!(pair.findings(&["--repair"], 3), expected);
    assert_eq!(pair.findings(&[], 3), expected);
}

#[test]
fn only_the_pipelines_tables_are_compared() {
    let pair = Pair::new(Store::postgres(), Store::sqlite(), SHOP);
    pair.pipeline.with(&["--tables", "part"]).catch_up();
    let tables = &pair.report(&[], 0)["tables"];
    assert!(tables[0]["table"] == "part" && tables[0]["not_compared"].is_null(), "{tables}");
    assert_eq!(tables[1]["not_compared"], "the pipeline does not carry it");
}

#[test]
fn databases_with_no_pipeline_are_compared_and_a_file_is_no_copy() {
    let pair = Pair::new(Store::sqlite(), Store::mysql(), SHOP);
    pair.copy.execute(&SHOP.replace("'gear'", "'cog'"));
    assert_eq!(pair.findings(&[], 3), ["part different 3 [name] x1"]);
    let to_file = Afterimage::command(&["verify", &pair.copy.url(), "feed.xml"]);
    to_file.run().shows_wrong_usage(&["two databases"]);
}
