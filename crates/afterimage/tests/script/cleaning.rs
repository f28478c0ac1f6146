//! Cleaning rules, on feeds and on databases.

use std::io::Write;

use afterimage_testbed::Database;
use serde_json::json;

use crate::fixtures::{database, json_lines, outline, pipeline};
use crate::support::unisys::{unit, whole};
use crate::support::{Afterimage, Folder, SqliteFile, rows};

const XSD: &str = r#"<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xs:element name="ITEM"><xs:complexType><xs:sequence>
    <xs:element name="ID"><xs:simpleType><xs:restriction base="xs:string">
      <xs:maxLength value="4"/></xs:restriction></xs:simpleType></xs:element>
    <xs:element name="NAME" type="xs:string"/>
  </xs:sequence></xs:complexType></xs:element></xs:schema>"#;

/// A block of TOML in the section on cleaning, by its number.
fn from_the_manual(number: usize) -> &'static str {
    let section = include_str!("../../../../docs/rules.md").split_once("## Cleaning").unwrap().1;
    section.split("```toml").nth(number).unwrap().split("```").next().unwrap()
}

/// A file of messages, and a SQLite copy of it.
struct Feed {
    folder: Folder,
    copy: SqliteFile,
}

impl Feed {
    fn new(messages: &str) -> Self {
        let feed = Self { folder: Folder::new(), copy: SqliteFile::new() };
        feed.folder.write("feed", messages);
        feed
    }

    /// Unisys inserts into `SHOP.ITEM`.
    fn of_inserts(images: &[&str]) -> Self {
        Self::new(&whole(1, &Vec::from_iter(images.iter().map(|it| unit("Insert", "", it)))))
    }

    fn reader(&self, config: &str) -> Afterimage {
        Afterimage::command(&["replicate", &self.folder.path("feed"), &self.copy.url()])
            .with(&["--config", &self.folder.write("clean.toml", config)])
    }
}

#[test]
fn the_manuals_rules_clean_a_feed_before_its_schema_is_checked() {
    let schema =
        "CREATE TABLE ITEM (ID CHAR(2) PRIMARY KEY, NAME VARCHAR(3), NET_AMT DECIMAL(11,2),
                  BALANCE DECIMAL(11,2), DUE_DATE DATE)";
    let images = [
        r#"{"ID":"a  ","NAME":"ADA   ","NET_AMT":"0012550-","BALANCE":"5","DUE_DATE":"01JAN65"}"#,
        r#"{"ID":"b  ","NAME":"      ","NET_AMT":"        ","BALANCE":"0","DUE_DATE":"0000000"}"#,
        r#"{"ID":"   ","NAME":" B    ","NET_AMT":"0000100+","BALANCE":"1","DUE_DATE":"31FEB18"}"#,
    ];
    for has_schema in [false, true] {
        let (feed, copy) = (Feed::of_inserts(&images), Database::create());
        let mut reader = Afterimage::replicate(feed.folder.path("feed"), copy.url());
        if has_schema {
            reader = reader.with(&["--schema", &feed.folder.write("item.sql", schema)]);
            reader.refuses(&["too long"]);
        }
        let config = feed.folder.write("clean.toml", from_the_manual(1));
        let run = reader.with(&["--config", &config]).catch_up();
        assert!(
            !run.says("DUE_DATE has values that are no valid date").stderr.contains("matches no")
        );
        let all = r#"SELECT concat_ws('/', quote_nullable("ID"), quote_nullable("NAME"),
                            quote_nullable("NET_AMT"), "BALANCE", quote_nullable("DUE_DATE"),
                            pg_typeof("NET_AMT"), pg_typeof("DUE_DATE"))
                     FROM "SHOP"."ITEM" ORDER BY "ID""#;
        let expected = [
            "''/' B'/'1.00'/0.01/NULL/numeric/date",
            "'a'/'ADA'/'-125.50'/0.05/'1965-01-01'/numeric/date",
            "'b'/NULL/NULL/0.00/NULL/numeric/date",
        ];
        assert_eq!(copy.rows(all), rows(&expected));
    }
}

