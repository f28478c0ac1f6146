//! Every type, read back by DuckDB.

use afterimage_testbed::duckdb;

use crate::fixtures::{Lake, expect};
use crate::support::Store;

/// Each column's type in PostgreSQL and in DuckDB, and two values that both print alike.
const TYPES: &[(&str, &str, [&str; 2])] = &[
    ("boolean", "BOOLEAN", ["true", "false"]),
    ("smallint", "SMALLINT", ["-32768", "32767"]),
    ("integer", "INTEGER", ["-2147483648", "2147483647"]),
    ("bigint", "BIGINT", ["-9223372036854775808", "9223372036854775807"]),
    ("numeric(9,2)", "DECIMAL(9,2)", ["-9999999.99", "0.05"]),
    ("numeric(18,0)", "DECIMAL(18,0)", ["999999999999999999", "-1"]),
    (
        "numeric(38,10)",
        "DECIMAL(38,10)",
        ["-9999999999999999999999999999.9999999999", "1.0000000001"],
    ),
    ("numeric(50,2)", "VARCHAR", ["123456789012345678901234567890123456789012345678.91", "NaN"]),
    ("numeric", "VARCHAR", ["1.50", "0.000000000000000000000000000000000000000001"]),
    ("real", "FLOAT", ["0.1", "-3.4028235e+38"]),
    ("double precision", "DOUBLE", ["0.30000000000000004", "5e-324"]),
    ("text", "VARCHAR", ["", "=1+1, \"größer\"\n😀"]),
    ("varchar(5)", "VARCHAR", [" a ", "NULL"]),
    ("date", "DATE", ["0001-01-01", "10000-02-29"]),
    ("time", "TIME", ["00:00:00", "23:59:59.999999"]),
    ("timestamp", "TIMESTAMP", ["1969-12-31 23:59:59.000001", "9999-12-31 23:59:59.999999"]),
    ("timestamp(0)", "TIMESTAMP", ["1582-10-10 00:00:00", "2038-01-19 03:14:08"]),
    (
        "timestamptz",
        "TIMESTAMP WITH TIME ZONE",
        ["2024-02-29 12:00:00.5+00", "1900-01-01 00:00:00+00"],
    ),
    (
        "uuid",
        "UUID",
        ["00000000-0000-0000-0000-000000000001", "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"],
    ),
    ("json", "JSON", ["{\"b\": 1.0, \"a\": null}", "[]"]),
    ("integer[]", "VARCHAR", ["{1,NULL}", "{}"]),
    ("interval", "VARCHAR", ["1 year 2 mons", "-00:00:01"]),
];

/// The first row is loaded, the second is streamed, and the third has only NULLs.
fn deliver_every_type(lake: &Lake) {
    let columns = TYPES.iter().enumerate().map(|(at, (ty, ..))| format!(", c{at} {ty}"));
    let insert = |row: usize| {
        let values =
            String::from_iter(TYPES.iter().map(|(.., values)| format!(", '{}'", values[row])));
        format!("INSERT INTO t VALUES ({row}{values})")
    };
    lake.deliver(&[
        &format!("CREATE TABLE t (id int PRIMARY KEY{})", String::from_iter(columns)),
        &insert(0),
    ]);
    lake.deliver(&[&insert(1), "INSERT INTO t VALUES (2)"]);
}

#[track_caller]
fn assert_has_every_value(files: &str) {
    let rows = duckdb::rows(&format!("SELECT COLUMNS('^c[0-9]') FROM {files} ORDER BY id"));
    let row = |at: usize| {
        Vec::from_iter(TYPES.iter().map(|(.., it)| it.get(at).map(|it| (*it).to_owned())))
    };
    assert_eq!(rows, [0, 1, 2].map(row));
}

#[test]
fn parquet_has_real_types_and_the_sources_values_under_each_compression() {
    for compression in ["snappy", "zstd", "gzip", "none"] {
        let lake = Lake::new(Store::postgres(), "parquet")
            .set(&format!("parquet.compression={compression}"));
        deliver_every_type(&lake);
        assert_has_every_value(&lake.parquet("public.t"));
        let stamps =
            ["VARCHAR", "TIMESTAMP WITH TIME ZONE", "VARCHAR", "VARCHAR", "BIGINT", "VARCHAR"];
        let types = Vec::from_iter(
            ["INTEGER"].into_iter().chain(TYPES.iter().map(|it| it.1)).chain(stamps),
        );
        expect(
            &format!("SELECT column_type FROM (DESCRIBE FROM {})", lake.parquet("public.t")),
            &types,
        );
        expect(
            &format!(
                "SELECT stats_min_value, stats_max_value, stats_null_count, lower(compression)
                 FROM parquet_metadata('{}') WHERE path_in_schema IN ('id', 'c4')",
                lake.files("public.t")[1]
            ),
            &["1|2|0", "0.05|0.05|1"]
                .map(|it| format!("{it}|{}", compression.replace("none", "uncompressed")))
                .each_ref()
                .map(|it| &**it),
        );
    }
}

