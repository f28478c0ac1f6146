//! Functions and operators.

use crate::support::evaluate;

#[test]
fn each_function_gives_what_the_manual_says() {
    let manual = include_str!("../../../../docs/scripts.md");
    let functions = manual.split_once("### Functions").unwrap().1.split("\n#").next().unwrap();
    let rows: Vec<_> = functions.lines().filter(|line| line.starts_with("| `")).collect();
    assert_eq!(rows.len(), 41);
    for row in rows {
        let parts: Vec<_> = row.split('`').collect();
        assert_eq!(evaluate(parts[1]).as_deref(), Some(parts[3]), "{row}");
    }
}

#[test]
fn arithmetic_is_exact_and_null_is_as_in_sql() {
    for (expression, expected) in [
        ("0.1 + 0.2", Some("0.3")),
        ("amount - amount@BEFORE", Some("21.50")),
        ("2 + 3 * -id / 4", Some("-3.25")),
        (
            "99999999999999999999999999999999999999 + id",
            Some("100000000000000000000000000000000000006"),
        ),
        ("amount * 0", Some("0.00")),
        ("700 / id", Some("100")),
        ("amount = 120.5 AND amount > '99'", Some("true")),
        ("memo = 'x' OR id = 7", Some("true")),
        ("memo = 'x' AND id = 8", Some("false")),
        ("NOT memo = 'x'", None),
        ("id NOT IN (1, NULL)", None),
        ("LEFT(memo, 1)", None),
        ("CDCOP() = 'R'", Some("true")),
        ("STORECLOCK(CDCTSTMP()) = CDCSTCK()", Some("true")),
    ] {
        assert_eq!(evaluate(expression).as_deref(), expected, "{expression}");
    }
}