#[test]
fn a_padded_key_finds_its_row_and_a_setting_that_trims_nothing_says_so() {
    let (padded, bare) = (r#"{"ID":"A1  ","NAME":"old "}"#, r#"{"ID":"A1","NAME":"new "}"#);
    let later = whole(2, &[unit("Update", r#"{"ID":"A1 "}"#, r#"{"NAME":"newer "}"#)]);
    for has_xsd in [false, true] {
        let run = |feed: &Feed, config| {
            let schema = ["--schema", &feed.folder.write("ITEM.xsd", XSD)];
            feed.reader(config).with(if has_xsd { &schema } else { &[] }).catch_up()
        };
        let feed = Feed::of_inserts(&[padded, bare]);
        run(&feed, "char.padding = 'trim'")
            .says("char.padding=trim matches no column")
            .says("[[clean]]");

        let feed = Feed::of_inserts(&[padded, bare]);
        feed.folder.write("feed", &(feed.folder.read("feed") + &later));
        run(&feed, "[[clean]]\ntypes = ['text']\ntrim = 'right'");
        assert_eq!(feed.copy.rows("SELECT ID, NAME FROM ITEM"), rows(&["A1|newer"]));
    }
}

#[test]
fn every_format_is_cleaned() {
    let source = SqliteFile::new();
    let setup = "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, due INT, cents INT);
                 INSERT INTO t VALUES (1, 'Ada  ', 20240229, 12550), (2, '  ', 0, 5)";
    source.connect().execute_batch(setup).unwrap();
    let rules = "[[clean]]\ntrim = true\nblank_as_null = true
                 [[clean]]\ncolumns = ['due']\nzero_as_null = true\ndate_format = '%Y%m%d'
                 [[clean]]\ncolumns = ['cents']\nimplied_scale = 2";
    let schema =
        "CREATE TABLE t (id int PRIMARY KEY, name varchar(3), due date, cents numeric(5,2))";
    for format in ["debezium", "unisys", "connx", "sqdata-json", "sqdata-avro"] {
        let folder = Folder::new();
        let (feed, config) = (folder.path("feed"), folder.write("clean.toml", rules));
        let writer = Afterimage::replicate(source.url(), &feed).with(&["--format", format]);
        writer.catch_up();
        for typing in [["--key", "t=id"], ["--schema", &folder.write("t.sql", schema)]] {
            let copy = SqliteFile::new();
            let reader = Afterimage::replicate(&feed, copy.url()).with(&typing);
            reader.with(&["--config", &config]).catch_up();
            let all = "SELECT name, due, CAST(cents AS REAL) FROM t ORDER BY id";
            let expected = rows(&["Ada|2024-02-29|125.5", "NULL|NULL|0.05"]);
            assert_eq!(copy.rows(all), expected, "{format} with {}", typing[0]);
        }
    }
}

#[test]
fn a_bad_value_stops_a_feed_at_its_row_column_and_rule() {
    let feed = Feed::of_inserts(&[r#"{"ID":"7","DUE":"31FEB18"}"#]);
    let rule = "\n[[clean]]\ncolumns = ['due']\ndate_format = '%d%b%y'";
    feed.reader(rule).refuses(&[
        "SHOP.ITEM (ID=7)",
        "column DUE",
        "31FEB18",
        "clean.toml:2:1",
        "on_error",
    ]);
    feed.reader(&format!("{rule}\non_error = 'null'")).catch_up();
    assert_eq!(feed.copy.rows("SELECT ID, DUE FROM ITEM"), rows(&["7|NULL"]));
}

#[test]
fn what_is_parked_is_cleaned_once_when_it_is_replayed() {
    let record = |id: &str, due: &str, rate: &str| {
        let row = json!({"id": id, "due": due, "rate": rate, "cents": "150"});
        format!("{}\n", json!({"object_name": "B.PAY", "change_op": "I", "after_image": row}))
    };
    let records =
        [record("1", "31FEB18", "1"), record("2", "01JAN05", "0"), record("3", "01JAN05", "3")];
    let feed = Feed::new(&records.concat());
    let reader = |on_error: &str, share: &str| {
        let rules = format!(
            "[[clean]]\ncolumns = ['cents']\nimplied_scale = 2
             [[clean]]\ncolumns = ['due']\ndate_format = '%d%b%y'\non_error = '{on_error}'
             [[rules]]\ntable = 'pay'\ncompute = {{ share = '{share}' }}"
        );
        feed.reader(&rules).with(&["--key", "PAY=id"])
    };
    let run = reader("stop", "cents / rate").with(&["--on-error", "park"]).catch_up();
    run.says("31FEB18").says("division by zero");
    let all = "SELECT id, due, CAST(cents AS REAL), CAST(share AS REAL) FROM PAY ORDER BY id";
    assert_eq!(feed.copy.rows(all), rows(&["3|2005-01-01|1.5|0.5"]));

    reader("null", "TRY(cents / rate)").parked("replay").run().succeeds();
    let expected = ["1|NULL|1.5|1.5", "2|2005-01-01|1.5|NULL", "3|2005-01-01|1.5|0.5"];
    assert_eq!(feed.copy.rows(all), rows(&expected));
}

#[test]
fn a_default_is_cleaned_as_a_value_is() {
    let feed = Feed::of_inserts(&[r#"{"ID":"1"}"#]);
    let schema = "CREATE TABLE ITEM (ID INT, NAME CHAR(3) WITH DEFAULT, CENTS INT DEFAULT 150)";
    let rules =
        "[[clean]]\nblank_as_null = true\n[[clean]]\ncolumns = ['cents']\nimplied_scale = 2";
    feed.reader(rules).with(&["--schema", &feed.folder.write("item.sql", schema)]).catch_up();
    let all = "SELECT NAME, CAST(CENTS AS REAL) FROM ITEM";
    assert_eq!(feed.copy.rows(all), rows(&["NULL|1.5"]));
}

#[test]
fn a_setting_chooses_the_century() {
    let rules = r#"
        [[clean]]
        columns = ["born"]
        date_format = "%d%b%y"
        [[rules]]
        table = "item"
        mask = { NAME = "TO_DATE(NAME, '%d%b%y')" }
        compute = { FIXED = "TO_DATE('01JAN65', '%d%b%y')" }"#;
    for (pivot, year) in
        [("", 2065), ("date.century_pivot = 65", 1965), ("date.century_pivot = 66", 2065)]
    {
        let feed = Feed::of_inserts(&[r#"{"ID":"1","NAME":"01JAN65","BORN":"01JAN65"}"#]);
        let run = feed.reader(&format!("{pivot}{rules}")).catch_up();
        assert!(!run.stderr.contains("no effect"), "{}", run.stderr);
        let expected = vec![format!("{year}-01-01"); 3].join("|");
        assert_eq!(feed.copy.rows("SELECT NAME, BORN, FIXED FROM ITEM"), rows(&[&expected]));
    }
    let reader = Feed::of_inserts(&[r#"{"ID":"1"}"#]);
    let wrong = reader.reader(rules).set("date.century_pivot=1950");
    wrong.run().shows_wrong_usage(&["date.century_pivot", "from 0 to 100"]);
    reader.reader("date.century_pivot = 50").catch_up().says("date.century_pivot has no effect");
}

#[test]
fn what_matches_nothing_of_a_feed_is_reported_until_it_has_matched_once() {
    let feed = Feed::of_inserts(&[r#"{"ID":"1","NAME":"a"}"#]);
    let reader = feed.reader(
        "[[clean]]\ncolumns = ['name', 'nmae']\ntrim = true
[[clean]]\ntable = 'order'\ntrim = true
[[rules]]\ntable = 'order'\nto_table = 'orders'",
    );
    let unmatched = |stderr: String| {
        let lines = stderr.lines().filter(|line| line.contains("matches no"));
        Vec::from_iter(lines.map(|it| it.split_once("clean.toml:").unwrap().1.to_owned()))
    };
    let misspelled = r#"2:20: "nmae" matches no column so far"#;
    assert_eq!(
        unmatched(reader.catch_up().stderr),
        [
            r#"8:9: "order" matches no table so far"#,
            misspelled,
            "4:1: this [[clean]] rule matches no column so far"
        ]
    );
    for (batch, table) in [(2, "ORDER"), (3, "OTHER")] {
        let message = whole(batch, &[unit("Insert", "", r#"{"ID":"2"}"#).replace("ITEM", table)]);
        feed.folder.write("feed", &(feed.folder.read("feed") + &message));
        assert_eq!(unmatched(reader.catch_up().stderr), [misspelled]);
    }
}

#[test]
fn a_feed_that_never_ends_gets_its_notice_too() {
    let record = r#"{"object_name":"B.PAY","change_op":"I","after_image":{"id":"1 "}}"#;
    let (input, mut producer) = std::io::pipe().unwrap();
    let mut running =
        Afterimage::replicate("-", "-").set("char.padding=trim").start_with_input(input);
    producer.write_all(format!("{record}\n").repeat(10_001).as_bytes()).unwrap();
    running.until_it_says("char.padding=trim matches no column so far");
    assert!(running.is_alive());
    drop(producer);
    running.wait().succeeds();
}

#[test]
fn a_row_can_keep_its_messages_place_and_time() {
    let saved = |offset: u32, units: String| {
        let payload = whole(offset, &[units]);
        let ts = 1_741_944_600_250_u64 + u64::from(offset);
        json!({"topic": "shop", "partition": 3, "offset": offset, "ts": ts, "key": null, "payload": payload})
            .to_string()
            + "\n"
    };
    let messages = [
        saved(10, unit("Insert", "", r#"{"ID":"1","NAME":"a"}"#)),
        saved(11, unit("Insert", "", r#"{"ID":"2","NAME":"b"}"#)),
        saved(12, unit("Update", r#"{"ID":"1"}"#, r#"{"NAME":"c"}"#)),
    ];
    let feed = Feed::new(&messages.concat());
    let place = r#"[[rules]]
        table = "item"
        compute = { place = "STRING(BROKER_TOPIC(), '/', BROKER_PARTITION())" }"#;
    feed.reader(&[from_the_manual(2), place].concat()).catch_up();
    let all =
        "SELECT NAME, place, source_offset, strftime('%F %H:%M:%f', substr(received_at, 1, 23))
               FROM ITEM ORDER BY ID";
    let expected = ["c|shop/3|12|2025-03-14 09:30:00.262", "b|shop/3|11|2025-03-14 09:30:00.261"];
    assert_eq!(feed.copy.rows(all), rows(&expected));
}

#[test]
fn a_database_is_cleaned_as_its_own_functions_would_do_it() {
    let source = database(
        "CREATE TABLE loan (id char(6) PRIMARY KEY, name char(8) NOT NULL, net_amt numeric(9,0),
                            due_date char(7) NOT NULL);
         INSERT INTO loan SELECT n, repeat('x', n % 3), n * 7 - 300,
                                 to_char(date '1950-01-01' + n * 365, 'DDMONYY')
         FROM generate_series(0, 99) n",
    );
    let (copy, folder) = (Database::create(), Folder::new());
    let rules = folder.write("clean.toml", from_the_manual(1));
    let pipeline = pipeline(&source, &[&copy.url(), "--config", &rules]);
    pipeline.catch_up().says(r#""BALANCE" matches no column"#);
    source.execute(
        "UPDATE loan SET net_amt = -1, name = '' WHERE id = '1'; DELETE FROM loan WHERE id = '2';
         UPDATE loan SET due_date = '0000000' WHERE id = '3'",
    );
    pipeline.catch_up();
    let expected = "
        SELECT rtrim(id), nullif(rtrim(name), ''), (net_amt / 100)::numeric(11,2),
               CASE WHEN id <> '3' THEN date '1950-01-01' + id::int * 365 END
        FROM loan ORDER BY id::int";
    assert_eq!(copy.rows("SELECT * FROM loan ORDER BY id::int"), source.rows(expected));
    pipeline.verb("verify").run().succeeds();

    source.execute(
        "ALTER TABLE loan ADD fee_amt int DEFAULT 250; INSERT INTO loan VALUES (100, '', 1, '')",
    );
    pipeline.catch_up();
    assert_eq!(copy.rows("SELECT fee_amt, count(*) FROM loan GROUP BY 1"), rows(&["2.50|100"]));
}

#[test]
fn a_sqlite_source_is_cleaned_and_keeps_each_values_type() {
    let (source, copy, folder) = (SqliteFile::new(), SqliteFile::new(), Folder::new());
    let setup = "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, any);
                 INSERT INTO t VALUES (1, 'a ', '5 '), (2, ' ', 5), (3, '7 ', x'20')";
    source.connect().execute_batch(setup).unwrap();
    let rules = folder.write("clean.toml", "[[clean]]\ntrim = true\nblank_as_null = true");
    let pipeline = Afterimage::replicate(source.url(), copy.url()).with(&["--config", &rules]);
    pipeline.catch_up();
    let all = "SELECT name, quote(any) FROM t ORDER BY id";
    assert_eq!(copy.rows(all), rows(&["a|'5'", "NULL|5", "7|X'20'"]));
    pipeline.verb("verify").run().succeeds();
}

#[test]
fn a_cleaned_feed_is_written_again_with_its_new_types() {
    let feed = Feed::of_inserts(&[r#"{"ID":"1","OK":"Y","CENTS":"0150"}"#]);
    let rules = "[[clean]]\ncolumns = ['ok']\ncast = 'boolean'
                 [[clean]]\ncolumns = ['cents']\nimplied_scale = 2";
    let converter = Afterimage::replicate(feed.folder.path("feed"), "-").with(&[
        "--format",
        "sqdata-json",
        "--config",
        &feed.folder.write("clean.toml", rules),
    ]);
    let printed = converter.catch_up().stdout;
    assert!(printed.contains(r#""OK":true,"CENTS":1.50"#), "{printed}");
    assert_eq!(outline(&json_lines(&printed), &["/after_image/ID"]), ["1"]);
}

#[test]
fn the_update_that_corrects_a_bad_value_is_not_stopped_by_it() {
    let image = |day| json!({ "ID": "1", "DAY": day }).to_string();
    let units = [
        unit("Insert", "", &image("01JAN18")),
        unit("Update", &image("31FEB18"), &image("28FEB18")),
    ];
    let feed = Feed::new(&whole(1, &units));
    feed.reader("[[clean]]\ncolumns = ['DAY']\ndate_format = '%d%b%y'").catch_up();
    assert_eq!(feed.copy.rows("SELECT DAY FROM ITEM"), rows(&["2018-02-28"]));
}
