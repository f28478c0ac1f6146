//! Rules on a SQLite source, whose values are mixed and whose renamed tables are loaded again.

use crate::support::{Afterimage, Folder, SqliteFile, rows};

struct Pair {
    source: SqliteFile,
    copy: SqliteFile,
    unruled: Afterimage,
    ruled: Afterimage,
    _folder: Folder,
}

fn pair(rule: &str) -> Pair {
    let (source, copy, folder) = (SqliteFile::new(), SqliteFile::new(), Folder::new());
    let setup = "CREATE TABLE t (id INTEGER PRIMARY KEY, n INT, r REAL, d DECIMAL, pin);
                 INSERT INTO t VALUES (1, 10, 10.5, 100, '7'), (2, 5, 10.5, 100, '8');
                 CREATE TABLE other (id INTEGER PRIMARY KEY)";
    source.connect().execute_batch(setup).unwrap();
    let config = folder.write("rules.toml", format!("[[rules]]\ntable = 't'\n{rule}"));
    let unruled = Afterimage::replicate(source.url(), copy.url());
    Pair { ruled: unruled.with(&["--config", &config]), unruled, source, copy, _folder: folder }
}

#[test]
fn mixed_columns_compare_as_numbers_and_lose_their_quotes() {
    let it = pair("filter = 'n > 6 AND r > 9.5 AND d > 30'\ncompute = { tail = 'RIGHT(pin, 2)' }");
    it.ruled.catch_up();
    assert_eq!(it.copy.rows("SELECT id, tail FROM t"), rows(&["1|7"]));
}

#[test]
fn neither_a_forgotten_rule_nor_a_rename_exposes_a_column() {
    let it = pair("drop = ['pin']");
    it.ruled.catch_up();
    it.unruled.with(&["--reload", "other"]).refuses(&["now has none"]);
    it.unruled.set("char.padding=trim").refuses(&["a rule hid columns of t"]);

    let mut running = it.ruled.start();
    running.until_following();
    it.source.connect().execute_batch("ALTER TABLE t RENAME TO u").unwrap();
    running.wait().fails_with(&["t is renamed to u, and a rule names it"]);
    assert!(it.copy.try_rows("SELECT pin FROM u").is_err());
}
