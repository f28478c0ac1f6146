//! What cleaning rules make of one value, from a database and from a feed.

use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_model::{
    Affinity, Cell, Change, Column, ErrorKind, Event, Result, Table, TableName, Transaction, Type,
};
use afterimage_script::{Recipe, Rules};
use afterimage_settings::Settings;
use proptest::prelude::*;

fn recipe(toml: &str) -> Result<Recipe> {
    let known = [afterimage_script::settings::SETTINGS, afterimage_formats::SETTINGS].concat();
    let mut rules = Rules::default();
    rules.add_toml("clean.toml", &format!("[[clean]]\n{toml}"), &|_| None)?;
    Ok(Recipe::new(&Settings::new(&known), rules, None, &Schemas::default())?.unwrap())
}

fn named(ty: &str) -> Type {
    if ty.is_empty() { Type::Untyped } else { Schemas::type_named(ty).unwrap() }
}

/// A type, and a value unless it is NULL.
type Cleaned = (Type, Option<String>);

/// Cleans the column `V` of a feed's table `SHOP.ITEM`, as its decoder would.
fn in_feed(rule: &str, ty: Type, value: &str, is_key: bool) -> Result<Cleaned> {
    let cleaning = recipe(rule)?.for_feed(&Default::default()).unwrap();
    match cleaning.cleaner(&TableName::new("SHOP", "ITEM"), &Column::new("V", ty))? {
        Some(it) => Ok((it.column().ty, it.clean(value, is_key, &|_| None)?.map(String::from))),
        None => Ok((ty, Some(value.to_owned()))),
    }
}

fn in_database(rule: &str, ty: Type, value: &str) -> Result<Cleaned> {
    let (name, columns) = (TableName::new("SHOP", "ITEM"), vec![Column::new("V", ty)]);
    let table = Table::new(name, columns, Vec::new(), Default::default());
    let insert = Change::insert(table.into(), [Cell::Value(value)].into_iter().collect());
    let (mut transform, mut cleaned) = (Arc::new(recipe(rule)?).start(None, None, false)?, None);
    for event in [Event::Begin(Transaction::default()), Event::Change(insert)] {
        transform.apply(event, &mut |event| {
            if let Event::Change(Change { table, after, .. }) = event {
                cleaned = Some((table.columns[0].ty, after.get(0).value().map(String::from)));
            }
        })?;
    }
    Ok(cleaned.unwrap())
}

