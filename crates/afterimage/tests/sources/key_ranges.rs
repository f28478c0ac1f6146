//! Every kind of key is cut into ranges, and compared with a range's end, in its database's order.
//!
//! Tables join a running pipeline while they are being changed. A file is sent each row once, and
//! after that each of its changes, so a key that is placed wrongly shows as one too many or too few.

use std::collections::BTreeMap;
use std::fs;

use afterimage_testbed::MysqlServer;
use serde_json::Value;
use tempfile::TempDir;

use crate::origin::Origin;
use crate::support::Store;

const ROWS: u32 = 2_500;

/// `keys` are the declarations of the key's columns, and their values for the number `n`.
fn each_row_comes_once(origin: &Origin, keys: &[(&str, &str)]) {
    origin.count_to(ROWS);
    origin.execute("CREATE TABLE first (id int PRIMARY KEY)");
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("changes.jsonl");
    let pipeline = origin.pipeline_to(file.to_str().unwrap()).with(&["--format", "debezium"]);
    pipeline.with(&["--tables", "first"]).catch_up();
    for (at, (columns, values)) in keys.iter().enumerate() {
        let key = if columns.contains(", b ") { "a, b" } else { "a" };
        origin.execute(&format!(
            "CREATE TABLE t{at} ({columns}, n int UNIQUE, amount int, PRIMARY KEY ({key}));
             INSERT INTO t{at} SELECT {values}, n, 0 FROM number"
        ));
    }
    let write = |round: u32| {
        let rows = (0..5).map(|it| (1 + (round * 31 + it * 503) % ROWS).to_string());
        let rows = Vec::from_iter(rows).join(", ");
        let update = |at| format!("UPDATE t{at} SET amount = amount + 1 WHERE n IN ({rows})");
        Vec::from_iter((0..keys.len()).map(update)).join(";")
    };
    let pipeline = pipeline.with(&["--tables", "first,t*"]);
    origin.while_writing(1..200, write, || pipeline.catch_up());
    pipeline.catch_up();

    let mut amounts = BTreeMap::new();
    for line in fs::read_to_string(file).unwrap().lines() {
        let change: Value = serde_json::from_str(line).unwrap();
        let row = (change["source"]["table"].to_string(), change["after"]["n"].as_u64().unwrap());
        let amount = change["after"]["amount"].as_u64().unwrap();
        let expected = (change["op"] == "u").then(|| amount - 1);
        assert_eq!(amounts.insert(row, amount), expected, "{line}");
    }
    for (at, key) in keys.iter().enumerate() {
        let table = format!("\"t{at}\"");
        let sent = Vec::from_iter(amounts.iter().filter(|((name, _), _)| *name == table));
        let totals = [sent.len() as u64, sent.iter().map(|(_, amount)| **amount).sum()];
        let expected = origin.database.rows(&format!("SELECT count(*), sum(amount) FROM t{at}"));
        assert_eq!(totals.map(|it| Some(it.to_string())), *expected[0], "{key:?}");
    }
}

#[test]
fn postgres() {
    let origin = Origin::postgres();
    origin.execute(
        "CREATE EXTENSION citext; CREATE EXTENSION ltree; CREATE EXTENSION hstore;
         CREATE TYPE mood AS ENUM ('z', 'a', 'm');
         CREATE TYPE pair AS (x int, y int); CREATE DOMAIN code AS text COLLATE \"C\"",
    );
    let Store::Postgres(database) = &origin.database else { unreachable!() };
    let collation = database.linguistic_collation();
    let text = r"(ARRAY['é', 'E', 'f''', 'A\', '_z'])[n % 5 + 1] || n";
    each_row_comes_once(
        &origin,
        &[
            (&format!("a text COLLATE {collation}"), text),
            (&format!("a code COLLATE {collation}"), text),
            ("a char(9)", text),
            ("a uuid", "md5(n::text)::uuid"),
            ("a bytea", "decode(md5(n::text), 'hex')"),
            ("a numeric", "(n - 900) / 7.0"),
            ("a real", "n / 7.0"),
            ("a timestamptz", "'2020-01-01'::timestamptz - n * interval '1 day 1.5 seconds'"),
            ("a int[]", "ARRAY[n % 3, n]"),
            ("a mood, b bigint", "(enum_range(NULL::mood))[n % 3 + 1], -n"),
            ("a boolean, b citext", &format!("n % 9 = 0, {text}")),
            ("a ltree", "('x' || n % 11 || '.' || n)::ltree"),
            ("a pair", "(n % 3, n)::pair"),
            ("a regclass, b int", "'pg_class', n"),
            ("a hstore", "hstore('n', n::text)"),
        ],
    );
}

