//! `CAST`, `TRY` and the patterns of dates.

use afterimage_model::ErrorKind;

use crate::support::{evaluate, process, run};

#[test]
fn cast_gives_the_stated_type() {
    for (expression, expected) in [
        ("CAST(amount AS numeric(9, 1))", "120.5"),
        ("CAST(' 007 ' AS smallint)", "7"),
        ("CAST('12.00' AS int)", "12"),
        ("CAST('125-' AS DECIMAL(5,2))", "-125.00"),
        ("CAST(id AS double precision)", "7"),
        ("CAST(id AS char(3))", "7  "),
        ("CAST(CAST('a' AS char(3)) AS varchar(1))", "a"),
        ("CAST('Y' AS boolean)", "true"),
        ("CAST('off' AS boolean)", "false"),
        ("CAST(id = 7 AS integer)", "1"),
        ("CAST(CDCTSTMP() AS date)", "2025-03-14"),
        ("CAST(CDCTSTMP() AS time)", "09:30:00.25"),
        ("CAST('2025-03-14T09:30:00' AS date)", "2025-03-14"),
        ("CAST('09:30:00' AS time(0))", "09:30:00"),
        ("CAST('2025-03-14' AS timestamp)", "2025-03-14 00:00:00"),
        ("CAST('2025-03-14T00:30:00+02:00' AS timestamp)", "2025-03-13 22:30:00"),
        ("CAST('2018-06-01-13.18.41.780264' AS timestamp)", "2018-06-01 13:18:41.780264"),
        ("CAST('2025-03-14 09:30:00' AS timestamp(3) with time zone)", "2025-03-14 09:30:00+00"),
        ("CAST('[1]' AS json)", "[1]"),
    ] {
        assert_eq!(evaluate(expression).as_deref(), Some(expected), "{expression}");
    }
}

#[test]
fn a_value_that_fails_is_rejected_and_under_try_is_null() {
    for (expression, phrase) in [
        ("CAST(amount AS integer)", "would be rounded"),
        ("CAST(amount AS numeric(4,2))", "out of range"),
        ("CAST(amount AS varchar(3))", "too long"),
        ("CAST(id AS boolean)", "not a valid"),
        ("CAST(STRING('{', id) AS json)", "not JSON"),
        ("CAST(id AS uuid)", "not a valid"),
        ("TO_NUMBER(STRING('x', id))", "not a valid"),
        ("TO_DATE(STRING('31FEB1', id), '%d%b%y')", "31FEB17"),
        ("TO_CHAR(id, '%Y')", "not a valid"),
        ("1 / (id - 7)", "division by zero"),
    ] {
        let error = run(process(&format!("OUTMSG({expression})"))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Rejected, "{expression}: {error}");
        assert!(error.message().contains(phrase), "{expression}: {error}");
        assert_eq!(evaluate(&format!("TRY({expression})")), None, "{expression}");
    }
    assert_eq!(evaluate("TRY_CAST(amount AS integer)"), None);
    assert_eq!(evaluate("TRY_CAST(id AS integer)").as_deref(), Some("7"));
}

#[test]
fn try_hides_no_mistake_in_the_expression() {
    for (expression, phrase) in [
        ("TRY(amuont)", "no column amuont"),
        ("TRY_CAST(id AS integr)", "integr is not a type"),
        ("TRY_CAST(id AS interval)", "only its database"),
        ("TRY_CAST(id AS char(0))", "needs a length"),
        ("TRY(TO_DATE(memo, 'DD-MON-YY'))", "not a pattern"),
        ("TRY(TO_DATE(memo, '%Y-%m'))", "can be read"),
        ("TO_CHAR(memo, 'YYYY')", "not a pattern"),
        ("BROKER_OFFSET(1)", "takes no argument"),
    ] {
        let error = run(process(&format!("OUTMSG({expression})"))).unwrap_err();
        assert_ne!(error.kind(), ErrorKind::Rejected, "{expression}: {error}");
        assert!(error.message().contains(phrase), "{expression}: {error}");
    }
}

#[test]
fn dates_are_read_and_written_by_patterns() {
    for (expression, expected) in [
        ("TO_DATE('31dec68', '%d%b%y')", "2068-12-31"),
        ("TO_DATE('01JAN69', '%d%b%y')", "1969-01-01"),
        ("TO_DATE(10105, '%d%m%y')", "2005-01-01"),
        ("TO_DATE('2024060', '%Y%j')", "2024-02-29"),
        ("TO_DATE('202460', '%Y%j')", "2024-02-29"),
        ("TO_TIMESTAMP('14.03.25 00:30 +0200', '%d.%m.%y %H:%M %z')", "2025-03-13 22:30:00"),
        ("TO_TIMESTAMP(1741944600, '%s')", "2025-03-14 09:30:00"),
        ("TO_CHAR(CDCTSTMP(), '%Y%j %H.%M.%S%.f')", "2025073 09.30.00.25"),
        ("TO_CHAR('09:30:00', '%H%M')", "0930"),
    ] {
        assert_eq!(evaluate(expression).as_deref(), Some(expected), "{expression}");
    }
}

#[test]
fn a_database_has_no_brokers_metadata() {
    assert_eq!(evaluate("BROKER_OFFSET()"), None);
}
