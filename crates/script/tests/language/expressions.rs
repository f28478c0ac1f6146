//! Functions and operators.

use crate::support::{evaluate, process, run, user_data};

#[test]
fn each_function_gives_what_the_manual_says() {
    let manual = include_str!("../../../../docs/scripts.md");
    let functions = manual.split_once("### Functions").unwrap().1.split("\n#").next().unwrap();
    let rows: Vec<_> = functions.lines().filter(|line| line.starts_with("| `")).collect();
    assert_eq!(rows.len(), 43);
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
        ("amount-amount@BEFORE", Some("21.50")),
        ("LEFT(memo, 1)", None),
        ("CDCOP() = 'R'", Some("true")),
        ("STORECLOCK(CDCTSTMP()) = CDCSTCK()", Some("true")),
    ] {
        assert_eq!(evaluate(expression).as_deref(), expected, "{expression}");
    }
}

#[test]
fn like_and_between_are_as_in_sql() {
    let hopeless = format!("'{}' LIKE '{}b%'", "a".repeat(3000), "%a".repeat(1000));
    for (expression, expected) in [
        ("'né' LIKE 'n_'", Some("true")),
        ("'ledger' LIKE 'L%'", Some("false")),
        ("'ledger' LIKE '%e%e_'", Some("true")),
        ("'aba' LIKE 'ab%ba'", Some("false")),
        ("'' LIKE '%%'", Some("true")),
        ("'5%' LIKE '_!%' ESCAPE '!'", Some("true")),
        ("'50' NOT LIKE '_!%' ESCAPE '!'", Some("true")),
        (r"'a\b' LIKE 'a\_'", Some("true")),
        ("CAST('ab' AS char(5)) LIKE '%b'", Some("true")),
        ("amount LIKE '%.50'", Some("true")),
        ("memo NOT LIKE '%'", None),
        (&hopeless, Some("false")),
        ("id BETWEEN 7 AND 3 + 4 AND id > 0", Some("true")),
        ("amount NOT BETWEEN 9 AND 1000", Some("false")),
        ("id BETWEEN 8 AND NULL", Some("false")),
        ("id BETWEEN 1 AND NULL", None),
    ] {
        assert_eq!(evaluate(expression).as_deref(), expected, "{expression}");
    }
}

#[test]
fn keywords_that_are_not_reserved_serve_as_names() {
    let body = "DO = 'a' LIKE = DO BETWEEN = LIKE FOR = BETWEEN CDC_SET_METADATA(user_data, FOR) REPLICATE(FEED)";
    let script = process(body) + "DECLARE DO 1; DECLARE LIKE 1; DECLARE BETWEEN 1; DECLARE FOR 1;";
    assert_eq!(user_data(&run(script).unwrap()), "a");
}
