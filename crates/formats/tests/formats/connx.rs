//! CONNX documents, written and read.

use std::sync::Arc;

use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Cell, Change, Event, Occupancy, Operation, Result, Row};
use afterimage_model::{Table, TableName, Type};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

const CONNX: Pairs = &[("format", "connx"), ("from_format", "connx")];

fn staff() -> Arc<Table> {
    let columns = [("SITE", Type::Integer), ("BADGE", Type::Text(Some(8))), ("TOWN", Type::Binary)];
    table("STAFF", &columns, &[0, 1])
}

fn document(method: &str, content: &str) -> String {
    format!(
        "<CONNXdocument><method>{method}</method><tableName>T</tableName>{content}</CONNXdocument>"
    )
}

fn delete(criteria: &str) -> String {
    document("delete", &format!("<whereCriteria>{criteria}</whereCriteria>"))
}

const FIELDS: &str = r#"<fields><field name="A" value="1"/><field name="B"/></fields>"#;

fn shown(schema: &str, documents: &[String]) -> Result<Vec<String>> {
    Ok(changes(read(CONNX, schema, documents)?).iter().map(show).collect())
}

fn methods(documents: &[String]) -> Vec<&str> {
    documents.iter().map(|document| content(document, "method")).collect()
}

#[test]
fn an_update_has_the_old_key_and_the_whole_new_row() {
    let update = change(&staff(), Operation::Update, "4|O'Neil|AF", "5|<\"\t|NULL");
    let mut events = transaction(Some("7"), [update]);
    let Event::Begin(begin) = &mut events[0] else { unreachable!() };
    begin.committed_at = "2026-03-09T17:04:55.9Z".parse().ok();
    let expected = concat!(
        r#"<?xml version="1.0" encoding="UTF-8"?>"#,
        r#"<CONNXdocument version="1" committed="2026/03/09-17:04:55"><method>update</method>"#,
        r#"<tableName>STAFF</tableName>"#,
        r#"<whereCriteria>"SITE" = 4 AND "BADGE" = 'O''Neil' </whereCriteria><fields>"#,
        r#"<field name="SITE" value="5"/><field name="BADGE" value="&lt;&quot;&#9;"/>"#,
        r#"<field name="TOWN"/></fields></CONNXdocument>"#,
    );
    assert_eq!(write(CONNX, &events).unwrap(), [expected]);
    let Event::Begin(begin) = &read(CONNX, "", &[expected]).unwrap()[0] else { unreachable!() };
    assert_eq!(begin.committed_at, "2026-03-09T17:04:55Z".parse().ok());
}

