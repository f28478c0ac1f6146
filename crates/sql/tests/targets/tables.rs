//! How tables and columns are found and made.

use afterimage_model::{Occupancy, Type};

use crate::bench::Bench;
use crate::events::{INT, Source, TEXT};

on_every_database![
    many_tables_are_created_together_and_a_bad_one_is_named,
    a_load_makes_its_table_and_wants_it_empty,
    columns_and_the_key_may_be_learned_late,
    a_clear_needs_no_columns,
    names_match_in_another_case,
    names_are_never_run,
    two_tables_never_share_one,
    reserved_names_and_views_are_refused,
    generated_columns_are_left_to_the_target,
    a_value_that_the_column_would_change_is_refused,
];

fn a_load_makes_its_table_and_wants_it_empty(bench: &Bench) {
    let t = Source::new("item", &[("*id", INT)]);
    bench.apply(&[t.create(Occupancy::MustBeEmpty)]);
    assert_eq!(bench.table_names(), ["afterimage_checkpoint", "item"]);
    bench.apply(&[t.create(Occupancy::MustBeEmpty), t.insert("1"), t.insert("1")]);
    bench.refuses(&[t.create(Occupancy::MustBeEmpty)], &["item already has rows", "--reload"]);
    bench.apply(&[t.create(Occupancy::Any), t.clear(), t.insert("2")]);
    assert_eq!(bench.table("item"), ["2"]);
}

fn columns_and_the_key_may_be_learned_late(bench: &Bench) {
    let first = Source::untyped("item", &["id"]);
    let later = Source::untyped("item", &["*id", "name"]);
    bench.apply(&[first.insert("1"), later.insert("2|b"), first.insert("3"), later.insert("3|c")]);
    assert_eq!(bench.table("item"), ["1|~", "2|b", "3|c"]);
}

fn a_clear_needs_no_columns(bench: &Bench) {
    let unknown = Source::untyped("item", &[]);
    bench.apply(&[unknown.clear()]);
    assert_eq!(bench.table_names(), ["afterimage_checkpoint"]);
    bench.refuses(&[unknown.insert("_")], &["item", "no columns"]);
    let known = Source::untyped("item", &["*id"]);
    bench.apply(&[unknown.clear(), known.insert("1"), unknown.clear(), known.insert("2")]);
    assert_eq!(bench.table("item"), ["2"]);
}