/// A rule, a type and a value, and then the type and the value that must come out.
type Case = (&'static str, &'static str, &'static str, &'static str, Option<&'static str>);

const SHORT_DATE: &str = "date_format = '%d%b%y'";
const FROM_EITHER: &[Case] = &[
    ("trim = true", "", " a b \0\0", "", Some("a b")),
    ("trim = 'left'", "text", " a ", "text", Some("a ")),
    ("trim = 'right'", "char(4)", " a  ", "varchar(4)", Some(" a")),
    ("blank_as_null = true", "char(2)", "  ", "char(2)", None),
    ("blank_as_null = true", "char(2)", "a ", "char(2)", Some("a ")),
    ("zero_as_null = true", "numeric(5,2)", "0.00", "numeric(5,2)", None),
    ("zero_as_null = true", "integer", "100", "integer", Some("100")),
    ("zero_as_null = true", "", "0000-00-00T00:00:00", "", None),
    ("zero_as_null = true", "", "T00", "", Some("T00")),
    ("zero_as_null = true", "", "-", "", Some("-")),
    ("zero_as_null = true", "bytea", "00", "bytea", Some("00")),
    ("null_if = ['N/A', '9999-12-31']", "date", "9999-12-31", "date", None),
    ("null_if = ['N/A']", "char(5)", "N/A  ", "char(5)", None),
    ("implied_scale = 2", "", "0012550-", "numeric", Some("-125.50")),
    ("implied_scale = 3", "integer", "5", "numeric(10,3)", Some("0.005")),
    ("implied_scale = 2", "numeric(7,0)", "0", "numeric(7,2)", Some("0.00")),
    ("implied_scale = 2\ncast = 'numeric(6,3)'", "text", "+125", "numeric(6,3)", Some("1.250")),
    (SHORT_DATE, "char(9)", "01JAN65  ", "date", Some("2065-01-01")),
    ("date_format = '%d%b%y'\ncentury_pivot = 50", "", "01JAN65", "date", Some("1965-01-01")),
    ("date_format = '%d%b%y'\ncentury_pivot = 50", "", "31DEC49", "date", Some("2049-12-31")),
    ("date_format = '%y%j'\ncentury_pivot = 0", "integer", "1060", "date", Some("1901-03-01")),
    ("date_format = '%Y%m%d'", "numeric(8,0)", "20240229", "date", Some("2024-02-29")),
    ("date_format = '%Y%m%d'", "text", "00010101", "date", Some("0001-01-01")),
    ("date_format = '%Y%m%d'", "date", "2024-02-29", "date", Some("2024-02-29")),
    ("date_format = '%H%M%S'", "integer", "93000", "time", Some("09:30:00")),
    (
        "date_format = '%d/%m/%Y %R'",
        "",
        "01/02/2003 04:05",
        "timestamp",
        Some("2003-02-01 04:05:00"),
    ),
    ("date_format = '%s'", "bigint", "60", "timestamptz", Some("1970-01-01 00:01:00+00")),
    ("date_format = '%d%b%y'\ncast = 'text'", "", "01JAN05", "text", Some("2005-01-01")),
    ("date_output = '%d.%m.%Y'", "date", "2024-02-29", "text", Some("29.02.2024")),
    (
        "date_format = '%d%b%y'\ndate_output = '%Y%m%d'\ncast = 'int'",
        "",
        "01JAN05",
        "int",
        Some("20050101"),
    ),
    ("cast = 'boolean'", "char(1)", "Y", "boolean", Some("true")),
    ("cast = 'date'", "timestamp", "2024-02-29 23:59:59", "date", Some("2024-02-29")),
    ("cast = 'smallint'\non_error = 'null'", "integer", "70000", "smallint", None),
    ("date_format = '%d%b%y'\non_error = 'null'", "", "31FEB18", "date", None),
    // A later rule adds to an earlier one, and overrides it.
    ("trim = true\n[[clean]]\ncast = 'varchar(1)'", "text", " a ", "varchar(1)", Some("a")),
    ("trim = true\n[[clean]]\ncolumns = ['v']\ntrim = false", "text", " a", "text", Some(" a")),
];

const FROM_A_FEED: &[Case] = &[
    ("trim = 'right'", "varchar(2)", "ab    ", "varchar(2)", Some("ab")),
    ("trim = true", "integer", "12\0\0", "integer", Some("12")),
    ("blank_as_null = true", "integer", "    ", "integer", None),
    ("zero_as_null = true", "date", "0000-00-00", "date", None),
    ("implied_scale = 2", "numeric(5,2)", "12550", "numeric(5,2)", Some("125.50")),
    (SHORT_DATE, "timestamp", "01JAN05", "timestamp", Some("2005-01-01 00:00:00")),
    ("on_error = 'null'", "integer", "1x", "integer", None),
];

#[test]
fn each_action_gives_its_value_and_type() {
    for case @ &(rule, ty, value, cleaned_ty, cleaned) in FROM_EITHER.iter().chain(FROM_A_FEED) {
        let expected = (named(cleaned_ty), cleaned.map(String::from));
        assert_eq!(in_feed(rule, named(ty), value, false).unwrap(), expected, "{case:?}");
        if FROM_EITHER.contains(case) {
            assert_eq!(in_database(rule, named(ty), value).unwrap(), expected, "{case:?}");
        }
    }
}

#[test]
fn columns_are_chosen_by_table_name_and_type() {
    for (choice, ty, is_chosen) in [
        ("table = 'shop.*'", "", true),
        ("table = 'other'", "", false),
        ("columns = ['x', 'v*']", "", true),
        ("columns = ['v_*']", "", false),
        ("columns = ['*']\nexcept = ['v']", "", false),
        ("types = ['text']", "", true),
        ("types = ['text']", "char(1)", true),
        ("types = ['text']", "integer", false),
        ("types = ['char']", "char(4)", true),
        ("types = ['char']", "varchar(4)", false),
        ("types = ['date', 'number']", "real", true),
        ("types = ['numeric']", "numeric(9,2)", true),
        ("types = ['numeric(8,0)']", "numeric(8)", true),
        ("types = ['numeric(8,0)']", "numeric(9)", false),
        ("types = ['number']\ncolumns = ['x']", "integer", false),
    ] {
        let (_, value) =
            in_feed(&format!("{choice}\nnull_if = ['1']"), named(ty), "1", false).unwrap();
        assert_eq!(value.is_none(), is_chosen, "{choice} on {ty}");
    }
}

#[test]
fn a_value_that_cannot_be_cleaned_is_rejected_with_its_rule() {
    for (rule, value, phrase) in [
        (SHORT_DATE, "31FEB18", "\"31FEB18\" is no date"),
        ("date_format = '%d%b%Y'", "01JAN65", "needs four digits"),
        ("date_format = '%Y%m%d'", "2024011", "needs 8 digits"),
        ("implied_scale = 2", "125.50", "whole number"),
        ("implied_scale = 2\ncast = 'numeric(5,1)'", "12555", "would be rounded"),
        ("cast = 'varchar(2)'", "abc", "too long"),
    ] {
        let text = Type::Text(None);
        for error in [in_feed(rule, text, value, false), in_database(rule, text, value)] {
            let error = error.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Rejected, "{error}");
            assert!(error.message().contains(phrase), "{error}");
            assert!(error.remedy().unwrap().to_string().contains("clean.toml:1:1"), "{error}");
        }
    }
}

