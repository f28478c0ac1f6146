//! Where a table's key comes from, and when its definition changes.

use std::sync::Arc;

use afterimage_model::Type;

use crate::support::*;

const ROW: &str = r#"{"A":1,"B":2,"C":3}"#;
const KEYED_BY_C: &str = r#"<element name="PART">
    <complexType><all><element name="A"/><element name="B"/><element name="C"/></all></complexType>
    <key name="k"><selector xpath="PART"/><field xpath="C"/></key>
  </element>"#;

#[test]
fn the_message_beats_the_option_which_beats_the_schema_and_the_past() {
    let messages = [
        unit("DeleteAll/", "", "", ""),
        unit("Insert", "", "", ROW),
        unit("Insert", "B,A", "", ROW),
        unit("DeleteAll/", "", "", ""),
        unit("Insert", "", "", ROW),
    ];
    let cases: [(Pairs, _, _); 6] = [
        (&[], "", ["", "", "BA", "BA", "BA"]),
        (&[], KEYED_BY_C, ["C", "C", "BA", "BA", "C"]),
        (&[("key", "PART=A")], KEYED_BY_C, ["A", "A", "BA", "BA", "A"]),
        (&[("key", "depot.part = c, a")], "", ["", "CA", "BA", "BA", "CA"]),
        (&[("key", "*=C"), ("key", "DEPOT.PART=B")], "", ["", "B", "BA", "BA", "B"]),
        (&[("key", "OTHER=A")], "", ["", "", "BA", "BA", "BA"]),
    ];
    for (pairs, xsd, expected) in cases {
        let changes = changes(read(pairs, xsd, &messages).unwrap());
        let keys: Vec<String> = changes.iter().map(|it| it.table.key_names().collect()).collect();
        assert_eq!(keys, expected, "{pairs:?}");
    }
}

#[test]
fn a_key_option_that_cannot_work_is_an_error() {
    let cases: [(Pairs, _); 4] = [
        (&[("key", "PART")], r#"--key cannot be "PART""#),
        (&[("key", "PART=A,")], r#"--key cannot be "PART=A,""#),
        (&[("key", "PART=A"), ("key", "PART=B")], "--key is given twice for PART"),
        (&[("key", "PART=Z")], "--key names Z, which is no column of DEPOT.PART"),
    ];
    for (pairs, expected) in cases {
        let error = read(pairs, "", &[unit("Insert", "", "", ROW)]).unwrap_err();
        assert_eq!(error.message(), expected);
    }
}

#[test]
fn a_definition_is_shared_until_a_column_or_the_key_changes() {
    let later = |message: String| message.replace("2021", "2022");
    let changes = changes(
        read(
            &[],
            "",
            &[
                unit("Insert", "A", "", r#"{"B":1,"A":2}"#),
                unit("Insert", "A", "", ROW).replace("PART", "OTHER"),
                later(unit("Update", "A", r#"{"A":2}"#, r#"{"B":3}"#)),
                unit("DeleteAll/", "", "", ""),
                later(unit("Insert", "A", "", r#"{"C":1,"A":2}"#)),
                unit("Insert", "C", "", ROW),
            ],
        )
        .unwrap(),
    );
    let shares_first = changes.iter().map(|it| Arc::ptr_eq(&it.table, &changes[0].table));
    assert_eq!(shares_first.collect::<Vec<_>>(), [true, false, true, true, false, false]);
    let columns = ["B", "A", "C"].map(|name| (name, Type::Untyped));
    assert_eq!(changes[4].table.columns, table("PART", &columns, &[1]).columns);
    assert_eq!(changes[5].table.columns, table("PART", &columns, &[2]).columns);
    assert_eq!(changes[4].table.defined_at.to_string(), "2022-05-04T03:02:01.5Z");
    assert_eq!(changes[4].after, row("-|2|1"));
}