#[test]
fn mysql() {
    let text = r"CONCAT(ELT(n % 5 + 1, 'é', 'E', 'f''', 'A\\', '_z'), ' ', n)";
    each_row_comes_once(
        &Origin::mysql(),
        &[
            ("a varchar(20) COLLATE utf8mb4_unicode_ci", text),
            ("a varchar(20) COLLATE utf8mb4_bin", text),
            ("a char(20) CHARACTER SET latin1", text),
            ("a varchar(20) CHARACTER SET utf16", text),
            ("a varchar(20) CHARACTER SET cp932", "CONCAT(_cp932 x'8790', n)"),
            ("a varchar(20) CHARACTER SET cp932", "CONCAT(_cp932 x'EEE0', n)"),
            ("a binary(16)", "UNHEX(MD5(n))"),
            ("a bigint unsigned", "18446744073709551615 - n"),
            ("a decimal(30,5)", "(n - 900) / 7"),
            ("a double", "n / 7e0"),
            ("a datetime(3)", "'2020-01-01' + INTERVAL n * 500000 MICROSECOND"),
            ("a timestamp(3)", "'2020-01-01' + INTERVAL n * 500000 MICROSECOND"),
            ("a date, b bit(16)", "'2020-01-01' + INTERVAL n % 7 DAY, n"),
            ("a enum('z', 'a', 'm'), b int", "ELT(n % 3 + 1, 'z', 'a', 'm'), -n"),
            ("a year, b time", "1990 + n % 4, SEC_TO_TIME(n * 30)"),
        ],
    );
}

/// With NO PAD a tab sorts after the end of the text, and with padding before it.
#[test]
fn mysql_fixed_text_that_is_not_padded() {
    let values = r"CONCAT(n DIV 3, ELT(n % 3 + 1, '', '\t', 'a'))";
    let (server, shared) = (MysqlServer::start_mysql(&[]), Origin::mysql());
    for origin in [Origin::of(Store::Mysql(server.database("shop"))), shared] {
        let is_mariadb = matches!(&origin.database, Store::Mysql(it) if it.is_mariadb());
        let collation = if is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_ai_ci" };
        let column = format!("a char(20) COLLATE {collation}");
        let shifted = [0, 1, 2].map(|by| values.replace("(n ", &format!("((n + {by}) ")));
        each_row_comes_once(&origin, &shifted.each_ref().map(|values| (&*column, &**values)));
    }
}

#[test]
fn sqlite() {
    let text = "substr('éEfA_', n % 5 + 1, 1) || n";
    let mixed = "CASE n % 4 WHEN 0 THEN n WHEN 1 THEN n / 7.0 + 0.01 WHEN 2 THEN '0' || n
                 ELSE randomblob(9) END";
    each_row_comes_once(
        &Origin::sqlite(),
        &[
            ("a text COLLATE NOCASE", text),
            ("a text", text),
            ("a blob", "randomblob(9)"),
            ("a real", "n / 7.0"),
            ("a numeric", "(n - 900) / 4.0"),
            ("a", mixed),
            ("a boolean, b text COLLATE RTRIM", &format!("n % 9 = 0, {text}")),
        ],
    );
}
