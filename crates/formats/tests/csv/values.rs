//! Numbers, dates and flags in the ways that people spell them.

use crate::support::{Pairs, assert_refused, read};

/// A file whose second column holds these values.
fn file(delimiter: char, values: &[&str]) -> String {
    let rows = values.iter().map(|value| format!("x{delimiter}\"{value}\"\n"));
    format!("tag{delimiter}v\n{}", rows.collect::<String>())
}

fn schema(ty: &str) -> String {
    format!("CREATE TABLE custs (tag text, v {ty})")
}

#[track_caller]
fn column(ty: &str, values: &[&str], pairs: Pairs) -> Vec<String> {
    read(file(',', values), &schema(ty), pairs).iter().map(|row| row[2..].to_owned()).collect()
}

#[test]
fn each_spelling_that_can_mean_only_one_value_is_read() {
    let cases: &[(&str, &str, &[&str])] = &[
        (
            "numeric(9,2)",
            "1234.50",
            &["1,234.5", "1.234,50", "1\u{a0}234,5", "1'234.50", " +1234,5 "],
        ),
        ("numeric(9,2)", "-20.25", &["(20.25)", "20,25-", "−20.25", "-2,025E+01"]),
        (
            "integer",
            "1234567",
            &["1,234,567", "1.234.567", "12,34,567", "1234567.0", "1.234567E+06"],
        ),
        ("numeric(9,2)", "-1234.50", &["($1,234.50)", " $(1,234.50)", "-£1234.5", "-1.234,50 €"]),
        ("numeric(9,2)", "0.00", &[" $-   ", "- €"]),
        ("date", "2024-01-31", &["Wednesday, January 31, 2024", "Wed 31/01/2024"]),
        ("numeric", "0.125", &["0,125", "0.125", ",125"]),
        ("numeric", "1.250", &["1.250"]),
        ("double precision", "1.23E+11", &["1.23E+11", "1,23E+11"]),
        ("integer", "NULL", &["", " "]),
        ("date", "2024-01-31", &["31/01/2024", "1/31/2024", "31.1.2024", "2024/1/31", "20240131"]),
        (
            "date",
            "2024-03-04",
            &["4 Mar 2024", "04-MAR-2024", "March 4, 2024", "04Mar2024", "2024-3-4"],
        ),
        ("date", "2024-04-04", &["04/04/2024", "4/4/2024 0:00"]),
        (
            "timestamp",
            "2024-01-31 21:05:00",
            &["1/31/2024 9:05 PM", "31.01.2024, 21:05", "2024-01-31T21:05"],
        ),
        (
            "timestamp",
            "2024-01-31 00:05:01.5",
            &["2024-01-31 12:05:01,50 am", "2024-01-31-00.05.01.5"],
        ),
        (
            "timestamptz",
            "2024-01-31 19:05:00+00",
            &["31/01/2024 21:05 +02:00", "2024-01-31 19:05 UTC"],
        ),
        ("time", "09:05:00", &["9:05", "9:05:00 AM"]),
        ("boolean", "true", &["TRUE", "Yes", "y", "1", "WAHR"]),
        ("boolean", "false", &["False", "N", "0", "faux"]),
        ("bytea", "00FF", &["\\x00ff", "0x00FF", "00ff"]),
        ("text", "03/04/2025", &["03/04/2025"]),
    ];
    for (ty, expected, spellings) in cases {
        for spelling in *spellings {
            assert_eq!(column(ty, &[spelling], &[]), [*expected], "{spelling:?}");
        }
    }
}

#[test]
fn a_later_value_or_a_setting_decides_an_ambiguous_one() {
    assert_eq!(column("date", &["03/04/2025", "13/04/2025"], &[])[0], "2025-04-03");
    assert_eq!(column("date", &["03/04/2025", "04/13/2025"], &[])[0], "2025-03-04");
    assert_eq!(column("date", &["03/04/2025"], &[("csv.date_order", "dmy")]), ["2025-04-03"]);
    assert_eq!(column("numeric", &["1,234", "5.5"], &[])[0], "1234");
    assert_eq!(column("numeric", &["1,234", "5,5"], &[])[0], "1.234");
    assert_eq!(column("numeric", &["1.234", "5,5"], &[])[0], "1234");
    assert_eq!(column("numeric", &["1,234"], &[("csv.decimal_mark", "comma")]), ["1.234"]);
    let two = "CREATE TABLE custs (a integer, b numeric)";
    assert_eq!(read("a;b\n1.000;2,5\n", two, &[]), ["1000|2.5"]);
}

#[test]
fn a_value_that_stays_in_doubt_is_refused_with_its_cause() {
    let cases: &[(&str, char, &[&str], &[&str])] = &[
        ("date", ',', &["03/04/2025"], &["line 2: column v", "ambiguous", "csv.date_order=dmy"]),
        ("date", ',', &["13/04/2025", "04/13/2025"], &["line 3", "on line 2", "csv.date_order"]),
        ("date", ',', &["31/01/24"], &["no century", "century_pivot"]),
        ("date", ',', &["45322"], &["serial number"]),
        ("date", ',', &["31/02/2024"], &["not a valid date"]),
        (
            "numeric",
            ',',
            &["1.250", "1,234"],
            &["\"1,234\" is ambiguous", "csv.decimal_mark=point"],
        ),
        ("numeric", ';', &["1.234"], &["ambiguous", "csv.decimal_mark"]),
        ("integer", ',', &["1.000"], &["ambiguous", "csv.decimal_mark"]),
        ("numeric", ',', &["1,23,4"], &["not a valid numeric"]),
        ("numeric", ',', &["(-5)"], &["not a valid numeric"]),
        ("numeric(5,2)", ',', &["1.234"], &["would be rounded"]),
        ("numeric", ',', &["$5", "6", "€7"], &["line 4: column v", "in €", "line 2 in $"]),
        ("numeric", ',', &["1$2"], &["\"1$2\" is not a valid numeric"]),
        ("numeric", ',', &["US$2"], &["\"US$2\" is not a valid numeric"]),
        ("numeric", ',', &["12.5%"], &["percentage"]),
        ("date", ',', &["########"], &["cannot fit"]),
        ("time", ',', &["05:30.0"], &["only minutes and seconds"]),
        ("timestamp", ',', &["05:30.0"], &["only minutes and seconds"]),
        ("bigint", ',', &["1.23E+11"], &["line 2", "lost digits"]),
        ("numeric(20,2)", ';', &["1,23457E+15"], &["lost digits"]),
    ];
    for (ty, delimiter, values, phrases) in cases {
        assert_refused(file(*delimiter, values), &schema(ty), &[], phrases);
    }
    let (file, given) = (file(',', &["04/13/2025"]), [("csv.date_order", "dmy")]);
    assert_refused(file, &schema("date"), &given, &["needs csv.date_order=mdy"]);
}
