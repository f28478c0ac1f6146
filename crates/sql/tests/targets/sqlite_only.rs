//! What is peculiar to SQLite.

use afterimage_engine::{Checkpoint, Lease};
use afterimage_model::{ErrorKind, Type};

use crate::bench::Bench;
use crate::events::{INT, Source, TEXT};

const DECIMAL: Type = Type::Decimal(None);

/// A source's type and value, the column's declared type (`new` to have it made), and what is
/// stored, or `None` for a refusal.
const VALUES: &[(Type, &str, &str, Option<&str>)] = &[
    (Type::BigInt, "9007199254740993", "new", Some("integer|9007199254740993")),
    (Type::Boolean, "true", "new", Some("integer|1")),
    (Type::Double, "5e-324", "new", Some("real|5e-324")),
    (Type::Double, "-Infinity", "new", Some("real|-inf")),
    (Type::Double, "NaN", "new", Some("text|NaN")),
    (
        DECIMAL,
        "0.100000000000000000000000000000000000000010",
        "new",
        Some("text|0.100000000000000000000000000000000000000010"),
    ),
    (Type::Binary, "00FF", "new", Some("blob|[0, 255]")),
    (Type::Binary, "", "new", Some("blob|[]")),
    (Type::Json, "null", "new", Some("text|null")),
    (Type::Untyped, "007", "new", Some("text|007")),
    (TEXT, "a\0b", "new", Some("text|a\0b")),
    (Type::Date, "0044-03-15 BC", "DATE", Some("text|0044-03-15 BC")),
    (DECIMAL, "0.99", "NUMERIC(10,2)", Some("real|0.99")),
    (DECIMAL, "1234567890123456789.01", "NUMERIC(30,2)", None),
    (DECIMAL, "98765432109876543211", "INTEGER", None),
    (TEXT, "7", "INTEGER", Some("integer|7")),
    (TEXT, "007", "INTEGER", None),
    (TEXT, "1e3", "STRING", None),
    (Type::Untyped, "007", "STRING", None),
    (Type::Untyped, "007", "INTEGER", Some("integer|7")),
    (Type::Untyped, "false", "INTEGER", Some("integer|0")),
    (Type::Untyped, "0a", "BLOB", Some("blob|[10]")),
    (Type::Untyped, "1.50", "", Some("text|1.50")),
];

#[test]
fn a_value_is_stored_exactly_or_refused() {
    let bench = Bench::sqlite();
    for (number, &(ty, value, declared, stored)) in VALUES.iter().enumerate() {
        let name = format!("t{number}");
        if declared != "new" {
            bench.execute(&format!("CREATE TABLE {name} (v {declared})"));
        }
        let t = Source::new(&name, &[("v", ty)]);
        let Some(stored) = stored else {
            bench.refuses(&[t.insert(value)], &["column v", value, declared]);
            continue;
        };
        assert_eq!(bench.apply(&[t.insert(value), t.insert(value), t.delete(value)]), []);
        assert_eq!(bench.rows(&format!("SELECT typeof(v), v FROM {name}")), [stored]);
    }
}

#[test]
fn no_file_is_left_until_the_pipeline_is_claimed() {
    let bench = Bench::sqlite();
    let mut target = bench.connect("default", &[]);
    assert_eq!(
        (target.lease(), target.read_checkpoint()),
        (Ok(Lease::Held), Ok(Checkpoint::default()))
    );
    target.delete_checkpoint().unwrap();
    drop(target);
    assert_eq!(bench.file().parent().unwrap().read_dir().unwrap().count(), 0);
}

#[test]
fn only_a_file_that_we_create_is_put_in_wal_mode() {
    let (new, old) = (Bench::sqlite(), Bench::sqlite());
    old.execute("CREATE TABLE theirs (a)");
    for (bench, mode) in [(new, "wal"), (old, "delete")] {
        bench.apply(&[]);
        assert_eq!(bench.rows("PRAGMA journal_mode"), [mode]);
    }
}

#[test]
fn a_busy_file_is_a_transient_error() {
    let bench = Bench::sqlite();
    let mut writer = bench.claimed(&[]);
    writer.apply(&[]).unwrap();
    assert_eq!(bench.connect("other", &[]).claim().unwrap_err().kind(), ErrorKind::Transient);
}

#[test]
fn a_file_that_is_no_database_is_left_alone() {
    let (bench, content) = (Bench::sqlite(), "a ledger kept as plain text\n".repeat(10));
    std::fs::write(bench.file(), &content).unwrap();
    let error = bench.connect("default", &[]).claim().unwrap_err();
    assert!(error.to_string().contains("copy.db: file is not a database"), "{error}");
    assert_eq!(std::fs::read_to_string(bench.file()).unwrap(), content);
}

#[test]
fn an_overwrite_restores_defaults_however_they_are_spelled() {
    let bench = Bench::sqlite();
    bench.execute(
        r#"CREATE TABLE t (id INT PRIMARY KEY, a DEFAULT b, b DEFAULT "a", c DEFAULT (1 + 1)) WITHOUT ROWID"#,
    );
    let t = Source::new("t", &[("*id", INT), ("a", TEXT), ("b", TEXT), ("c", TEXT)]);
    bench.apply(&[t.insert("1|x|y|z"), t.insert("1"), t.insert("2")]);
    assert_eq!(bench.table("t"), ["1|b|a|2", "2|b|a|2"]);
}