#[test]
fn a_load_creates_once_and_a_reload_drops_first() {
    let (table, mut topics) = (staff(), Topics::new(usize::MAX));
    let announce = vec![Event::Create(table.clone(), Occupancy::Any); 2];
    let rows = transaction(None, [insert(&table, "1|a|-")]);
    let mut first = writer(CONNX, None);
    write_to(&mut topics, &mut *first, &[&announce[..], &rows].concat()).unwrap();
    let reload = [announce, transaction(None, [Change::clear(table)]), rows].concat();
    write_to(&mut topics, &mut *writer(CONNX, Some(&first.state())), &reload).unwrap();

    let sent: Vec<_> = topics.sent.into_iter().map(|(_, document)| document).collect();
    assert_eq!(methods(&sent), ["create", "insert", "drop", "create", "insert"]);
    assert!(sent[0].contains(r#"<field name="BADGE" length="8" pre="0" scale="0"/>"#));
    assert!(!sent[1].contains("TOWN"));
    let events = read(CONNX, "", &sent).unwrap();
    assert_eq!(outline(&events), "create(1)dropcreate(1)");
    assert_eq!(methods(&write(CONNX, &events[4..]).unwrap()), ["drop", "create", "insert"]);
}

#[test]
fn sizes_and_bare_numbers_are_written_again_as_they_came() {
    let fields = concat!(
        r#"<fields><field name="A" length="4" pre="10" scale="0"/>"#,
        r#"<field name="B" length="5" pre="9" scale="2"/><field name="C" length="8" pre="0" scale="0"/>"#,
        r#"<field name="D" length="0" pre="0" scale="6"/></fields>"#,
    );
    let criteria =
        [r#""A" = 1472 AND "C" = '7' "#, r#""A" = 1472 "#, r#""ISN" = 9 AND "E" = '9' "#];
    let feed = [vec![document("create", fields)], criteria.map(delete).into()].concat();
    let events = read(CONNX, "", &feed).unwrap();
    let types = events[0].table().unwrap().columns.iter().map(|it| it.ty.to_string());
    assert_eq!(Vec::from_iter(types), ["bigint", "numeric(9,2)", "varchar(8)", "text"]);
    let sent = write(CONNX, &events).unwrap();
    assert!(sent[0].contains(fields), "{}", sent[0]);
    assert_eq!(Vec::from_iter(sent[1..].iter().map(|it| content(it, "whereCriteria"))), criteria);
}

#[test]
fn each_message_says_what_it_is_about() {
    struct Subjects(Vec<String>);
    impl MessageSink for Subjects {
        fn route(&mut self, table: &TableName) -> Result<Route> {
            Topics::new(usize::MAX).route(table)
        }
        fn send(&mut self, _: Route, Message { subject: it, .. }: Message) -> Result<()> {
            self.0.push(format!(
                "{} {:?} {:?}",
                it.table.unwrap(),
                it.operation,
                it.transaction_id
            ));
            Ok(())
        }
    }
    let (mut writer, mut subjects) = (writer(CONNX, None), Subjects(Vec::new()));
    for event in transaction(Some("7"), [change(&staff(), Operation::Merge, "-", "1|a")]) {
        writer.encode(&event, &mut subjects).unwrap();
    }
    assert_eq!(subjects.0, [r#"shop.STAFF Some(Update) Some("7")"#]);
    assert_eq!(writer.needs_whole_rows(), Some("--format connx"));
}

#[test]
fn what_cannot_be_written_is_refused_by_name() {
    let refusal = |changes: Vec<Change>| {
        let events = transaction(Some("1"), changes);
        write_to(&mut Topics::new(400), &mut *writer(CONNX, None), &events).unwrap_err().to_string()
    };
    let bell = insert(&staff(), "1|a|\u{7}\u{fffe}");
    let error = refusal(vec![bell.clone()]);
    assert!(
        error.starts_with("shop.STAFF (SITE=1, BADGE=a): column TOWN: XML cannot carry U+0007")
    );
    let replacing = [CONNX, &[("connx.illegal_characters", "replace")]].concat();
    let sent = write(&replacing, &transaction(Some("1"), [bell])).unwrap();
    assert!(sent[0].contains("value=\"\u{fffd}\u{fffd}\""));

    let error = refusal(vec![insert(&staff(), &format!("1|a|{}", "AF".repeat(200)))]);
    assert!(error.contains("BADGE=a)") && error.contains("is 400\n  fix: raise the limit"));
    let error = refusal(vec![change(&staff(), Operation::Delete, "1", "-")]);
    assert!(error.contains("identifies no row"));
    let namesake = table_in("old", "STAFF", &[("A", Type::Integer)], &[]);
    let error = refusal(vec![insert(&staff(), "1|a"), insert(&namesake, "1")]);
    assert!(error.contains("old.STAFF and shop.STAFF"));
}

#[test]
fn criteria_are_read_in_every_spelling() {
    for (criteria, before) in [
        (r#""A" = -1.5e3 AND "B""b" = 'O''Neil AND' "#, r#"A=-1.5e3 B"b=O'Neil AND"#),
        ("((a=x'AF03') and\n(B is null))", "a=AF03 B=NULL"),
        ("A={d '2026-03-09'} AND B={ T '17:04:55' } AND C={ts ''}", "A=2026-03-09 B=17:04:55 C="),
    ] {
        assert_eq!(shown("", &[delete(criteria)]).unwrap(), [format!("Delete {{{before}}} {{}}")]);
    }
}

#[test]
fn any_other_criteria_are_refused() {
    let all = "|1=1|A=1 OR B=2|A>1|A=1;DROP TABLE T|A=B|A=NULL|A IS NOT NULL|(A=1|A=1)|A=1 AND|A='x|\
               A=1--|A=x'F'|A=f(1)|A=1+1|A=.|NOT A=1|A={fn 'x'}";
    for criteria in all.split('|') {
        let error = shown("", &[delete(criteria)]).unwrap_err();
        assert!(error.message().starts_with("T: whereCriteria "), "{criteria}: {error}");
    }
    assert!(shown("", &[delete("A=1 AND A=2")]).unwrap_err().message().contains("twice"));
}

#[test]
fn criteria_give_the_key_where_no_other_is_known() {
    let key = |schema: &str, criteria: &str| {
        let feed = [document("insert", FIELDS), delete(criteria)];
        changes(read(CONNX, schema, &feed).unwrap())[1].table.key.clone()
    };
    assert_eq!(key("", "a = 1"), [0]);
    assert_eq!(key("CREATE TABLE s.t (A int, B int PRIMARY KEY, C int)", "A = 1 AND B = 2"), [1]);
    assert_eq!([key("", "A = 1 AND B = 2"), key("", "B IS NULL")], [[0; 0]; 2]);
}

#[test]
fn a_column_that_no_insert_carried_finds_no_row() {
    let update = document("update", &format!("<whereCriteria>ISN = 9</whereCriteria>{FIELDS}"));
    for change in [delete("ISN = 9"), update.clone()] {
        let error = shown("", &[document("insert", FIELDS), change]).unwrap_err();
        assert!(error.message().contains("ISN, which no insert carried"), "{error}");
    }
    // With no insert to go by, it must at least not stand in for one.
    assert_eq!(shown("", &[update]).unwrap(), ["Update {ISN=9} {A=1 B=NULL}"]);
}

#[test]
fn only_a_bare_table_name_is_a_drop_without_saying_so() {
    let unnamed = |content| document("", content).replace("<method></method>", "");
    assert_eq!(outline(&read(CONNX, "", &[unnamed("")]).unwrap()), "drop");
    for (bad, complaint) in [
        (unnamed(FIELDS), "no method"),
        (unnamed("<fields/>"), "no method"),
        (document("delete", ""), "takes whereCriteria"),
        (document("upsert", FIELDS), "no method \"upsert\""),
        (document("insert", &FIELDS.replace("value", "val")), "attribute \"val\""),
        (document("insert", "<fields><field name='A'>1</field></fields>"), "unexpected"),
    ] {
        let error = shown("", &[bad]).unwrap_err();
        assert!(error.message().contains(complaint), "{error}");
    }
}

const TEXT: &str = "[\t\n\r -\u{fffd}🚲]{1,8}|[ '\"&<>\\]\r\n\tx;#]{1,6}";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_names_and_values_come_back(
        name in TEXT,
        cells in proptest::collection::btree_map(
            TEXT, proptest::option::of(prop_oneof![TEXT, ""]), 1..5,
        ),
    ) {
        let columns: Vec<_> = cells.keys().map(|name| (&**name, Type::Text(None))).collect();
        let row: Row = cells.values().map(|it| it.as_deref().map_or(Cell::Null, Cell::Value)).collect();
        let insert = Change::insert(table(&name, &columns, &[]), row.clone());
        let update = Change { operation: Operation::Update, before: row, ..insert };
        let sent = write(CONNX, &transaction(Some("1"), [update.clone()])).unwrap();

        let read = changes(read(CONNX, "", &sent).unwrap()).remove(0);
        prop_assert_eq!((show(&read), &read.table.name.table), (show(&update), &name));
        let outside = roxmltree::Document::parse(&sent[0]).unwrap();
        let fields = outside.descendants().filter(|node| node.has_tag_name("field")).map(|field| {
            (field.attribute("name").unwrap().to_owned(), field.attribute("value").map(String::from))
        });
        prop_assert_eq!(fields.collect::<Vec<_>>(), Vec::from_iter(cells));
    }

    #[test]
    fn damage_never_panics_and_a_cut_is_always_noticed(
        at in 1..175_usize, cut in 0..9_usize, junk in "[<>/&'\"=({é ]{0,3}",
    ) {
        let whole = document("update", &format!("<whereCriteria>A='1'</whereCriteria>{FIELDS}"));
        let _ = read(CONNX, "", &[[&whole[..at], &junk, whole.get(at + cut..).unwrap_or("")].concat()]);
        prop_assert!(read(CONNX, "", &[&whole[..at]]).is_err());
    }
}
