//! What MySQL's foreign keys do to other rows, which its log leaves out.

use tempfile::TempDir;

use crate::migration::{KINDS, Migration, in_parallel};
use crate::support::{Afterimage, Folder, Store};

const FAMILY: &str = "
    CREATE TABLE land (code varchar(2) PRIMARY KEY);
    CREATE TABLE shop (land varchar(2), id int, PRIMARY KEY (land, id),
        FOREIGN KEY (land) REFERENCES land (code) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE staff (id int PRIMARY KEY, land varchar(2), shop int, boss int,
        CONSTRAINT works FOREIGN KEY (land, shop) REFERENCES shop (land, id) ON DELETE SET NULL ON UPDATE CASCADE,
        FOREIGN KEY (boss) REFERENCES staff (id) ON DELETE CASCADE);
    CREATE TABLE note (staff int, FOREIGN KEY (staff) REFERENCES staff (id) ON DELETE CASCADE ON UPDATE SET NULL);
    INSERT INTO land VALUES ('no'), ('se'), ('dk'); INSERT INTO shop VALUES ('no', 1), ('NO', 2), ('se', 1), ('dk', 1);
    INSERT INTO staff VALUES (1, 'no', 1, NULL), (2, 'no', 2, 1), (3, 'se', 1, 2), (4, 'se', 1, NULL),
                             (5, 'dk', 1, NULL), (6, 'no', 2, NULL);
    INSERT INTO note VALUES (1), (3), (3), (4), (5);";
const CHANGES: [&str; 4] = [
    "UPDATE land SET code = 'nn' WHERE code = 'no'; UPDATE staff SET id = 40 WHERE id = 4",
    "DELETE FROM land WHERE code = 'se'",
    "DELETE FROM staff WHERE id = 1",
    "SET foreign_key_checks = 0; DELETE FROM land WHERE code = 'dk'",
];

#[test]
fn a_database_applies_the_cascades_itself() {
    in_parallel(KINDS, |target| {
        for followed in Migration::from(Store::mysql, FAMILY).into(target).follows_exactly(&CHANGES)
        {
            assert!(!followed.said.contains("will miss"), "{}", followed.said);
        }
    });
}

#[test]
fn the_constraints_are_those_of_each_place_in_the_log() {
    Migration::from(Store::mysql, FAMILY).into(Store::sqlite).follows_exactly(&[
        "RENAME TABLE staff TO crew; ALTER TABLE crew RENAME COLUMN id TO number",
        "DELETE FROM crew WHERE number = 4; ALTER TABLE crew DROP FOREIGN KEY works",
        "DELETE FROM land WHERE code = 'se'; DELETE FROM crew WHERE land = 'se'",
        "ALTER TABLE crew ADD FOREIGN KEY (land) REFERENCES land (code) ON DELETE CASCADE",
        "DELETE FROM land WHERE code = 'dk'; ALTER TABLE note DROP FOREIGN KEY note_ibfk_1",
        "ALTER TABLE note ADD n int, DROP staff",
    ]);
}

#[test]
fn under_rules_that_only_rename_the_cascades_are_applied() {
    let (source, target, folder) = (Store::mysql(), Store::postgres(), Folder::new());
    let rules = "[[rules]]\ntable = '*'\nto_schema = 'public'\n\
                 [[rules]]\ntable = 'staff'\nto_table = 'crew'\nrename = { shop = 'branch' }";
    let pipeline = Afterimage::replicate(source.url(), target.url())
        .with(&["--config", &folder.write("rules.toml", rules)]);
    source.execute(FAMILY);
    pipeline.catch_up();
    CHANGES.iter().for_each(|sql| source.execute(sql));
    pipeline.set("on_doubt=stop").catch_up();
    pipeline.verb("verify").run().succeeds();
    assert_eq!(target.rows("SELECT count(*) FROM crew"), source.rows("SELECT count(*) FROM staff"));
}

#[test]
fn under_rules_the_tables_that_a_cascade_reaches_are_reloaded() {
    let folder = TempDir::new().unwrap();
    let config = folder.path().join("rules.toml");
    std::fs::write(&config, "[[rules]]\ntable = 'staff'\nfilter = 'id > 0'").unwrap();
    let options = ["--config", config.to_str().unwrap()];
    for followed in Migration::from(Store::mysql, FAMILY).with(&options).follows(&CHANGES) {
        assert!(followed.said.contains("a foreign key has passed on"), "{}", followed.said);
    }
}

#[test]
fn messages_with_no_row_store_get_a_warning_at_each_run() {
    let (source, folder) = (Store::mysql(), TempDir::new().unwrap());
    source.execute(FAMILY);
    let pipeline =
        Afterimage::replicate(source.url(), folder.path().join("feed").to_str().unwrap());
    for _ in 0..2 {
        pipeline.catch_up().says("foreign key works cascades");
    }
}

#[test]
fn text_is_matched_as_each_columns_collation_matches_it() {
    let setup = "
        CREATE TABLE exact (n int, code varchar(9), PRIMARY KEY (n, code)) COLLATE utf8mb4_bin;
        CREATE TABLE loose (code varchar(9) PRIMARY KEY) COLLATE utf8mb4_general_ci;
        CREATE TABLE child (id int PRIMARY KEY, n int, other varchar(9) COLLATE utf8mb4_general_ci,
            FOREIGN KEY (other) REFERENCES loose (code) ON DELETE CASCADE) COLLATE utf8mb4_bin;
        INSERT INTO exact VALUES (1, 'a'), (1, 'A'); INSERT INTO loose VALUES ('a'), ('b');
        INSERT INTO child VALUES (1, 1, 'A '), (2, 1, 'b')";
    Migration::from(Store::mysql, setup).follows_exactly(&[
        "ALTER TABLE child ADD code varchar(9),
             ADD CONSTRAINT f FOREIGN KEY (n, code) REFERENCES exact (n, code) ON DELETE CASCADE",
        "INSERT INTO child VALUES (3, 1, NULL, 'a'), (4, 1, NULL, 'A'), (5, 1, NULL, 'a ')",
        "DELETE FROM exact WHERE code = 'a'; DELETE FROM loose WHERE code = 'a'",
    ]);
}

#[test]
fn a_foreign_key_that_the_server_named_is_renamed_with_its_table() {
    Migration::from(Store::mysql, FAMILY).follows_exactly(&[
        "RENAME TABLE note TO memo; ALTER TABLE memo DROP FOREIGN KEY memo_ibfk_1",
        "DELETE FROM land",
    ]);
}

#[test]
fn a_child_that_refers_to_its_parent_with_other_accents_is_healed() {
    let setup = "
        CREATE TABLE word (name varchar(9) PRIMARY KEY) COLLATE utf8mb4_general_ci;
        CREATE TABLE loaded (id int PRIMARY KEY, word varchar(9),
            FOREIGN KEY (word) REFERENCES word (name) ON DELETE CASCADE) COLLATE utf8mb4_general_ci;
        CREATE TABLE logged LIKE loaded;
        ALTER TABLE logged ADD FOREIGN KEY (word) REFERENCES word (name) ON DELETE CASCADE;
        INSERT INTO word VALUES ('cafe'), ('tea'); INSERT INTO loaded VALUES (1, 'café'), (2, 'tea')";
    // Each step is a run of its own, so what one has seen must be in the checkpoint.
    let pair = Migration::from(Store::mysql, setup).loaded();
    for step in [
        "INSERT INTO logged VALUES (1, 'cafè'), (2, 'tea')",
        "ALTER TABLE logged MODIFY id bigint, MODIFY word varchar(9) COMMENT 'any spelling'",
        "DELETE FROM word WHERE name = 'cafe'",
    ] {
        pair.source.execute(step);
        pair.assert_catches_up();
    }
}

fn words(collation: &str, parents: &str, children: &str) -> String {
    format!(
        "CREATE TABLE word (name varchar(9) PRIMARY KEY) COLLATE {collation};
         CREATE TABLE mention (id int PRIMARY KEY, word varchar(9),
             FOREIGN KEY (word) REFERENCES word (name) ON DELETE CASCADE) COLLATE {collation};
         INSERT INTO word VALUES {parents}; INSERT INTO mention VALUES {children}"
    )
}

#[test]
fn collations_with_rules_of_their_own_for_ascii_end_right() {
    let cases = [
        words("utf8mb4_turkish_ci", "('i'), ('I')", "(1, 'i'), (2, 'I')"),
        words("gbk_chinese_ci", "('I'), ('Y')", "(1, '~')"),
        words("utf8mb4_roman_ci", "('I')", "(1, 'J')"),
        words("utf8mb4_unicode_ci", "('I')", "(1, CONCAT('I', CHAR(1 USING utf8mb4)))"),
    ];
    in_parallel(cases, |setup| {
        let pair = Migration::from(Store::mysql, &setup).into(Store::sqlite).loaded();
        pair.source.execute("DELETE FROM word WHERE name IN ('I', 'Y')");
        pair.assert_catches_up();
    });
}

#[test]
fn an_accent_in_another_parent_causes_no_reload() {
    let setup = words("utf8mb4_general_ci", "('thé'), ('tea')", "(1, 'tea')");
    Migration::from(Store::mysql, &setup)
        .into(Store::sqlite)
        .follows_exactly(&["DELETE FROM word WHERE name = 'tea'"]);
}

#[test]
fn accents_are_remembered_through_an_accepted_gap() {
    let (source, copy) = (Store::mysql(), Store::sqlite());
    source.execute(&words("utf8mb4_general_ci", "('cafe')", "(1, 'café')"));
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    pipeline.with(&["--load", "only"]).run().succeeds();
    pipeline.with(&["--accept-gap"]).catch_up();
    source.execute("DELETE FROM word");
    pipeline.catch_up();
    copy.assert_equals(&source);
}