fn names_match_in_another_case(bench: &Bench) {
    bench.execute("CREATE TABLE cust (customer varchar(9) PRIMARY KEY, nam text)");
    bench.apply(&[Source::untyped("CUST", &["NAM", "*CUSTOMER", "Region"]).insert("Ada|A|N")]);
    assert_eq!(bench.table_names(), ["afterimage_checkpoint", "cust"]);
    assert_eq!(bench.rows(r#"SELECT customer, nam, "Region" FROM cust"#), ["A|Ada|N"]);
}

fn names_are_never_run(bench: &Bench) {
    let t = Source::untyped("a\"; DROP TABLE b; --", &["*select", "it's \"$1\" ?"]);
    bench.apply(&[t.insert("1|');--"), t.insert("2|x"), t.update("2", "_|\""), t.insert("1|'")]);
    assert_eq!(bench.table(r#""a""; DROP TABLE b; --""#), ["1|'", "2|\""]);
    bench.refuses(&[Source::untyped("t", &["a\0b"]).insert("1")], &["cannot be a name"]);
}

fn two_tables_never_share_one(bench: &Bench) {
    bench.apply(&[Source::untyped("item", &["*id"]).insert("1")]);
    let rival = Source::untyped("public.item", &["*id"]);
    bench.refuses(&[rival.insert("2")], &["public.item", "would share", "--tables"]);

    let twins = [Source::untyped("ITEM", &["*id"]), Source::untyped("pair", &["a", "A"])];
    if bench.is_postgres() {
        bench.apply(&[twins[0].insert("3"), twins[1].insert("4|5")]);
        assert_eq!([bench.table("\"ITEM\""), bench.table("pair")], [["3"], ["4|5"]]);
    } else {
        bench.refuses(&[twins[0].insert("3")], &["ITEM", "would share"]);
        bench.refuses(&[twins[1].insert("4|5")], &["a and A are one name"]);
    }
    assert_eq!(bench.table("item"), ["1"]);
}

fn reserved_names_and_views_are_refused(bench: &Bench) {
    let system = match bench {
        Bench::Sqlite(_) => Some("x.SQLite_stat1"),
        Bench::Postgres(_) => Some("PG_catalog.pg_description"),
        Bench::Mysql(_) => None,
    };
    for name in system.into_iter().chain(["x.Afterimage_Checkpoint"]) {
        bench.refuses(&[Source::untyped(name, &[]).clear()], &[name, "reserved"]);
    }
    bench.execute("CREATE VIEW seen AS SELECT 1 AS id");
    bench.refuses(&[Source::untyped("seen", &["*id"]).insert("1")], &["not an ordinary table"]);
}

fn generated_columns_are_left_to_the_target(bench: &Bench) {
    bench.execute(
        "CREATE TABLE box (id integer PRIMARY KEY, w integer, w2 integer GENERATED ALWAYS AS (w * 2) STORED)",
    );
    let t = Source::new("box", &[("*id", INT), ("w", INT), ("w2", INT)]);
    bench.apply(&[t.insert("1|1|2"), t.insert("2|1"), t.insert("2|2"), t.update("1", "_|5|10")]);
    assert_eq!(bench.table("box"), ["1|5|10", "2|2|4"]);
}

fn a_value_that_the_column_would_change_is_refused(bench: &Bench) {
    bench.execute("CREATE TABLE item (id integer PRIMARY KEY, n bigint, x double precision)");
    let t = Source::new("item", &[("*id", INT), ("n", Type::Decimal(None)), ("x", Type::BigInt)]);
    bench.refuses(
        &[t.insert("1|1.5")],
        &["item (id=1): column n: \"1.5\" would be rounded", "fix:"],
    );
    bench.refuses(&[t.insert("2|1|9007199254740993")], &["item (id=2): column x", "rounded"]);
    bench.apply(&[t.insert("3|9007199254740993.00|~")]);
    assert_eq!(bench.table("item"), ["3|9007199254740993|~"]);
}

fn many_tables_are_created_together_and_a_bad_one_is_named(bench: &Bench) {
    let table = |name: &str| Source::new(name, &[("*id", INT), ("name", TEXT)]);
    let create = |sources: &[&Source]| {
        Vec::from_iter(sources.iter().map(|source| source.create(Occupancy::MustBeEmpty)))
    };
    bench.execute(
        "CREATE TABLE t7 (id int PRIMARY KEY); CREATE TABLE filled (id int);
         INSERT INTO filled VALUES (1); CREATE VIEW shown AS SELECT id FROM filled",
    );
    let columns = Vec::from_iter((0..2100).map(|at| format!("c{at}")));
    let wide = Source::new("wide", &Vec::from_iter(columns.iter().map(|it| (it.as_str(), INT))));
    bench.refuses(&create(&[&table("t0"), &wide]), &["wide: "]);
    bench.refuses(&create(&[&table("t0"), &table("shown")]), &["shown: ", "not an ordinary table"]);
    bench.refuses(&create(&[&table("t0"), &table("filled")]), &["filled already has rows"]);

    let sources = Vec::from_iter((0..120).map(|at| table(&format!("t{at}"))));
    let rows = sources.iter().zip(0..).map(|(source, at)| source.insert(&format!("{at}|a")));
    bench.apply(&[create(&Vec::from_iter(&sources)), rows.collect()].concat());
    assert_eq!(["t0", "t7", "t119"].map(|it| bench.table(it)), [["0|a"], ["7|a"], ["119|a"]]);
    bench.apply(&Vec::from_iter(sources.iter().map(Source::drop_table)));
    let left = bench.table_names().into_iter().filter(|name| name.starts_with('t'));
    assert_eq!(Vec::from_iter(left), ["t7"]);
}