#[test]
fn a_key_never_becomes_null() {
    let key = |rule, value| in_feed(rule, Type::Untyped, value, true).map(|(_, value)| value);
    assert_eq!(key("trim = true\nblank_as_null = true", "  ").unwrap().as_deref(), Some(""));
    assert_eq!(key("zero_as_null = true", "000").unwrap().as_deref(), Some("000"));
    let error = key("cast = 'integer'\non_error = 'null'", "x").unwrap_err();
    assert!(error.remedy().unwrap().to_string().contains("a key never becomes NULL"));
}

#[test]
fn trimmed_text_stays_text_in_a_column_of_mixed_values() {
    let ty = Type::Mixed(Affinity::Blob);
    for (cell, trimmed) in
        [("a ", "a"), ("5 ", "'5'"), ("007 ", "007"), ("5", "5"), ("X'20'", "X'20'")]
    {
        assert_eq!(in_database("trim = true", ty, cell).unwrap(), (ty, Some(trimmed.to_owned())));
    }
}

#[test]
fn a_mistake_in_a_rule_is_named_with_its_place() {
    for (rule, phrases) in [
        ("trimm = true", [":2:1", "did you mean trim?"]),
        ("trim = 'rigth'", [":2:8", "did you mean right?"]),
        ("blank_as_null = 'yes'", [":2:17", "true or false"]),
        ("columns = ['a']", [":1:1", "does nothing"]),
        ("columns = []\ntrim = true", [":2:11", "is empty"]),
        ("columns = 'a'\ntrim = true", [":2:11", "must be a list"]),
        ("types = ['strng']\ntrim = true", [":2:10", "is not a type"]),
        ("implied_scale = -1", [":2:17", "from 0 to 1000"]),
        ("century_pivot = 1950", [":2:17", "from 0 to 100"]),
        ("date_format = 'DDMONYY'", [":2:15", "such as %d%b%y"]),
        ("date_output = 'DDMONYY'", [":2:15", "such as %d%b%y"]),
        ("implied_scale = 2\ndate_format = '%F'", [":3:15", "a rule of its own"]),
        ("on_error = 'skip'", [":2:12", "null"]),
    ] {
        let error = recipe(rule).err().unwrap();
        let shown = format!("{}\n{}", error.message(), error.remedy().unwrap());
        assert_eq!(error.kind(), ErrorKind::Usage);
        assert!(phrases.iter().all(|phrase| shown.contains(phrase)), "{phrases:?} in {shown}");
    }
}

proptest! {
    #[test]
    fn any_pattern_is_refused_or_reads_or_rejects(
        pattern in "(%[-_0^:.3]?[YyCmdjbHMSfzsQDFTpé%]|[-/ é]){1,5}",
        value in "[-+0-9 :/é]{0,14}",
    ) {
        for key in ["date_format", "date_output"] {
            if let Err(error) = in_feed(&format!("{key} = '{pattern}'"), Type::Untyped, &value, false) {
                prop_assert!([ErrorKind::Usage, ErrorKind::Rejected].contains(&error.kind()));
            }
        }
    }

    /// Whatever comes in, what goes out is a cell of the column's type, or a rejection.
    #[test]
    fn no_value_gets_past_its_type(value in "[-+0-9 .:/TeéJAN\0]{0,22}", case in 0..FROM_EITHER.len()) {
        let (rule, ty, ..) = FROM_EITHER[case];
        match in_feed(&format!("trim = true\n[[clean]]\n{rule}"), named(ty), &value, false) {
            Ok((ty, Some(cell))) => prop_assert_eq!(ty.canonical(&cell), Ok(cell.as_str().into())),
            Ok((_, None)) => prop_assert!(rule.contains("null")),
            Err(error) => prop_assert_eq!(error.kind(), ErrorKind::Rejected),
        }
    }
}
