//! The tables in `docs/types.md` are true: each example goes out into the types that they name,
//! and comes back unchanged.

use crate::fixtures::Store;
use crate::support::{Afterimage, Rows};

/// The cells of each row of the table under `heading`.
fn documented(heading: &str) -> Vec<Vec<&'static str>> {
    let (_, section) = include_str!("../../../../docs/types.md").split_once(heading).unwrap();
    let table = section.lines().skip_while(|line| !line.starts_with('|'));
    let rows = table.take_while(|line| line.starts_with('|')).skip(2);
    rows.map(|row| row.split('`').skip(1).step_by(2).collect()).collect()
}

fn cells(map: &[Vec<&'static str>], at: usize) -> Vec<&'static str> {
    map.iter().map(|row| row[at]).collect()
}

fn copy(source: &Store, target: &Store) {
    Afterimage::replicate(source.url(), target.url()).with(&["--load", "only"]).catch_up();
}

/// Without the display widths that MariaDB adds to integers.
fn declared_types(store: &Store) -> Vec<String> {
    let plain = |[_, _, ty]: [String; 3]| match ty.split_once("int(") {
        Some((size, width)) if width != "1)" => format!("{size}int"),
        _ => ty,
    };
    store.columns().unwrap().into_iter().map(plain).collect()
}

/// A row of the map is the source's type, an example, and its type in each of `targets`. The
/// first of those is copied back, into a `twin` of the source.
fn assert_map_holds(heading: &str, [source, twin]: [Store; 2], targets: &[Store], read: Reader) {
    let map = documented(heading);
    let columns: Vec<_> =
        map.iter().enumerate().map(|(at, row)| format!("c{at} {}", row[0])).collect();
    let definition = format!("sample ({})", columns.join(", "));
    let examples = cells(&map, 1).join(", ");
    source.execute(&format!("CREATE TABLE {definition}; INSERT INTO sample VALUES ({examples})"));
    for (at, target) in targets.iter().enumerate() {
        copy(&source, target);
        assert_eq!(declared_types(target), cells(&map, 2 + at));
    }
    twin.execute(&match &targets[0] {
        Store::Mysql(copy) => {
            format!("CREATE SCHEMA {0}; CREATE TABLE {0}.{definition}", copy.name())
        }
        _ => format!("CREATE TABLE {definition}"),
    });
    copy(&targets[0], &twin);
    assert_eq!(read(&twin, map.len()), read(&source, map.len()));
}

type Reader = fn(&Store, usize) -> Rows;

#[test]
fn from_mysql_and_back() {
    let in_hex: Reader = |store, width| {
        let columns: Vec<_> = (0..width).map(|at| format!("HEX(CAST(c{at} AS BINARY))")).collect();
        store.rows(&format!("SELECT {} FROM sample", columns.join(", ")))
    };
    let targets = [Store::postgres(), Store::sqlite(), Store::mysql()];
    assert_map_holds("## From MySQL", [Store::mysql(), Store::mysql()], &targets, in_hex);
}

#[test]
fn from_postgres_and_back() {
    let (ends, targets) =
        ([Store::postgres(), Store::postgres()], [Store::mysql(), Store::sqlite()]);
    assert_map_holds("## From PostgreSQL", ends, &targets, |store, _| store.rows("TABLE sample"));
}
