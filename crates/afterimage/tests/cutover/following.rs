//! The schema changes while the pipeline runs, or is behind.

use crate::exact::{assert_same_mysql_table, assert_same_postgres_schema};
use crate::fixtures::{Move, assert_refuses, indexes, library, on_routes, ready, write};
use crate::support::{Store, rows};

#[test]
fn a_running_pipeline_follows_an_index_and_leaves_the_user_s_own() {
    on_routes(&[(0, 2), (1, 0), (2, 1)], |source, target| {
        let it = Move::new(library(source), target());
        let mut running = it.full().start();
        let has = |name: &str| indexes(&it.target).iter().any(|it| it == name);
        running.until("the indexes are built", || has("by_title"));
        write(&it.target, "CREATE INDEX mine ON book (price)").unwrap();
        let on = if let Store::Mysql(_) = it.source { " ON book" } else { "" };
        it.source.execute(&format!(
            "DROP INDEX by_title{on}; CREATE INDEX by_price ON book (price, id)"
        ));
        running.until("the indexes are followed", || has("by_price") && !has("by_title"));
        assert!(has("mine"));
        ready(&it.cutover());
        running.stop();
    });
}

#[test]
fn rows_that_are_older_than_a_constraint_do_not_stop_the_pipeline() {
    on_routes(&[(0, 0), (0, 1), (0, 2)], |source, target| {
        let it = Move::loaded(library(source), target());
        // The source ends as it began, so only the rows tell that the constraints were away.
        it.deliver(&[
            "ALTER TABLE shelf DROP CONSTRAINT shelf_code_key; ALTER TABLE book DROP CONSTRAINT book_price_check",
            "UPDATE shelf SET code = 'A' WHERE id = 2",
            "UPDATE book SET price = 500 WHERE id = 1",
            "UPDATE shelf SET code = 'Z' WHERE id = 2; UPDATE book SET price = 50 WHERE id = 1",
            "ALTER TABLE shelf ADD UNIQUE (code); ALTER TABLE book ADD CHECK (price BETWEEN 2 AND 100)",
        ]);
        assert_refuses(&it.target, "UPDATE shelf SET code = 'A'", &["unique", "duplicate"]);
        assert_refuses(&it.target, "UPDATE book SET price = 500", &["constraint"]);

        it.deliver(&[
            "ALTER TYPE binding ADD VALUE 'vellum' BEFORE 'paper'; ALTER TABLE book ALTER title DROP NOT NULL",
            "UPDATE book SET binding = 'vellum' WHERE id = 1; UPDATE book SET title = NULL WHERE id = 2",
        ]);
        assert_refuses(
            &it.target,
            "UPDATE book SET binding = 'wood'",
            &["enum", "truncated", "constraint"],
        );
    });
}

#[test]
fn migrations_pass_the_indexes_and_constraints_that_are_in_their_way() {
    on_routes(&[(0, 0), (0, 1), (0, 2)], |source, target| {
        let it = Move::loaded(library(source), target());
        it.deliver(&[
            "DROP VIEW cheap; ALTER TABLE book RENAME title TO name; ALTER TABLE shelf RENAME TO rack",
            "UPDATE book SET name = 'Renamed' WHERE id = 1; UPDATE rack SET code = 'R' WHERE id = 1",
        ]);
        assert_eq!(indexes(&it.target), indexes(&it.source));
        it.deliver(&[
            "ALTER TABLE book DROP price, ADD pages int NOT NULL DEFAULT 7 CHECK (pages > 0), ALTER name TYPE varchar(400)",
            "ALTER TABLE rack ALTER id TYPE bigint; ALTER TABLE book ALTER shelf_id TYPE bigint",
            "ALTER TABLE rack ALTER is_open DROP DEFAULT, ALTER is_open TYPE text, ALTER is_open SET DEFAULT 'yes'",
            "INSERT INTO rack (code) VALUES ('N')",
        ]);
        assert_eq!(indexes(&it.target), indexes(&it.source));
        assert_eq!(ready(&it.cutover())["foreign_keys"], 1);
        write(&it.target, "INSERT INTO book (shelf_id) VALUES (3)").unwrap();
        assert_eq!(
            it.target.rows("SELECT name, pages FROM book WHERE shelf_id = 3"),
            rows(&["It's new|7"])
        );
        write(&it.target, "DELETE FROM book WHERE shelf_id = 3").unwrap();

        it.deliver(&["DROP TABLE rack CASCADE", "UPDATE book SET shelf_id = 99"]);
        write(&it.target, "UPDATE book SET shelf_id = 98").unwrap();
    });
}

