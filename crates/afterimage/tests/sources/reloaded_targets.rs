//! What a load or a reload does to a database target's other rows, constraints and definitions.

use afterimage_testbed::unique;

use crate::support::{Afterimage, Store, rows};

const RELOAD: &[&str] = &["--reload"];

fn every_target() -> [Store; 3] {
    [Store::postgres(), Store::mysql(), Store::sqlite()]
}

fn source(sql: &str) -> Store {
    let source = Store::sqlite();
    source.execute(sql);
    source
}

fn pipeline(source: &Store, target: &str) -> Afterimage {
    Afterimage::replicate(source.url(), target).named(&unique("test"))
}

/// A PostgreSQL target in which a role that is no superuser has run `sql`, and that role's URL.
fn owned_by_a_plain_role(sql: &str) -> (Store, String) {
    let copy = Store::postgres();
    copy.execute(&format!("SET ROLE pg_database_owner; {sql}"));
    let url = format!("{}?options=-crole%3Dpg_database_owner", copy.url());
    (copy, url)
}

#[test]
fn a_reload_of_a_parent_leaves_its_child_untouched() {
    let tables = "CREATE TABLE parent (id int PRIMARY KEY, name text);
         CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE);";
    let source = source(&format!(
        "{tables} INSERT INTO parent VALUES (1, 'a'), (2, 'b'); INSERT INTO child VALUES (1, 1)"
    ));
    let (copy, url) = owned_by_a_plain_role(&tables.replace("CASCADE", "CASCADE DEFERRABLE"));
    let pipeline = pipeline(&source, &url);
    pipeline.catch_up();
    let versions = copy.rows("SELECT xmin FROM child");
    copy.execute("UPDATE parent SET name = 'stale'; INSERT INTO parent VALUES (3, 'extra')");
    pipeline.with(&["--reload", "parent"]).catch_up();
    copy.assert_equals(&source);
    assert_eq!(copy.rows("SELECT xmin FROM child"), versions);

    copy.execute("INSERT INTO parent VALUES (3, 'extra'); INSERT INTO child VALUES (3, 3)");
    pipeline.with(&["--reload", "parent"]).refuses(&["reload public.child together"]);
    pipeline.with(&["--reload", "parent,child"]).catch_up();
    copy.assert_equals(&source);
}

#[test]
fn tables_that_refer_to_each_other_are_loaded_once_their_keys_are_deferrable() {
    let tables = "CREATE TABLE staff (id int PRIMARY KEY, store int);
                  CREATE TABLE store (id int PRIMARY KEY, manager int);";
    let source = source(&format!(
        "{tables}
         WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 20000)
         INSERT INTO staff SELECT id, 20001 - id FROM n;
         INSERT INTO store SELECT * FROM staff"
    ));
    let (copy, url) = owned_by_a_plain_role(&format!(
        "{tables} ALTER TABLE staff ADD CONSTRAINT works FOREIGN KEY (store) REFERENCES store;
         ALTER TABLE store ADD CONSTRAINT runs FOREIGN KEY (manager) REFERENCES staff"
    ));
    let pipeline = pipeline(&source, &url);
    let report = pipeline.verb("check").run().succeeds().stdout;
    assert!(report.contains("or make them DEFERRABLE"), "{report}");
    pipeline.refuses(&["make the foreign key DEFERRABLE"]);
    copy.execute(
        "ALTER TABLE staff ALTER CONSTRAINT works DEFERRABLE;
         ALTER TABLE store ALTER CONSTRAINT runs DEFERRABLE",
    );
    pipeline.catch_up();
    copy.assert_equals(&source);

    copy.execute("TRUNCATE staff, store");
    pipeline.with(RELOAD).catch_up();
    copy.assert_equals(&source);
}

#[test]
fn a_reload_follows_a_table_that_was_rebuilt() {
    for copy in every_target() {
        let source = source(
            "CREATE TABLE item (id int PRIMARY KEY, name text NOT NULL, old text NOT NULL, n int);
             INSERT INTO item VALUES (1, 'a', 'b', 7)",
        );
        let pipeline = pipeline(&source, &copy.url());
        pipeline.catch_up();
        source.execute(
            "CREATE TABLE next (code int PRIMARY KEY, name text, new text, n text);
             INSERT INTO next SELECT * FROM item; DROP TABLE item; ALTER TABLE next RENAME TO item;
             INSERT INTO item VALUES (2, NULL, NULL, 'seven')",
        );
        pipeline.with(RELOAD).verb("check").run().succeeds();
        pipeline.with(RELOAD).catch_up();
        source.execute("INSERT INTO item VALUES (3, NULL, NULL, '007')");
        pipeline.catch_up();
        copy.assert_equals(&source);
    }
}

#[test]
fn a_truncate_that_row_security_would_hide_is_refused() {
    let (source, table) = (Store::postgres(), "CREATE TABLE item (id int PRIMARY KEY);");
    source.execute(&format!("{table} INSERT INTO item VALUES (1)"));
    let (copy, url) = owned_by_a_plain_role(&format!(
        "{table} ALTER TABLE item ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY reads ON item FOR SELECT USING (true);
         CREATE POLICY writes ON item FOR INSERT WITH CHECK (true)"
    ));
    let pipeline = pipeline(&source, &url);
    let policy =
        r#"CREATE POLICY afterimage ON "public"."item" TO pg_database_owner USING (true);"#;
    assert!(pipeline.verb("check").run().succeeds().stdout.contains(policy));
    pipeline.catch_up();
    source.execute("TRUNCATE item");
    pipeline.refuses(&["public.item: row security", policy]);
    copy.execute(policy);
    pipeline.catch_up();
    copy.assert_equals(&source);
}

#[test]
fn a_parked_row_keeps_its_old_version_through_a_reload() {
    for copy in every_target() {
        let source = source(
            "CREATE TABLE item (id int PRIMARY KEY, n int);
             INSERT INTO item VALUES (1, 1), (2, -2), (3, 3), (4, -4)",
        );
        copy.execute(
            "CREATE TABLE item (id int PRIMARY KEY, n int CHECK (n > 0));
             INSERT INTO item VALUES (1, 9), (2, 9), (5, 9)",
        );
        let pipeline = pipeline(&source, &copy.url());
        let outcome = pipeline.with(&["--reload", "--on-error", "park", "--once"]).run();
        assert_eq!(outcome.stderr.matches("parked as number").count(), 2, "{outcome:#?}");
        assert_eq!(copy.rows("SELECT * FROM item ORDER BY id"), rows(&["1|1", "2|9", "3|3"]));
    }
}

#[test]
fn no_source_carries_the_table_that_a_reload_keeps() {
    for source in every_target() {
        source.execute(
            "CREATE TABLE item (id int PRIMARY KEY);
             CREATE TABLE afterimage_reload_0123456789abcdef (afterimage_mark text)",
        );
        let copy = Store::sqlite();
        pipeline(&source, &copy.url()).catch_up();
        let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name";
        assert_eq!(copy.rows(tables), rows(&["afterimage_checkpoint", "item"]));
    }
}
