//! The conditions that a decoder compiles from a setting.

use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_model::{Cell, Condition, Conditions, ErrorKind, Result, Row};
use afterimage_script::ConditionCompiler;
use afterimage_settings::Settings;

fn compile(text: &str) -> Result<Arc<dyn Condition>> {
    let mut schemas = Schemas::default();
    let sql = "CREATE TABLE R (SEGMENT_ID char(3), LINE_1 int, LINE int)";
    schemas.add("r.sql", sql.as_bytes())?;
    let settings = Settings::from_pairs(afterimage_script::settings::SETTINGS, &[])?;
    let table = schemas.tables().next().unwrap().into();
    ConditionCompiler::new(&settings)?.compile(text, "cobol.layout", &table)
}

#[test]
fn names_have_hyphens_or_underscores() {
    let row = Row::from_iter(["P  ", "7", "3"].map(Cell::Value));
    for (text, inputs, holds) in [
        ("SEGMENT-ID = 'P'", &[0][..], true),
        ("segment_id = 'C'", &[0], false),
        ("LINE-1 = 7 AND LINE - 1 = 2", &[1, 2], true),
    ] {
        let condition = compile(text).unwrap();
        assert_eq!((condition.inputs(), condition.holds(&row).unwrap()), (inputs, holds), "{text}");
    }
}

#[test]
fn null_does_not_hold_and_an_absent_field_is_an_error() {
    let condition = compile("SEGMENT-ID <> 'P'").unwrap();
    assert!(!condition.holds(&Row::from_iter([Cell::Null])).unwrap());
    let error = condition.holds(&Row::from_iter([Cell::Absent])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Rejected);
}

#[test]
fn a_mistake_is_shown_with_a_caret() {
    let error = compile("1 = SEGMNT-ID").err().unwrap();
    let shown = "cobol.layout: R has no column SEGMNT_ID\n  1 | 1 = SEGMNT-ID\n    |     ^^^^^^^^^";
    assert_eq!((error.message(), error.kind()), (shown, ErrorKind::Usage));
}
