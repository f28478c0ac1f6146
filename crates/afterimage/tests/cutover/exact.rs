//! Within one engine, the database's own dump of the copy is that of the source.

use std::path::Path;

use afterimage_testbed::host::{command, env_file, output_of};

use crate::fixtures::{Move, assert_refuses, ready, write};
use crate::support::{Store, rows};

/// The statements of `pg_dump`, sorted.
pub fn postgres_dump(store: &Store) -> Vec<String> {
    let mut dump = command(Path::new(&env_file::get("POSTGRES_BIN").unwrap()).join("pg_dump"));
    dump.args([
        "--schema-only",
        "--no-owner",
        "--no-publications",
        "-T",
        "*.afterimage_*",
        &store.url(),
    ]);
    let dump = output_of(&mut dump).unwrap();
    // From version 18 a NOT NULL has a name, which a partition takes from its parent. Those are not carried.
    let dump = dump.replace(" CONSTRAINT reading_year_not_null", "");
    let lines = dump
        .lines()
        .filter(|line| !line.starts_with("--") && !line.starts_with('\\') && !line.is_empty());
    let mut statements = Vec::from_iter(
        Vec::from_iter(lines).join("\n").split(";\n").map(|it| it.trim_end_matches(';').to_owned()),
    );
    statements.sort();
    statements
}

#[track_caller]
pub fn assert_same_postgres_schema(it: &Move) {
    let [source, target] = [&it.source, &it.target].map(postgres_dump);
    let only_in =
        |a: &[String], b: &[String]| Vec::from_iter(a.iter().filter(|it| !b.contains(it)).cloned());
    assert_eq!(only_in(&target, &source), only_in(&source, &target));
}

#[track_caller]
pub fn assert_same_mysql_table(it: &Move, table: &str) {
    let [source, target] = [&it.source, &it.target].map(|store| {
        let columns = "column_name, column_type, is_nullable, column_default, collation_name, extra, column_comment, \
                       generation_expression";
        // Only MariaDB's view says which table a check is of.
let checks = "check_constraints NATURAL JOIN information_schema.table_constraints";
let lists = [
            (columns, "columns", "table_schema", "ordinal_position"),
            ("index_name, non_unique, column_name, sub_part, collation, index_type, index_comment", "statistics", "table_schema", "index_name, seq_in_index"),
            ("constraint_name, referenced_table_name, update_rule, delete_rule", "referential_constraints", "constraint_schema", "1"),
            // MySQL respells a literal's character set whenever it alters the table.
            ("replace(check_clause, 'utf8mb3', 'utf8mb4')", checks, "constraint_schema", "1"),
            ("partition_name, partition_method, partition_expression, partition_description", "partitions", "table_schema", "1"),
        ];
        lists.map(|(list, view, schema, order)| {
            store.rows(&format!(
                "SELECT {list} FROM information_schema.{view} WHERE {schema} = DATABASE() AND table_name = '{table}' ORDER BY {order}"
            ))
        })
    });
    source.iter().zip(&target).for_each(|(source, target)| assert_eq!(target, source));
}

#[test]
fn postgres() {
    let source = Store::postgres();
    source.execute(
        r#"CREATE SCHEMA "Sales Dept"; CREATE EXTENSION citext; CREATE EXTENSION btree_gist;
           CREATE TYPE mood AS ENUM ('sad', 'it''s fine');
           CREATE DOMAIN percent AS numeric(5,2) DEFAULT 0 CHECK (VALUE BETWEEN 0 AND 100);
           CREATE TYPE spot AS (x int, how mood);
           CREATE SEQUENCE ticket START 100 INCREMENT 5; CREATE SEQUENCE down INCREMENT -1; SELECT nextval('down');
           CREATE TABLE "Sales Dept"."Room" (
               id int GENERATED ALWAYS AS IDENTITY (START 10 INCREMENT 10) CONSTRAINT room_key PRIMARY KEY,
               name citext NOT NULL, code text COLLATE "C", moods mood[] DEFAULT '{sad}', share percent, at spot,
               number bigint DEFAULT nextval('ticket'), rank smallserial, label text DEFAULT 'T-' || nextval('ticket'),
               area numeric GENERATED ALWAYS AS (share * 2) STORED, facts jsonb,
               CONSTRAINT one_name UNIQUE (name, code) DEFERRABLE);
           CREATE TABLE stay (
               room int REFERENCES "Sales Dept"."Room" ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED,
               id uuid PRIMARY KEY DEFAULT gen_random_uuid(), during tstzrange, EXCLUDE USING gist (room WITH =, during WITH &&));
           CREATE UNIQUE INDEX by_code ON "Sales Dept"."Room" (lower(code) text_pattern_ops DESC) INCLUDE (rank) WHERE share > 1;
           CREATE INDEX by_facts ON "Sales Dept"."Room" USING gin (facts);
           CREATE TABLE reading (day date, site int, value real CHECK (value >= 0), PRIMARY KEY (day, site)) PARTITION BY RANGE (day);
           CREATE TABLE reading_2020 PARTITION OF reading FOR VALUES FROM ('2020-01-01') TO ('2021-01-01') PARTITION BY LIST (site);
           CREATE TABLE reading_2020_1 PARTITION OF reading_2020 FOR VALUES IN (1);
           CREATE TABLE reading_rest PARTITION OF reading DEFAULT;
           CREATE INDEX by_value ON reading (value);
           COMMENT ON TABLE stay IS 'One visit'; COMMENT ON COLUMN stay.during IS 'It''s half open';
           INSERT INTO "Sales Dept"."Room" (name, code, share, at) VALUES ('Hall', 'h', 5, (1, 'sad')), ('Den', NULL, NULL, NULL);
           SET CONSTRAINTS ALL IMMEDIATE;
           INSERT INTO stay (room, during) VALUES (10, '[2020-01-01,2020-01-05)');
           INSERT INTO reading VALUES ('2020-03-01', 1, 1.5), ('1999-01-01', 2, 0);
           ALTER TABLE reading_rest ADD CONSTRAINT local CHECK (site > 0);
           ALTER TABLE stay ADD CONSTRAINT late CHECK (lower(during) > '2021-01-01') NOT VALID"#,
    );
    let it = Move::loaded(source, Store::postgres());
    let omissions = &ready(&it.cutover())["not_carried"];
    assert_eq!(
        *omissions,
        serde_json::json!(["the constraint local that only the partition public.reading_rest has"])
    );
    it.source.execute("ALTER TABLE reading_rest DROP CONSTRAINT local");
    assert_same_postgres_schema(&it);

    let insert = r#"INSERT INTO "Room" (name) VALUES ('Attic') RETURNING id, number, rank, label, nextval('down')"#;
    assert_eq!(it.target.rows(insert), it.source.rows(insert));
}

