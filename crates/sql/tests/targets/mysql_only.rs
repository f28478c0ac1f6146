//! What MySQL would get wrong if left to itself: definitions that commit, collations that merge
//! keys, and values that it changes without an error.

use afterimage_model::{Digits, Occupancy, Type};

use crate::bench::{Bench, commit};
use crate::events::{INT, Source, TEXT};

#[test]
fn a_definition_commits_none_of_the_rows_before_it() {
    let bench = Bench::mysql();
    let old = Source::new("item", &[("*id", INT), ("gone", TEXT)]);
    let new = Source::new("item", &[("*id", INT), ("state", TEXT)]);
    let other = Source::new("other", &[("n", INT)]);
    bench.apply(&[old.insert("1|a")]);
    let events = [old.insert("2|b"), other.insert("7"), old.alter(&new, "_|x"), new.insert("3|y")];

    bench.claimed(&[]).apply(&events).unwrap();
    assert_eq!(bench.table("item"), ["1|a|~"]);
    assert_eq!(bench.table("other"), [""; 0]);

    bench.apply(&events);
    assert_eq!(bench.table("item"), ["1|x", "2|x", "3|y"]);
    assert_eq!(bench.table("other"), ["7"]);
    bench.apply(&[other.drop_table()]);
    assert_eq!(bench.table_names(), ["afterimage_checkpoint", "item"]);
}

#[test]
fn a_drop_waits_for_its_commit() {
    let (bench, t) = (Bench::mysql(), Source::new("item", &[("*id", INT)]));
    bench.apply(&[t.insert("1")]);
    bench.claimed(&[]).apply(&[t.drop_table()]).unwrap();
    bench.apply(&[t.insert("2")]);
    assert_eq!(bench.table("item"), ["1", "2"]);
    bench.apply(&[t.drop_table(), t.create(Occupancy::MustBeEmpty), t.insert("3")]);
    assert_eq!(bench.table("item"), ["3"]);
}

#[test]
fn a_table_left_by_a_removed_pipeline_is_not_its_successors_to_drop() {
    let (bench, t) = (Bench::mysql(), Source::new("item", &[("*id", INT)]));
    bench.apply(&[t.insert("1")]);
    bench.connect("default", &[]).delete_checkpoint().unwrap();
    bench.apply(&[t.insert("2"), t.drop_table()]);
    assert_eq!(bench.table("item"), ["1", "2"]);
}

#[test]
fn keys_that_differ_in_case_accent_or_padding_stay_apart() {
    let (bench, t) = (Bench::mysql(), Source::new("word", &[("*id", TEXT), ("n", INT)]));
    bench.apply(&["a|1", "A|2", "á|3", "a |4"].map(|row| t.insert(row)));
    bench.apply(&[t.delete("A"), t.update("a ", "_|5")]);
    assert_eq!(bench.table("word"), ["a |5", "a|1", "á|3"]);

    bench.execute("CREATE TABLE folded (id varchar(5) PRIMARY KEY, n int)");
    let t = Source::new("folded", &[("*id", TEXT), ("n", INT)]);
    bench.refuses(&[t.insert("a|1"), t.insert("A|2")], &["folded (id=A)", "binary collation"]);
}

#[test]
fn long_numbers_are_not_compared_as_floats() {
    let key = Type::Decimal(Some(Digits { precision: 30, scale: 0 }));
    let (bench, t) = (Bench::mysql(), Source::new("big", &[("*id", key)]));
    let [first, second] = ["123456789012345678901234567890", "123456789012345678901234567891"];
    bench.apply(&[t.insert(first), t.insert(second), t.delete(first)]);
    assert_eq!(bench.table("big"), [second]);
}

