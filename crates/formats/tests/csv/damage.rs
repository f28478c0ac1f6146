//! A damaged file never gives wrong rows.

use afterimage_formats::decoder;
use afterimage_model::extract::Reading;
use afterimage_model::{ErrorKind, Event};

use crate::support::{assert_refused, open, read, schemas, settings, show};

const NOTES: &str = "CREATE TABLE custs (id text, name text, note text)";

#[test]
fn each_kind_of_damage_is_named_with_its_line() {
    let cases: &[(&str, &[&str])] = &[
        ("", &["empty"]),
        ("id,name,note\n1,\"a\nb\",c\n2,d\n3,e,f\n", &["line 4", "2 fields instead of 3"]),
        ("id,name,note\r1,a,b\r2,Smith, John,\r3,c,d\r", &["line 3", "4 fields instead of 3"]),
        ("id,name,note,\n1,a,b,\n2,Smith, John,c\n", &["line 3", "4 fields instead of 3"]),
        ("id,name,note\n1,a,\"b\n2,c,d\n", &["line 2", "field 3 is never closed"]),
        ("id,name,note\n1,a,\"b\n2,\"c\",d\n", &["line 2", "not closed where the field ends"]),
        ("id,name,note\n1,a,b\n2,c", &["line 3", "cut short", "2 of 3"]),
        ("id,name,NAME\n1,a,b\n", &["line 1", "twice, in fields 2 and 3"]),
        ("id,,note\n1,a,b\n", &["field 2", "no name"]),
        ("id,name,note\n1,a,5\nTotal:,,5\n", &["line 3", "totals", "csv.totals=skip"]),
        ("id,name,note\n1,a,5\n2,b,6\n,,11\n", &["line 4", "totals"]),
        ("id,name,note\n1,a,5\nid,name,note\n2,b,6\n", &["line 3", "repeats the header"]),
        ("id,name,note\n1,a,5\n\u{feff}\"ID\",name,note\n", &["line 3", "repeats the header"]),
        ("id,name,note\n1,a,5\nid,note,name\n2,6,b\n", &["line 3", "in another order"]),
        ("id,name,note\n--,----,----\n1,a,5\n", &["line 2", "underlines the header"]),
        ("id,name,note\n1,a,5\n,a Total,5\n2,b,6\n", &["line 3", "totals"]),
        ("1,name,x\n2,b,y\n", &["line 1", "header seems to be missing"]),
        ("<!DOCTYPE html>\n<p>Not found\n", &["a web page"]),
        ("PK\x03\x04\x14\0", &["an Excel workbook"]),
        ("<MessageUnit></MessageUnit>\n", &["XML", "--from-format"]),
        ("<?xml version='1.0'?><CONNXdocument/>\n", &["XML", "--from-format"]),
        ("{\"op\":\"c\"}\n", &["JSON", "--from-format"]),
    ];
    for (file, phrases) in cases {
        for schema in [NOTES, ""] {
            assert_refused(file, schema, &[], phrases);
        }
    }
    assert_refused("id,name\n,a\n", "", &[("key", "custs=id")], &["line 2", "id", "key"]);
}

#[test]
fn totals_are_skipped_or_kept_when_asked_and_a_company_named_total_is_data() {
    let file = "name,sales\nShell,1\nTotal,2\nBP,3\nTotal,6\n";
    assert_eq!(read(file, "", &[("csv.totals", "skip")]), ["Shell|1", "Total|2", "BP|3"]);
    assert_eq!(read(file, "", &[("csv.totals", "keep")]).len(), 4);
    let subtotals = "name,sales\nBP,1\nBP Total,1\nElf Total,2\nGrand Total,3\n";
    assert_eq!(read(subtotals, "", &[("csv.totals", "skip")]), ["BP|1", "Elf Total|2"]);
}

#[test]
fn a_row_past_a_limit_is_refused() {
    let long = format!("a,b\n1,\"{}", "x\n".repeat(100));
    assert_refused(long, "", &[("max_message_bytes", "100")], &["line 2", "limit of 100 bytes"]);
    let wide = Vec::from_iter((0..5000).map(|number| format!("c{number}"))).join(",");
    assert_refused(wide, "", &[], &["line 1", "more than 4096"]);
}

#[test]
fn a_rejected_row_is_read_past_and_its_message_is_replayed_as_the_file_meant_it() {
    let file = b"Title\nDay;amount\n03/04/2025;1,255\n13/04/2025;2,5\n";
    let schema = |ty| format!("CREATE TABLE custs (day date, amount {ty})");
    let mut reader = open("custs.csv", file, &schema("numeric(5,2)"), &[]).unwrap();
    let (mut rows, mut events) = (Vec::new(), Vec::new());
    assert_eq!(reader.read(&mut rows).unwrap_err().kind(), ErrorKind::Rejected);
    assert_eq!(reader.place(), ("line", 3));

    let mut replayer = decoder(&settings(&[]), &schemas(&schema("numeric(6,3)"))).unwrap();
    replayer.decode(reader.message(), &mut events).unwrap();
    let [Event::Begin(_), Event::Change(replayed), Event::End] = &events[..] else {
        panic!("{events:?}");
    };
    assert_eq!(show(replayed), "2025-04-03|1.255");

    assert_eq!(reader.read(&mut rows).unwrap(), Reading::Record);
    assert_eq!(Vec::from_iter(rows.iter().map(show)), ["2025-04-13|2.50"]);
}
