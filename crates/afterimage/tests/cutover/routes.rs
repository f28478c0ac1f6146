//! A move between any two kinds of database, and the way back.

use crate::fixtures::{Move, assert_refuses, indexes, library, on_routes, ready, write};
use crate::support::{Afterimage, Folder, Store, rows};

const CONSTRAINT: [&str; 2] = ["constraint", "check"];

fn assert_behaves_as_the_source(target: &Store) {
    assert_eq!(indexes(target).len(), 3, "{:?}", indexes(target));
    write(target, "INSERT INTO shelf (code) VALUES ('C')").unwrap();
    write(target, "INSERT INTO book (shelf_id) SELECT id FROM shelf WHERE code = 'C' AND is_open")
        .unwrap();
    let new = "SELECT id, shelf_id, title, binding FROM book
               WHERE price * 1 = 9.5 AND added > '2020-01-01' AND shelf_id = 3";
    assert_eq!(target.rows(new), rows(&["4|3|It's new|paper"]));

    assert_refuses(target, "INSERT INTO shelf (code) VALUES ('A')", &["unique", "duplicate"]);
    assert_refuses(target, "INSERT INTO book (shelf_id) VALUES (9)", &["foreign key"]);
    assert_refuses(target, "UPDATE book SET title = NULL", &["null"]);
    assert_refuses(target, "UPDATE book SET price = 1000", &CONSTRAINT);
    assert_refuses(
        target,
        "UPDATE book SET binding = 'vellum'",
        &["enum", "truncated", "constraint"],
    );
    write(target, "UPDATE book SET price = '10.00' WHERE id = 1").unwrap();
    write(target, "DELETE FROM shelf WHERE code = 'B'").unwrap();
    assert_eq!(target.rows("SELECT id FROM book ORDER BY id"), rows(&["1", "4"]));
}

/// The command that a cut-over has printed. None of its words needs quotes.
pub fn way_back(report: &serde_json::Value) -> Afterimage {
    let words = Vec::from_iter(
        report["reverse_command"].as_str().unwrap().split(' ').map(|it| it.trim_matches('\'')),
    );
    assert_eq!(words[0], "afterimage");
    Afterimage::command(&words[1..])
}

#[test]
fn the_target_behaves_as_the_source_and_its_changes_go_back() {
    for from in 0..3 {
        on_routes(&[(from, 0), (from, 1), (from, 2)], |source, target| {
            let (it, folder) = (Move::new(library(source), target()), Folder::new());
            it.full().catch_up().says("cheap");
            it.source.execute("UPDATE book SET title = 'Late' WHERE id = 1");

            let report = ready(&it.cutover().with(&["--reverse"]).in_folder(&folder));
            assert_eq!(
                [&report["equal_rows"], &report["sequences"], &report["foreign_keys"]],
                [4, 2, 1]
            );
            let omissions = report["not_carried"].as_array().unwrap();
            let is_expected =
                |it: &str| it.starts_with("the collation") || it.starts_with("the view");
            assert!(omissions.iter().all(|it| is_expected(it.as_str().unwrap())), "{omissions:?}");
            assert_behaves_as_the_source(&it.target);

            way_back(&report).catch_up();
            assert_eq!(
                it.source.rows("SELECT id, title FROM book ORDER BY id"),
                rows(&["1|Late", "4|It's new"])
            );
            it.verify();
            way_back(&report).verb("verify").run().succeeds();
        });
    }
}

#[test]
fn the_printed_statements_make_the_same_schema() {
    on_routes(&[(1, 0), (0, 1), (0, 2)], |source, target| {
        let it = Move::new(library(source), target());
        let script = it.pipeline.verb("schema").run().succeeds().stdout;
        assert!(script.contains("-- Not carried:") && script.contains(".cheap\n"), "{script}");
        assert!(it.target.columns().unwrap_or_default().is_empty());
        it.target.execute(&script);

        // Tables that the user has made are loaded as they are, and readied all the same.
        it.full().catch_up().says("did not make that table");
        assert_eq!(ready(&it.cutover())["foreign_keys"], 1);
        assert_behaves_as_the_source(&it.target);
    });
}

