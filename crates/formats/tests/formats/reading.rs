//! The shapes in which messages arrive.

use afterimage_formats::{Schemas, decoder};
use afterimage_model::message::{Part, Stage};

use crate::support::*;

fn shown(pairs: Pairs, message: &str) -> String {
    changes(read(pairs, "", &[message]).unwrap()).iter().map(show).collect()
}

#[test]
fn the_targets_operation_counts_unless_it_is_empty() {
    let (id, new, row) = (r#"{"ID":1}"#, r#"{"N":"a"}"#, r#"{"ID":1,"N":"b"}"#);
    let cases = [
        ("Insert", "", id, "Insert {} {ID=1} whole"),
        ("Insert", id, "", "Insert {} {ID=1} whole"),
        ("Update/Insert", id, new, "Insert {} {ID=1 N=a} whole"),
        ("Create/", "", id, "Insert {} {ID=1} whole"),
        ("Store/Insert", "", id, "Insert {} {ID=1} whole"),
        ("Store/", "", id, "Merge {} {ID=1} whole"),
        ("Update", id, new, "Update {ID=1} {N=a}"),
        ("Update/Merge", id, new, "Merge {ID=1} {N=a}"),
        ("Modify/Update", id, id, "Update {ID=1} {ID=1} whole"),
        ("Modify/", id, id, "Update {ID=1} {ID=1} whole"),
        ("Update", id, r#"{"ID":2}"#, "Update {ID=1} {ID=2}"),
        ("Update", row, new, "Update {ID=1 N=b} {N=a}"),
        ("Update", row, row, "Update {ID=1 N=b} {ID=1 N=b} whole"),
        ("Delete", id, "", "Delete {ID=1} {}"),
        ("DeleteAll/", "", "", "Clear {} {}"),
        ("DeleteAll/Delete", "", "", "Clear {} {}"),
    ];
    for (operations, before, after, expected) in cases {
        assert_eq!(shown(&[], &unit(operations, "ID", before, after)), expected, "{operations}");
    }
}

#[test]
fn an_image_is_read_however_it_is_written() {
    let cases = [
        (r#"{"V":501}"#, "501"),
        (r#"{"V":"501"}"#, "501"),
        (r#"{"V":98765432109876543210.1234567890}"#, "98765432109876543210.1234567890"),
        (r#"{"V":-5E-400}"#, "-5E-400"),
        (r#"{"V":false}"#, "false"),
        (r#"{"V":null}"#, "NULL"),
        (r#"{"V":""}"#, ""),
        ("\r\n  { \"V\" :\t\" a \" }\n", " a "),
        (r#"{"\u0056":"\ud83d\udeb2\u0000\/"}"#, "🚲\0/"),
        ("{\"V\":\"a\0b&#x0;\"}", "a\0b\0"),
        (r#"{&quot;V&quot;:"&lt;&amp;amp;&gt;&apos;&#233;&#x1F6B2;"}"#, "<&amp;>'é🚲"),
        (r#"{"V":"a<b <= </c> <?d <!e"}"#, "a<b <= </c> <?d <!e"),
        (r#"{"V":"R&D & &nbsp; &#; &amp"}"#, "R&D & &nbsp; &#; &amp"),
        (r#"<![CDATA[{"V":"&lt;</AfterImage>"}]]>"#, "&lt;</AfterImage>"),
        (r#"{"V":"]]<![CDATA[>]]>"}"#, "]]>"),
        (r#"<!-- </AfterImage> -->{"V":"a<!-- b -->c"} <!-- -->"#, "ac"),
    ];
    for (image, expected) in cases {
        let expected = format!("Insert {{}} {{V={expected}}} whole");
        assert_eq!(shown(&[], &unit("Insert", "", "", image)), expected, "{image}");
    }
}

#[test]
fn markup_is_read_however_it_is_written() {
    let clean = envelope("WholeBatch", 1, &[("A 1", &unit("Insert", "ID", "", r#"{"ID":1}"#))]);
    let empty_image = "<BeforeImage></BeforeImage>";
    let variants = [
        format!(
            "\u{feff}<?xml version=\"1.0\" encoding=\"utf-16\"?>\r\n<!-- c -->{clean}\r\n<!---->"
        ),
        clean.replace("><", ">\r\n\t<"),
        clean.replace("><", "> <!-- <MessageUnit> --> <"),
        clean.replace('<', "<de:").replace("<de:/", "</de:"),
        clean.replace("<DEKafkaMessage>", r#"<DEKafkaMessage xmlns="urn:x" a='>"/' >"#),
        clean.replace("</MessageUnit>", "</MessageUnit\n>"),
        clean.replace(empty_image, "<BeforeImage/>"),
        clean.replace(empty_image, r#"<BeforeImage xsi:nil="true" />"#),
        clean.replace(empty_image, ""),
        clean.replace(">PART<", "> <!-- c --> P&#65;<![CDATA[RT]]>\n<"),
        clean.replace(">0</Order", ">X</Order"),
        clean.replace("<Schema />", "<Schema><a><b/></a></Schema><Later>1</Later>"),
        clean.replace("</Header>", "<Later><a/></Later></Header>"),
        clean.replace("03:02:01.5", "05:02:01.5000000+02:00"),
    ];
    let expected = read(&[], "", &[&clean]).unwrap();
    for variant in variants {
        assert_ne!(variant, clean);
        assert_eq!(read(&[], "", &[&variant]), Ok(expected.clone()), "{variant}");
    }
    assert_eq!(changes(expected)[0].table.defined_at.to_string(), "2021-05-04T03:02:01.5Z");
}

#[test]
fn every_spelling_of_a_hex_column_becomes_hex() {
    let raw = r#"\u0000\b<\"Aéÿ\n123\u0085"#;
    let cases: [(Pairs, _, _, _); 10] = [
        (&[], "GLB_DTIME", "AAg8IkHp/woxMjOF", "00083C2241E9FF0A31323385"),
        (&[], "GLB_DTIME", "AAAAAAAAAAAAAAAA", "000000000000000000000000"),
        (&[], "GLB_DTIME", "AAg8IkHp/woxMg==", "AAg8IkHp/woxMg=="),
        (&[], "GLB_DTIME", "2024022912000000", "2024022912000000"),
        (&[], "GLB_DTIME", raw, "00083C2241E9FF0A31323385"),
        (&[], "GLB_DTIME", "00083c2241e9ff0a31323385", "00083C2241E9FF0A31323385"),
        (&[], "GLB_DTIME", "", ""),
        (&[], "STAMP", "twelve chars", "twelve chars"),
        (
            &[("unisys.hex_columns", "part.stamp")],
            "STAMP",
            "AAAAAAAAAAAB",
            "414141414141414141414142",
        ),
        (&[("unisys.hex_columns", "")], "GLB_DTIME", "twelve chars", "twelve chars"),
    ];
    for (pairs, column, value, expected) in cases {
        let message = unit("Delete", column, &format!(r#"{{"{column}":"{value}"}}"#), "");
        assert_eq!(shown(pairs, &message), format!("Delete {{{column}={expected}}} {{}}"));
    }
}

#[test]
fn images_that_lack_a_declared_column_are_not_whole() {
    let update = [unit("Update", "ID", r#"{"ID":1,"N":"a"}"#, r#"{"ID":1,"N":"b"}"#)];
    let events = read(&[], "CREATE TABLE PART (ID int, N text, M text)", &update).unwrap();
    assert!(!changes(events)[0].whole_row);
}

#[test]
fn a_new_row_gets_the_defaults_that_are_constants() {
    let new_row = |sql: &str, operations| {
        let message = [unit(operations, "ID", "", r#"{"ID":1}"#)];
        let change = changes(read(&[], sql, &message).unwrap()).remove(0);
        change.after.get(1).value().unwrap_or("none").to_owned()
    };
    for (column, expected) in [
        ("int DEFAULT -5 NOT NULL", "-5"),
        ("numeric(5,2) NOT NULL DEFAULT ((1.5))", "1.50"),
        ("int DEFAULT '-1'::integer", "-1"),
        ("text DEFAULT 'a''b'::character varying(9) COLLATE \"C\"", "a'b"),
        ("text DEFAULT N'é' CHECK (V <> 'x')", "é"),
        ("boolean DEFAULT TRUE", "true"),
        ("date DEFAULT DATE '2024-02-29'", "2024-02-29"),
        ("char(2) FOR BIT DATA DEFAULT X'af03'", "AF03"),
        ("bytea DEFAULT '\\x00ff'::bytea", "00FF"),
        ("char(3) NOT NULL WITH DEFAULT 'a'", "a  "),
        ("char(2) NOT NULL WITH DEFAULT", "  "),
        ("decimal(3,1) WITH DEFAULT NOT NULL", "0.0"),
        ("int DEFAULT NULL", "none"),
        ("int DEFAULT 1 + 1", "none"),
        ("text DEFAULT ('a' || 'b')", "none"),
        ("text DEFAULT USER", "none"),
        ("timestamp DEFAULT 'now'", "none"),
        ("int GENERATED BY DEFAULT AS IDENTITY", "none"),
        ("int REFERENCES t ON DELETE SET DEFAULT", "none"),
        ("int); ALTER TABLE ONLY PART ALTER COLUMN V SET DEFAULT (3", "3"),
        ("int DEFAULT 3); ALTER TABLE PART ALTER V DROP DEFAULT; SELECT (1", "none"),
    ] {
        let sql = format!("CREATE TABLE PART (ID int, V {column})");
        assert_eq!(new_row(&sql, "Insert"), expected, "{column}");
    }
    let sql = "CREATE TABLE PART (ID int, V int DEFAULT 3)";
    assert_eq!(["Insert/Merge", "Update/Merge"].map(|it| new_row(sql, it)), ["3", "none"]);
}

#[test]
fn a_batch_unit_is_one_transaction_even_across_parts() {
    let [a, b, c] = [1, 2, 3].map(|id| unit("Insert", "ID", "", &format!(r#"{{"ID":{id}}}"#)));
    let cases = [
        (vec![a.clone(), b.clone()], "(1)(2)"),
        (
            vec![envelope("WholeBatch", 1, &[("", &format!("{a}{b}")), ("x y", &c)])],
            "bulk(12)x y(3)",
        ),
        (vec![envelope("WholeBatch", 1, &[("x", &a)]); 2], "x(1)x(1)"),
        (vec![envelope("WholeBatch", 1, &[]), "\u{feff} <!-- nothing -->".to_owned()], ""),
        (
            vec![
                envelope("BeginBatch", 1, &[]),
                envelope("BatchContent", 2, &[("x", &a)]),
                envelope("BatchContent", 3, &[("x", &b), ("y", &c)]),
                envelope("EndBatch", 4, &[]),
            ],
            "x(12)y(3)",
        ),
    ];
    for (messages, expected) in cases {
        assert_eq!(outline(&read(&[], "", &messages).unwrap()), expected);
    }
}

#[test]
fn the_header_gives_a_messages_place() {
    let id = Some(afterimage_model::message::BatchId { number: 7, is_load: false });
    let split =
        |number, stage| Part::Split { thread: "/0".into(), id, batch: "7".into(), number, stage };
    let cases = [
        (unit("DeleteAll/", "", "", ""), Part::Whole { thread: String::new(), id: None }),
        (envelope("WholeBatch", 1, &[]), Part::Whole { thread: "/0".into(), id }),
        (envelope("BeginBatch", 1, &[]), split(Some(1), Stage::First)),
        (envelope("BatchContent", 2, &[]), split(Some(2), Stage::Middle)),
        (envelope("EndBatch", 3, &[]).replace("7-0-3", "other-3"), split(None, Stage::Last)),
    ];
    let mut reader = decoder(&settings(&[]), &Schemas::default()).unwrap();
    for (message, expected) in cases {
        assert_eq!(reader.part(message.as_bytes().into()), Ok(expected));
    }
}
