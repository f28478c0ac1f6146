//! A filtered target against PostgreSQL's own `WHERE`.

use afterimage_testbed::Database;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fixtures::{database, pipeline};
use crate::support::{Afterimage, Folder};

/// Each is valid SQL too, and has a table of its own.
const FILTERS: [&str; 6] = [
    "amount > 0",
    "id <= 12",
    "NOT (desk = 'a' OR amount < -1.5)",
    "desk IS NULL OR booked >= '2025-01-03'",
    "amount * 2 - id <> 0 AND desk NOT IN ('b', 'cc')",
    "UPPER(LEFT(desk, 1)) = 'C' OR ABS(amount) = 2.50",
];

/// With `{}` for the table. The keys are few, so that rows often move in and out.
fn random_statement(random: &mut StdRng) -> String {
    let mut pick = |choices: &[&'static str]| choices[random.random_range(0..choices.len())];
    let amount = pick(&["NULL", "0", "2.5", "-2.50", "-1.5", "0.01", "11"]);
    let desk = pick(&["NULL", "''", "'a'", "'b'", "'cc'", "'Cd'"]);
    let booked = pick(&["NULL", "'2025-01-02'", "'2025-01-03'", "'infinity'", "'0044-03-15 BC'"]);
    let [id, other] = [(); 2].map(|()| random.random_range(1..=24));
    match random.random_range(0..10) {
        0..4 => format!(
            "INSERT INTO {{}} VALUES ({id}, {amount}, {desk}, {booked}) ON CONFLICT DO NOTHING"
        ),
        4 => format!("UPDATE {{}} SET amount = {amount} WHERE id % 5 = {id} % 5"),
        5 => format!("UPDATE {{}} SET desk = {desk}, booked = {booked} WHERE id % 5 = {id} % 5"),
        6 | 7 => format!(
            "UPDATE {{}} SET id = {other} WHERE id = {id} AND {other} NOT IN (SELECT id FROM {{}})"
        ),
        _ => format!("DELETE FROM {{}} WHERE id = {id}"),
    }
}

#[test]
fn a_filtered_target_ends_equal_to_the_same_where() {
    let (source, copy, folder) = (Database::create(), Database::create(), Folder::new());
    let for_each_table = |sql: &str| -> String {
        (0..FILTERS.len()).map(|number| sql.replace("{}", &format!("t{number}")) + ";").collect()
    };
    source.execute(&for_each_table(
        "CREATE TABLE {} (id int PRIMARY KEY, amount numeric(6, 2), desk text, booked date)",
    ));
    let rules = FILTERS.iter().enumerate();
    let rules =
        rules.map(|(n, filter)| format!("[[rules]]\ntable = 't{n}'\nfilter = \"{filter}\"\n"));
    let rules = folder.write("rules.toml", rules.collect::<String>());
    let pipeline = pipeline(&source, &[&copy.url(), "--config", &rules]);

    let mut random = StdRng::seed_from_u64(4);
    for round in 0..8 {
        for _ in 0..10 {
            let statements = (0..8).map(|_| for_each_table(&random_statement(&mut random)));
            source.execute(&statements.collect::<String>());
        }
        pipeline.catch_up();
        for (number, filter) in FILTERS.iter().enumerate() {
            let expected =
                source.rows(&format!("SELECT * FROM t{number} WHERE {filter} ORDER BY id"));
            let actual = copy.rows(&format!("SELECT * FROM t{number} ORDER BY id"));
            assert!(!expected.is_empty(), "{filter} tests nothing in round {round}");
            assert_eq!(actual, expected, "{filter}, in round {round}");
        }
    }
}

#[test]
fn only_a_filter_beyond_the_key_needs_whole_rows() {
    let (source, folder) = (database("CREATE TABLE t (id int PRIMARY KEY, n int)"), Folder::new());
    let filtered = |filter: &str| {
        let rules = folder.write("r.toml", format!("[[rules]]\ntable = 't'\nfilter = '{filter}'"));
        Afterimage::replicate(source.url(), "-").with(&["--config", &rules])
    };
    filtered("n > 0").refuses(&["a table rule", "REPLICA IDENTITY FULL"]);
    filtered("id > 0").catch_up();
}