#[test]
fn csv_has_the_sources_values_under_each_compression() {
    for compression in ["none", "gzip", "zstd"] {
        let lake = Lake::new(Store::postgres(), "csv").set("csv.formulas=keep");
        let lake = lake.set(&format!("folder.compression={compression}"));
        deliver_every_type(&lake);
        let types =
            Vec::from_iter(TYPES.iter().enumerate().map(|(at, it)| format!("c{at}: '{}'", it.1)))
                .join(", ");
        let files = lake.folder.path("out/public.t/*");
        assert_has_every_value(&format!(
            "read_csv('{files}', allow_quoted_nulls = false, types = {{{types}}})"
        ));
    }
}

#[test]
fn values_that_duckdb_prints_otherwise_are_the_same_too() {
    let fill = "CREATE TABLE t (id int PRIMARY KEY, b bytea, d date, t timestamp, f float8, c char(3), n numeric(2,4));
                INSERT INTO t VALUES (1, '\\x00ff41', '0044-03-15 BC', '0001-01-01 01:02:03 BC', 'NaN', 'a', 0.0012),
                                     (2, '', NULL, NULL, '-Infinity', '', -0.0099)";
    let lake = Lake::new(Store::postgres(), "parquet");
    lake.deliver(&[fill]);
    expect(
        &format!("SELECT hex(b), d, t, f, c, n FROM {}", lake.parquet("public.t")),
        &[
            "00FF41|0044-03-15 (BC)|0001-01-01 (BC) 01:02:03|nan|a  |0.0012",
            "|NULL|NULL|-inf|   |-0.0099",
        ],
    );
    let lake = Lake::new(Store::postgres(), "csv");
    lake.deliver(&[fill]);
    let files = format!("read_csv('{}', all_varchar = true)", lake.files("public.t")[0]);
    expect(
        &format!("SELECT hex(unhex(b[3:])), d, f::DOUBLE FROM {files}"),
        &["00FF41|0044-03-15 BC|nan", "|NULL|-inf"],
    );
}

#[test]
fn mysqls_and_sqlites_types_arrive_too() {
    let lake = Lake::new(Store::mysql(), "parquet");
    lake.deliver(&["CREATE TABLE t (id int unsigned PRIMARY KEY, big bigint unsigned, at datetime(3), e enum('x'), y year);
                    INSERT INTO t VALUES (4294967295, 18446744073709551615, '2024-01-02 03:04:05.678', 'x', 2155)"]);
    let subfolder = lake.manifests()[0]["files"][0]["path"]
        .as_str()
        .unwrap()
        .split('/')
        .next()
        .unwrap()
        .to_owned();
    expect(
        &format!("SELECT id, big, \"at\", e, y FROM {}", lake.parquet(&subfolder)),
        &["4294967295|18446744073709551615|2024-01-02 03:04:05.678|x|2155"],
    );
    let lake = Lake::new(Store::sqlite(), "parquet");
    lake.deliver(&["CREATE TABLE t (id integer PRIMARY KEY, r real, b blob, s text); INSERT INTO t VALUES (1, 0.5, x'AB', 'é')"]);
    expect(&format!("SELECT id, r, hex(b), s FROM {}", lake.parquet("t")), &["1|0.5|AB|é"]);
}

#[test]
fn a_value_that_parquet_cannot_hold_is_named_and_a_rule_sends_it_as_text() {
    for (ty, value) in [
        ("numeric(5,2)", "NaN"),
        ("date", "infinity"),
        ("time", "24:00:00"),
        ("timestamptz", "-infinity"),
        ("timestamp", "294276-01-01 00:00:00"),
    ] {
        let lake = Lake::new(Store::postgres(), "parquet");
        lake.source.execute(&format!("CREATE TABLE t (id int PRIMARY KEY, v {ty}); INSERT INTO t VALUES (6, NULL), (7, '{value}')"));
        assert!(lake.pipeline.verb("check").run().stdout.contains(value));
        lake.pipeline.refuses(&[
            "public.t (id=7): column v: Parquet's",
            value,
            "mask = { v = \"CAST(v AS text)\" }",
        ]);
        assert_eq!(lake.files("public.t"), [""; 0]);
        let rules = lake
            .folder
            .write("rules.toml", "[[rules]]\ntable = \"t\"\nmask = { v = \"CAST(v AS text)\" }");
        lake.pipeline.with(&["--config", &rules]).catch_up();
        expect(
            &format!("SELECT v FROM {} WHERE _operation = 'load'", lake.parquet("public.t")),
            &["NULL", value],
        );
    }
}

#[test]
fn the_rule_that_the_error_gives_works_for_an_odd_name() {
    let lake = Lake::new(Store::postgres(), "parquet");
    lake.source.execute(r#"CREATE TABLE t (id int PRIMARY KEY, "ends ""on""" date); INSERT INTO t VALUES (1, 'infinity')"#);
    let log = lake.pipeline.refuses(&["cannot hold"]).stderr;
    let rule = format!("[[rules]]\ntable = \"t\"\n{}", &log[log.find("mask = ").unwrap()..]);
    lake.pipeline.with(&["--config", &lake.folder.write("rules.toml", rule)]).catch_up();
    expect(&format!("SELECT #2 FROM {} WHERE id = 1", lake.parquet("public.t")), &["infinity"]);
}