#[test]
fn postgres_partitions_come_and_go() {
    let source = Store::postgres();
    let part = |year: u32| {
        format!(
            "CREATE TABLE y{year} PARTITION OF reading FOR VALUES FROM ({year}) TO ({})",
            year + 1
        )
    };
    source.execute(
        "CREATE TABLE reading (year int PRIMARY KEY, value int) PARTITION BY RANGE (year)",
    );
    source.execute(&format!("{}; {}; INSERT INTO reading VALUES (1, 1), (2, 2)", part(1), part(2)));
    let it = Move::loaded(source, Store::postgres());

    // One comes and goes while the pipeline is stopped.
    it.deliver(&[
        &part(3),
        &part(4),
        "INSERT INTO reading VALUES (3, 3), (4, 4)",
        "DROP TABLE y3, y1",
    ]);
    assert_same_postgres_schema(&it);
    it.deliver(&["ALTER TABLE reading DETACH PARTITION y2", "UPDATE y2 SET value = 20"]);
    assert_eq!(it.target.rows("SELECT year FROM reading"), rows(&["4"]));
    assert_same_postgres_schema(&it);
    it.deliver(&["ALTER TABLE reading ATTACH PARTITION y2 FOR VALUES FROM (2) TO (3)"]);
    assert_eq!(it.target.rows("SELECT value FROM y2"), rows(&["20"]));
    assert_same_postgres_schema(&it);
    it.deliver(&["ALTER TABLE reading DETACH PARTITION y2"]);
    assert_same_postgres_schema(&it);
}

#[test]
fn mysql_s_exact_types_and_partitions_are_followed() {
    let source = Store::mysql();
    source.execute(
        "CREATE TABLE reading (year int PRIMARY KEY, value tinyint, size enum('s'), note char(2) DEFAULT 'a', KEY (note))
         PARTITION BY RANGE (year) (PARTITION p1 VALUES LESS THAN (2), PARTITION p2 VALUES LESS THAN (3));
         INSERT INTO reading VALUES (1, 1, 's', 'a'), (2, 2, 's', 'b')",
    );
    let it = Move::loaded(source, Store::mysql());
    it.deliver(&[
        "ALTER TABLE reading MODIFY value smallint, MODIFY size enum('s', 'l'), MODIFY note char(9) DEFAULT 'b', ADD seen mediumint",
        "ALTER TABLE reading ADD PARTITION (PARTITION p3 VALUES LESS THAN (4))",
        "INSERT INTO reading VALUES (3, 300, 'l', 'too long', 5)",
        "ALTER TABLE reading DROP PARTITION p1",
    ]);
    assert_same_mysql_table(&it, "reading");
}

#[test]
fn an_enum_s_labels_come_and_go_among_other_migrations() {
    on_routes(&[(0, 0), (0, 1), (0, 2)], |source, target| {
        let it = Move::loaded(library(source), target());
        it.deliver(&[
            "ALTER TYPE binding ADD VALUE 'vellum'",
            "UPDATE book SET binding = 'vellum'",
            "ALTER TABLE book ADD pages int",
        ]);
        it.deliver(&[
            "ALTER TYPE binding ADD VALUE 'wood'",
            "UPDATE book SET binding = 'wood' WHERE id = 1",
            "ALTER TYPE binding RENAME VALUE 'wood' TO 'oak'; ALTER TYPE binding RENAME VALUE 'vellum' TO 'calf'",
            "UPDATE book SET pages = 1",
        ]);
        assert_eq!(it.target.rows("SELECT binding FROM book ORDER BY id"), rows(&["oak", "calf"]));
        assert_refuses(
            &it.target,
            "UPDATE book SET binding = 'wood'",
            &["enum", "truncated", "constraint"],
        );
    });
}
