//! For every column type, the load and the log give what a `SELECT` does.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fixtures::{Pair, Store};
use crate::support::Rows;

const ROWS: usize = 100;

struct Case {
    declared: &'static str,
    random: &'static str,
    extremes: Vec<&'static str>,
}

impl Case {
    fn all(source: &Store) -> Vec<Self> {
        let is_mariadb = matches!(source, Store::Mysql(server) if server.is_mariadb());
        let [ours, other] =
            if is_mariadb { ["MariaDB ", "MySQL "] } else { ["MySQL ", "MariaDB "] };
        let lines = include_str!("every_type.txt").lines();
        let case = |line: &'static str| {
            let parts: Vec<_> = line.trim_start_matches(ours).split(" | ").collect();
            Self { declared: parts[0], random: parts[1], extremes: parts[2..].to_vec() }
        };
        lines.filter(|line| !line.starts_with('#') && !line.starts_with(other)).map(case).collect()
    }

    fn value(&self, row: usize, random: &mut StdRng) -> String {
        match self.extremes.get(row) {
            Some(extreme) => (*extreme).to_owned(),
            None if random.random_ratio(1, 10) => "NULL".to_owned(),
            None => (self.random.split('?').map(str::to_owned))
                .reduce(|before, after| format!("{before}{}{after}", random.random::<u64>()))
                .unwrap(),
        }
    }

    fn family(&self) -> &str {
        self.declared.split(['(', ' ']).next().unwrap()
    }

    /// SQL for all of a column's value as text, in our spelling.
    fn printed(&self, column: &str) -> String {
        let short = format!(
            "IF({column} LIKE '%.%', TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {column})), CONCAT({column}))"
        );
        match self.family() {
            "bit" | "year" | "int" => format!("CAST({column} + 0 AS DECIMAL(20))"),
            "float" | "double" => format!("CAST({column} AS DOUBLE)"),
            "time" | "datetime" => short,
            "timestamp" => format!("CONCAT({short}, '+00')"),
            "binary" | "varbinary" | "geometry" => format!("HEX({column})"),
            family if family.ends_with("blob") => format!("HEX({column})"),
            _ => column.to_owned(),
        }
    }

    /// A float has many spellings.
    fn comparable(&self, text: &str) -> String {
        match self.family() {
            "float" => (text.parse::<f64>().unwrap() as f32).to_string(),
            "double" => text.parse::<f64>().unwrap().to_string(),
            _ => text.to_owned(),
        }
    }
}

fn list(cases: &[Case], item: impl Fn(&str, &Case) -> String) -> String {
    let items = cases.iter().enumerate().map(|(at, case)| item(&format!("c{at}"), case));
    items.collect::<Vec<_>>().join(", ")
}

/// With no key, so that each value must also find its row.
fn definition(cases: &[Case]) -> String {
    let columns = list(cases, |name, case| format!("{name} {}", case.declared));
    format!("CREATE TABLE sample (id int, {columns})")
}

fn insert(source: &Store, cases: &[Case], first_id: usize) {
    let mut random = StdRng::seed_from_u64(1);
    let rows = (0..ROWS).map(|row| {
        let values: Vec<_> = cases.iter().map(|case| case.value(row, &mut random)).collect();
        format!("({}, {})", first_id + row, values.join(", "))
    });
    source.execute(&format!(
        "SET sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES'; INSERT INTO sample VALUES {}",
        rows.collect::<Vec<_>>().join(", ")
    ));
}

fn printed(store: &Store, cases: &[Case]) -> Rows {
    let columns = list(cases, |name, case| case.printed(name));
    store.rows(&format!("SELECT {columns} FROM sample ORDER BY id"))
}

#[track_caller]
fn assert_same(cases: &[Case], actual: &[Vec<Option<String>>], expected: &[Vec<Option<String>>]) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        for (at, case) in cases.iter().enumerate() {
            let value = |row: &[Option<String>]| row[at].as_ref().map(|text| case.comparable(text));
            assert_eq!(value(actual), value(expected), "{}", case.declared);
        }
    }
}

#[test]
fn the_load_and_the_log_spell_each_value_as_a_select_does() {
    let source = Store::mysql();
    let cases = Case::all(&source);
    let pair = Pair::between(source, Store::sqlite(), &definition(&cases));
    let texts = list(&cases, |name, _| format!("{name} text"));
    pair.target.execute(&format!("CREATE TABLE sample (id integer, {texts})"));
    for first_id in [0, ROWS] {
        insert(&pair.source, &cases, first_id);
        pair.pipeline.catch_up();
    }
    let names = list(&cases, |name, _| name.to_owned());
    let arrived = pair.target.rows(&format!("SELECT {names} FROM sample ORDER BY id"));
    assert_same(&cases, &arrived, &printed(&pair.source, &cases));
    assert!(arrived[..ROWS] == arrived[ROWS..], "the load and the log differ in a spelling");
}

#[test]
fn a_table_of_the_same_types_takes_and_finds_each_value() {
    let source = Store::mysql();
    let cases = Case::all(&source);
    let pair = Pair::between(source, Store::mysql(), &definition(&cases));
    // MySQL's own type would change some of these floats, and so is refused them.
    pair.target.execute(&definition(&cases).replace(" json", " longtext"));
    insert(&pair.source, &cases, 0);
    pair.pipeline.catch_up();
    insert(&pair.source, &cases, ROWS);
    pair.source.execute(&format!("DELETE FROM sample WHERE id < {ROWS}"));
    pair.pipeline.catch_up();
    assert_same(&cases, &printed(&pair.target, &cases), &printed(&pair.source, &cases));
}
