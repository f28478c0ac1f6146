//! Values in PostgreSQL, by each of the three ways that they can travel.

use afterimage_model::{Column, Digits, Type};

use crate::bench::Bench;
use crate::events::{INT, Source, TEXT, postgres_column};

/// Enough rows for `COPY` and for arrays.
const MANY: usize = 40;

/// A source's type, the PostgreSQL type that it names if any, and a value as PostgreSQL prints it.
const VALUES: &[(Type, &str, &str)] = &[
    (Type::BigInt, "", "9007199254740993"),
    (Type::Decimal(None), "", "0.100000000000000000000000000000000000000010"),
    (Type::Decimal(None), "", "Infinity"),
    (Type::Decimal(Some(Digits { precision: 5, scale: 2 })), "", "NaN"),
    (Type::Double, "", "5e-324"),
    (Type::Double, "", "NaN"),
    (Type::Real, "", "-0"),
    (Type::Real, "", "0.1"),
    (Type::Char(4), "", "ab  "),
    (Type::Text(Some(9)), "", "\\\t\r\n\"'🚲"),
    (Type::Date, "", "0044-03-15 BC"),
    (Type::Time(7), "", "24:00:00"),
    (Type::Timestamp(6), "", "infinity"),
    (Type::TimestampTz(3), "", "2024-01-01 00:00:00.5+00"),
    (Type::Json, "", "{ \"a\":1, \"a\":2 }"),
    (Type::Json, "jsonb", "{\"k\": 98765432109876543211}"),
    (Type::Json, "jsonb", "null"),
    (Type::Other, "integer[]", "{{1,2},{3,4}}"),
    (Type::Other, "character(2)[]", "{\"a \",NULL}"),
    (Type::Other, "bit(3)", "101"),
    (Type::Other, "xml", "<a b='1'>c</a>"),
    (Type::Other, "point", "(1.5,2)"),
    (Type::Other, "interval", "1 mon -2 days"),
];

#[test]
fn values_arrive_exactly_and_find_their_keyless_row() {
    let bench = Bench::postgres();
    let column = |(number, &(ty, name, _)): (usize, &(Type, &str, &str))| match name {
        "" => Column::new(format!("c{number}"), ty),
        name => postgres_column(&format!("c{number}"), ty, name),
    };
    let mut columns: Vec<_> = VALUES.iter().enumerate().map(column).collect();
    columns.extend([Column::new("bytes", Type::Binary), Column::new("flag", Type::Boolean)]);
    let values = VALUES.iter().map(|&(.., value)| value).collect::<Vec<_>>().join("|");
    let (sent, stored) = (format!("{values}|005CFF|true"), format!("{values}|\\x005cff|t"));

    let keyless = Source::of("keyless", columns.clone());
    let statements = |table| bench.rows(&format!("SELECT DISTINCT cmin::text FROM {table}")).len();
    bench.apply(&vec![keyless.insert(&sent); MANY]);
    assert_eq!(statements("keyless"), 1);
    assert_eq!(
        bench.apply(&[keyless.delete(&sent), keyless.delete(&sent), keyless.insert(&sent)]),
        []
    );
    assert_eq!(bench.table("keyless"), [stored.as_str(); MANY - 1]);

    columns.insert(0, Column::new("*id", INT));
    let keyed = Source::of("keyed", columns);
    let ids = || (10..10 + MANY).map(|id| id.to_string());
    bench.apply(&ids().map(|id| keyed.insert(&id)).collect::<Vec<_>>());
    bench.apply(&ids().map(|id| keyed.update(&id, &format!("_|{sent}"))).collect::<Vec<_>>());
    assert_eq!(statements("keyed"), 1);
    assert_eq!(bench.table("keyed"), ids().map(|id| format!("{id}|{stored}")).collect::<Vec<_>>());
}

#[test]
fn a_keyless_change_tells_equal_values_apart_and_keeps_to_one_partition() {
    let bench = Bench::postgres();
    bench.execute(
        "CREATE TABLE t (p int, n numeric, x float8) PARTITION BY LIST (p);
         CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
         CREATE TABLE t2 PARTITION OF t DEFAULT;
         INSERT INTO t VALUES (1, 1.0, 0), (1, 1.00, '-0'), (1, 1.00, 0), (2, 1, 1), (2, 2, 2), (2, 3, 3)",
    );
    let t = Source::new("t", &[("p", INT), ("n", Type::Decimal(None)), ("x", Type::Double)]);
    bench.apply(&[t.delete("1|1.00|0"), t.update("2|1|1", "1")]);
    assert_eq!(bench.table("t"), ["1|1.00|-0", "1|1.0|0", "1|1|1", "2|2|2", "2|3|3"]);
}

#[test]
fn nothing_is_rounded_or_trimmed() {
    let bench = Bench::postgres();
    bench.execute("CREATE DOMAIN price AS numeric(5,2); CREATE TYPE mood AS ENUM ('ok')");
    bench.execute("CREATE TABLE version AS SELECT current_setting('server_version_num')");
    for (declared, held, refused) in [
        ("price", "1.23", "1.234"),
        ("varchar(2)", "ab", "ab "),
        ("timestamp(0)", "2024-01-01 00:00:01", "2024-01-01 00:00:00.5"),
        ("date", "2024-01-01", "2024-01-01 10:00:00"),
        ("real", "0.1", "16777217"),
        ("numeric(5,2)[]", "{1.23}", "{1.234}"),
        ("numeric(5,-2)", "1200", "1234"),
        ("interval(0)", "00:00:01", "00:00:00.5"),
        ("mood", "ok", "sad"),
    ] {
        if declared.contains('-') && bench.table("version")[0].starts_with("14") {
            continue; // A negative scale came with PostgreSQL 15.
        }
        bench.execute(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v {declared})"
        ));
        let t = Source::untyped("t", &["*id", "v"]);
        bench.apply(&[t.insert(&format!("1|{held}"))]);
        bench.refuses(&[t.update("1", &format!("_|{refused}"))], &["t (id=1): column v", "fix:"]);
        assert_eq!(bench.table("t"), [format!("1|{held}")]);
    }
}

#[test]
fn a_nul_follows_its_setting_in_keys_and_before_images_too() {
    let bench = Bench::postgres();
    for (policy, expected) in [("replace", "k\u{FFFD}|b\u{FFFD}"), ("strip", "k|b")] {
        for key in ["*k", "k"] {
            let name = format!("{policy}{}", key.len());
            let t = Source::new(&name, &[(key, TEXT), ("v", TEXT)]);
            let events = [t.insert("k\0|a\0"), t.update("k\0|a\0", "_|b\0")];
            bench.refuses(&events, &[&name, "column", "text.nul"]);
            assert_eq!(bench.try_apply(&[("text.nul", policy)], &events), Ok(vec![]));
            assert_eq!(bench.table(&name), [expected]);
        }
    }
}

#[test]
fn a_type_from_a_schema_file_is_never_run() {
    let t = Source::of("t", vec![postgres_column("v", Type::Other, "text DEFAULT version()")]);
    Bench::postgres().refuses(&[t.insert("_")], &["column v", "not the name of a PostgreSQL type"]);
}