#[test]
fn a_value_that_the_server_would_change_quietly_is_refused() {
    let bench = Bench::mysql();
    let mut target = bench.claimed(&[]);
    let cases = [
        ("decimal(5,2)", "1.234"),
        ("tinyint unsigned", "256"),
        ("float(5,2)", "1.125"),
        ("double", "NaN"),
        ("datetime", "2024-01-01 00:00:00.5"),
        ("time", "-100:00:00.5"),
        ("date", "infinity"),
        ("date", "0044-03-15 BC"),
        ("timestamp NULL", "1969-01-01 00:00:00+00"),
        ("year", "24"),
        ("varchar(2)", "ab "),
        ("char(5)", "ab "),
        ("varchar(5) CHARSET latin1", "山"),
        ("binary(3)", "FF"),
        ("enum('2','1')", "3"),
        ("enum('a','b')", "1"),
        ("set('x','y')", "y,x"),
        ("int AUTO_INCREMENT UNIQUE", "~"),
    ];
    for (number, (declared, value)) in cases.into_iter().enumerate() {
        let name = format!("t{number}");
        bench.execute(&format!("CREATE TABLE {name} (id int PRIMARY KEY, v {declared})"));
        let row = Source::new(&name, &[("*id", INT), ("v", TEXT)]).insert(&format!("1|{value}"));
        let error = commit(&mut *target, &[row]).expect_err(declared).to_string();
        assert!(error.contains(&format!("{name} (id=1)")) && error.contains("fix:"), "{error}");
        target.claim().unwrap();
    }
}

#[test]
fn no_number_in_json_is_rounded() {
    let (bench, t) = (Bench::mysql(), Source::new("doc", &[("*id", INT), ("body", Type::Json)]));
    bench.execute("CREATE TABLE doc (id int PRIMARY KEY, body json)");
    let kept = r#"1|[0.1, true, 18446744073709551615, "\"0.12345678901234567890"]"#;
    bench.apply(&[t.insert(kept)]);
    assert_eq!(bench.table("doc"), [kept]);

    let long = r#"2|["\\", 16077833901.151697]"#;
    if bench.rows("SELECT VERSION()")[0].contains("MariaDB") {
        bench.apply(&[t.insert(long)]);
        assert_eq!(bench.table("doc"), [kept, long]);
    } else {
        bench.refuses(&[t.insert(long)], &["doc (id=2): column body", "rounded"]);
    }
    let keyless = Source::new("note", &[("body", Type::Json)]);
    bench.execute("CREATE TABLE note (body json)");
    bench.apply(&[keyless.insert("[0.1]"), keyless.insert("[0.2]"), keyless.delete("[0.1]")]);
    assert_eq!(bench.table("note"), ["[0.2]"]);
}

#[test]
fn a_table_with_no_transactions_is_refused() {
    let bench = Bench::mysql();
    bench.execute("CREATE TABLE item (id int PRIMARY KEY) ENGINE MyISAM");
    let row = Source::new("item", &[("*id", INT)]).insert("1");
    bench.refuses(&[row], &["MyISAM", "ENGINE = InnoDB"]);
}

#[test]
fn a_row_too_large_for_a_packet_names_the_setting() {
    let (bench, t) = (Bench::mysql(), Source::new("item", &[("*id", INT), ("body", TEXT)]));
    let limit = bench.rows("SELECT @@max_allowed_packet")[0].parse().unwrap();
    let row = t.insert(&format!("1|{}", "x".repeat(limit)));
    bench.refuses(&[row], &["item (id=1)", "SET GLOBAL max_allowed_packet"]);
}

#[test]
fn a_reload_compares_mysqls_own_types_and_evicts_by_a_prefix() {
    let bench = Bench::mysql();
    bench.execute(
        "CREATE TABLE t (id int PRIMARY KEY, code text, size enum('s', 'm'), tags set('a', 'b'),
                         doc json, year year, at timestamp NULL, padded char(3), writes int DEFAULT 0,
                         UNIQUE (code(2)));
         CREATE TRIGGER counted BEFORE UPDATE ON t FOR EACH ROW SET NEW.writes = OLD.writes + 1",
    );
    let t = Source::untyped("t", &["*id", "code", "size", "tags", "doc", "year", "at", "padded"]);
    let rest = "2024|2024-01-01 00:00:00|a";
    let row = |start: &str| format!("{start}|{rest}");
    let old = ["1|aa|s|a|[1]", "2|bb|s|a|[1]", "3|cc|s|a|[1]", "4|dd|s|a|[1]", "5|ee1|s|a|[1]"];
    bench.apply(&old.map(|it| t.insert(&row(it))));
    let new = ["1|aa|s|a|[1]", "2|bb|m|a|[1]", "3|cc|s|a,b|[1]", "4|dd|s|a|[1.0]", "6|ee2|s|a|~"];
    bench.apply(&t.reload(&new.map(row)));
    assert_eq!(bench.rows("SELECT id, writes FROM t"), ["1|0", "2|1", "3|1", "4|1", "6|0"]);
}