#[test]
fn mysql() {
    let source = Store::mysql();
    source.execute(
        r"CREATE TABLE `key` (
              id smallint(5) unsigned zerofill AUTO_INCREMENT, `check` char(3) CHARSET latin1 DEFAULT 'a''\\', note text,
              size enum('s', 'm,l') NOT NULL, marks set('x', 'y') DEFAULT 'x,y', born year, bits bit(5) DEFAULT b'101',
              ratio float(7,2) DEFAULT -1.5, place point NOT NULL, raw varbinary(9), facts json COMMENT 'line\nbreak',
              twice int AS (born * 2) VIRTUAL, seen timestamp(3) NULL DEFAULT now(3) ON UPDATE now(3), parent smallint unsigned,
              PRIMARY KEY (id), UNIQUE KEY `one note` (note(10), size) COMMENT 'unique', FULLTEXT KEY words (note), SPATIAL KEY near (place),
              CONSTRAINT up FOREIGN KEY (parent) REFERENCES `key` (id) ON UPDATE CASCADE, CONSTRAINT sane CHECK (born > 1950 OR note LIKE 'a%')
          ) CHARSET utf8mb3 AUTO_INCREMENT 40;
          CREATE TABLE reading (day date, site tinyint, PRIMARY KEY (day, site)) COMMENT 'By year'
          PARTITION BY RANGE (year(day)) (PARTITION old VALUES LESS THAN (2020), PARTITION new VALUES LESS THAN (2030));
          INSERT INTO `key` (size, born, place, note) VALUES ('m,l', 1999, POINT(1, 2), 'é'); INSERT INTO reading VALUES ('2021-01-01', 1)",
    );
    let it = Move::loaded(source, Store::mysql());
    assert_eq!(ready(&it.cutover())["not_carried"], serde_json::json!([]));
    ["key", "reading"].iter().for_each(|table| assert_same_mysql_table(&it, table));
    write(&it.target, "INSERT INTO `key` (size, place) VALUES ('s', POINT(0, 0))").unwrap();
    assert_eq!(it.target.rows("SELECT max(id) + 0 FROM `key`"), rows(&["41"]));
}

#[test]
fn sqlite() {
    let source = Store::sqlite();
    source.execute(
        r#"CREATE TABLE [tag] ( -- a comment, with a comma
               name VARCHAR(20) COLLATE NOCASE PRIMARY KEY, "key" DATETIME DEFAULT (datetime('now')), anything,
               size INT DEFAULT -1 CONSTRAINT small CHECK(size < 9), twice INT AS (size * 2), UNIQUE (size, anything)) WITHOUT ROWID;
           CREATE TABLE use (id INTEGER PRIMARY KEY, tag TEXT REFERENCES tag DEFERRABLE INITIALLY DEFERRED, data BLOB DEFAULT x'00') STRICT;
           CREATE UNIQUE INDEX by_tag ON use (lower(tag) DESC) WHERE data IS NOT NULL;
           INSERT INTO tag (name, anything) VALUES ('Red', 1.5); INSERT INTO use (tag) VALUES ('red')"#,
    );
    let it = Move::loaded(source, Store::sqlite());
    assert_eq!(ready(&it.cutover())["not_carried"], serde_json::json!([]));
    for query in [
        "SELECT name, wr, strict FROM pragma_table_list WHERE name IN ('tag', 'use') ORDER BY name",
        "SELECT name, type, dflt_value, pk, hidden FROM pragma_table_xinfo('tag')",
        "SELECT name, type, dflt_value, pk, hidden FROM pragma_table_xinfo('use')",
        "SELECT name, `desc`, coll FROM pragma_index_xinfo('by_tag')",
        "SELECT twice FROM tag WHERE name = 'RED'",
    ] {
        assert_eq!(it.target.rows(query), it.source.rows(query), "{query}");
    }
    assert_refuses(&it.target, "INSERT INTO use (tag) VALUES ('RED')", &["unique"]);
}
