//! `schema FEED` and `schema FILE.xsd`, judged by `--schema` and by PostgreSQL.

use afterimage_testbed::Topic;

use crate::support::unisys::{insert, unit, whole};
use crate::support::{Afterimage, Folder, Outcome, Store, rows};

fn draft(source: &str) -> Outcome {
    Afterimage::command(&["schema", source, "--as", "sql"]).run().succeeds()
}

/// The columns and key of the only table, on one line.
fn outline(sql: &str) -> String {
    let (_, list) = sql.split_once("(\n").unwrap();
    Vec::from_iter(list.trim_end_matches(");\n").split_whitespace()).join(" ")
}

#[test]
fn a_topic_gives_a_draft_that_reads_it_into_every_database() {
    let (folder, topic) = (Folder::new(), Topic::unique());
    let row = |json| unit("Insert", "", json);
    let units = [
        row(r#"{"ID":1,"ZIP":"10001","PRICE":"2.50","MADE":"2024-02-29","NOTE":null}"#),
        row(r#"{"ID":"2","ZIP":"02134","PRICE":"-0.75"}"#),
        unit("Update", r#"{"ID":"2"}"#, r#"{"LATE":"7"}"#),
    ];
    topic.create(1, &[]);
    topic.produce(0, &[whole(1, &units)]);
    let sql = draft(&topic.url()).stdout;
    assert_eq!(
        outline(&sql),
        r#""ID" bigint NOT NULL, "ZIP" text, "PRICE" numeric(18,2), "MADE" date, "NOTE" text, "LATE" bigint, PRIMARY KEY ("ID")"#
    );
    Store::postgres().execute(&sql);
    let [feed, schema] =
        [("feed.xml", whole(1, &units)), ("a.sql", sql)].map(|it| folder.write(it.0, it.1));
    for copy in [Store::sqlite(), Store::postgres(), Store::mysql()] {
        let pipeline = Afterimage::replicate(&feed, copy.url()).with(&["--schema", &schema]);
        assert!(!pipeline.catch_up().stderr.contains("warning"));
        let contents = copy.contents().unwrap().remove("ITEM").unwrap();
        assert_eq!(contents[2..], rows(&["2|7|NULL|NULL|-0.75|02134"]));
    }
}

#[test]
fn a_key_is_inferred_only_from_the_columns_that_rows_are_found_by() {
    let folder = Folder::new();
    let keyless = |units: &[String]| {
        draft(
            &folder.write("feed.xml", whole(1, units).replace("<KeyOfTarget>ID</KeyOfTarget>", "")),
        )
    };
    let delete = |before| unit("Delete", before, "");
    let (first, second) = (insert(1, "a"), insert(2, "a"));
    let has_key = |outcome: &Outcome| outcome.stdout.contains("PRIMARY KEY");

    assert!(!has_key(&keyless(&[first.clone(), second.clone()]).says("--key SHOP.ITEM=ID")));
    for (deletes, expected) in [
        (vec![r#"{"ID":"1"}"#], true),
        (vec![r#"{"NAME":"a"}"#], false),
        (vec![r#"{"ID":"1","NAME":"a"}"#], false),
        (vec![r#"{"ID":"1"}"#, r#"{"NAME":"a"}"#], false),
    ] {
        let units = [first.clone(), second.clone()].into_iter();
        let outcome = keyless(&Vec::from_iter(units.chain(deletes.iter().copied().map(delete))));
        assert_eq!(has_key(&outcome), expected, "{deletes:?}");
    }
}

#[test]
fn an_xsd_becomes_sql_that_matches_the_same_feed() {
    let xsd = r#"<?xml version="1.0"?><xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
        <xs:element name="item"><xs:complexType><xs:sequence>
          <xs:element name="id" type="xs:int"/><xs:element name="name" type="xs:string"/>
          <xs:element name="note" type="xs:string" default="it's"/>
        </xs:sequence></xs:complexType>
        <xs:key name="k"><xs:selector xpath="."/><xs:field xpath="id"/></xs:key>
        </xs:element></xs:schema>"#;
    let folder = Folder::new();
    let utf16 = Vec::from_iter(format!("\u{feff}{xsd}").encode_utf16().flat_map(u16::to_le_bytes));
    let sql = draft(&folder.write("item.xsd", xsd)).stdout;
    assert_eq!(draft(&folder.write("saved.txt", utf16)).stdout, sql);
    assert_eq!(
        outline(&sql),
        r#""id" integer NOT NULL, "name" text, "note" text DEFAULT 'it''s', PRIMARY KEY ("id")"#
    );
    let (copy, feed) = (Store::postgres(), folder.write("feed.xml", whole(1, &[insert(1, "a")])));
    copy.execute(&sql);
    let copy = Store::sqlite();
    Afterimage::replicate(feed, copy.url())
        .with(&["--schema", &folder.write("a.sql", sql)])
        .catch_up();
    assert_eq!(copy.rows("SELECT * FROM item"), rows(&["1|a|it's"]));
}

#[test]
fn a_feed_with_no_rows_gives_no_draft() {
    let feed = Folder::new();
    let command = ["schema", &feed.write("feed.xml", whole(1, &[])), "--as", "sql"];
    Afterimage::command(&command).run().fails_with(&["no table"]);
}