#[test]
fn mysql_s_own_features_have_their_nearest_in_postgres() {
    let source = Store::mysql();
    source.execute(
        "SET sql_mode = '';
         CREATE TABLE post (
             id bigint unsigned AUTO_INCREMENT PRIMARY KEY, parent bigint unsigned, body text, slug varchar(40) COMMENT 'In a URL',
             flag bit(1) DEFAULT b'1', is_live tinyint(1) DEFAULT 0 CHECK (is_live IN (0, 1)), tags json, seen int DEFAULT -1,
             doubled int AS (seen * 2) VIRTUAL, shout varchar(41) AS (concat(upper(slug), '!')) STORED,
             odd int AS (crc32(slug) % 7) VIRTUAL, born date DEFAULT '0000-00-00',
             changed timestamp(6) NOT NULL DEFAULT now(6) ON UPDATE now(6),
             UNIQUE KEY post (slug(3)), KEY by_body (body(20)), FULLTEXT KEY words (body, slug),
             FOREIGN KEY (parent) REFERENCES post (id), CONSTRAINT lower_case CHECK (slug REGEXP '^[a-z]*$')
         ) COMMENT 'What''s written';
         INSERT INTO post (slug, tags, born, changed) VALUES ('first', '{\"b\": 1,  \"a\": 2}', '2020-02-02', '2020-01-01')",
    );
    let it = Move::loaded(source, Store::postgres());
    let omissions = ready(&it.cutover())["not_carried"].to_string();
    for name in ["post.odd", "post.born", "the check lower_case"] {
        assert!(omissions.contains(name), "{name} in {omissions}");
    }
    let target = &it.target;
    assert_eq!(indexes(target), ["by_body", "parent", "post_post", "words"]);
    let comments = "SELECT obj_description('post'::regclass), col_description('post'::regclass, 4)";
    assert_eq!(target.rows(comments), rows(&["What's written|In a URL"]));

    write(target, "INSERT INTO post (parent, slug, is_live) VALUES (1, 'second', true)").unwrap();
    let values = "SELECT id, flag, is_live, doubled, shout, tags->>'a', changed > '2021-01-01' FROM post ORDER BY id";
    write(target, "UPDATE post SET seen = seen, tags = coalesce(tags, '{\"a\": 3}')").unwrap();
    assert_eq!(target.rows(values), rows(&["1|t|f|-2|FIRST!|2|f", "2|t|t|-2|SECOND!|3|t"]));
    write(target, "UPDATE post SET seen = 4 WHERE id = 1").unwrap();
    assert_eq!(target.rows(values)[0], rows(&["1|t|f|8|FIRST!|2|t"])[0]);
    assert_refuses(target, "INSERT INTO post (slug) VALUES ('firm')", &["unique"]);
}

#[test]
fn a_domain_s_rules_and_a_pattern_s_case_hold_in_other_engines() {
    on_routes(&[(0, 1), (0, 2)], |source, target| {
        let source = source();
        source.execute(
            "CREATE DOMAIN amount AS int NOT NULL DEFAULT 5 CHECK (VALUE > 0); CREATE DOMAIN small AS amount CHECK (VALUE < 9);
             CREATE TABLE lot (id int PRIMARY KEY, size small, code varchar(9) CHECK (code LIKE 'A_*%'),
                               mark int GENERATED BY DEFAULT AS IDENTITY (INCREMENT 5))",
        );
        let it = Move::loaded(source, target());
        assert!(ready(&it.cutover())["not_carried"].to_string().contains("steps of 1, not 5"));
        write(&it.target, "INSERT INTO lot (id, code, mark) VALUES (1, 'Ab*c', 1)").unwrap();
        assert_eq!(it.target.rows("SELECT size FROM lot"), rows(&["5"]));
        for change in ["size = NULL", "size = 0", "size = 9", "code = 'ab*c'", "code = 'Abc'"] {
            assert_refuses(
                &it.target,
                &format!("UPDATE lot SET {change}"),
                &["constraint", "null"],
            );
        }
    });
    let source = Store::sqlite();
    source.execute("CREATE TABLE lot (code text PRIMARY KEY CHECK (code LIKE 'a%')); INSERT INTO lot VALUES ('Abc')");
    let it = Move::loaded(source, Store::postgres());
    ready(&it.cutover());
    assert_refuses(&it.target, "UPDATE lot SET code = 'b'", &CONSTRAINT);
}

#[test]
fn a_second_cutover_renews_a_way_back_that_lacks_a_table() {
    let it = Move::loaded(library(Store::mysql), Store::postgres());
    ready(&it.cutover().with(&["--reverse"]));
    it.deliver(&["CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1)"]);
    let back = way_back(&ready(&it.cutover().with(&["--reverse"])));
    write(&it.target, "INSERT INTO later VALUES (2)").unwrap();
    back.catch_up();
    assert_eq!(it.source.rows("SELECT id FROM later"), rows(&["1", "2"]));
    back.verb("cutover").with(&["--reverse"]).run().shows_wrong_usage(&["is a way back already"]);
}
