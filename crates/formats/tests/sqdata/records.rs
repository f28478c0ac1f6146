//! Tags, letters, times and what is refused.

use afterimage_formats::encoder;
use afterimage_model::{Change, Digits, Event, Operation, Transaction, Type};

use crate::support::{Pairs, change, changes, insert, read, settings, show, table, transaction};
use crate::{AVRO, JSON, write};

const PAY: Type = Type::Decimal(Some(Digits { precision: 9, scale: 2 }));

fn staff(operation: Operation, before: &str, after: &str) -> Change {
    change(&table("staff", &[("ID", Type::Integer), ("PAY", PAY)], &[0]), operation, before, after)
}

fn committed(change: Change) -> Vec<Event> {
    let mut events = transaction(Some("1/A0"), [change]);
    if let Event::Begin(transaction) = &mut events[0] {
        transaction.committed_at = "2021-08-20T15:12:33.086193Z".parse().ok();
    }
    events
}

fn json(pairs: Pairs, events: &[Event]) -> String {
    String::from_utf8(write(&[&[JSON], pairs].concat(), events).unwrap().join(&b'\n')).unwrap()
}

#[track_caller]
fn assert_refused(pairs: Pairs, change: Change, phrases: &[&str]) {
    let error = write(pairs, &committed(change)).unwrap_err().to_string();
    assert!(phrases.iter().all(|phrase| error.contains(phrase)), "{error}");
}

#[test]
fn an_update_has_the_default_tags_and_bare_numbers() {
    assert_eq!(
        json(&[], &committed(staff(Operation::Update, "7|NaN", "7|59250.00"))),
        r#"{"object_name":"shop.staff","timestamp":"2021-08-20T15:12:33.086193Z","change_op":"U","seq":1,"after_image":{"ID":7,"PAY":59250.00},"before_image":{"ID":7,"PAY":"NaN"}}"#
    );
}

#[test]
fn tags_are_chosen_ordered_and_renamed() {
    let all = "uow, Change_Op as op, stck, timestamp AS at, alias, change_object, seq, region, \
               userid, program, psb, txn_name, user_data AS desk";
    let pairs = [
        ("sqdata.metadata", all),
        ("sqdata.cdcop", "'A','R','X'"),
        ("sqdata.timestamp", "db2"),
        ("sqdata.precision", "2"),
        ("sqdata.avro_names", "true"),
    ];
    assert_eq!(
        json(&pairs, &committed(staff(Operation::Delete, "7|NULL", "-"))),
        r#"{"uow":"00000001000000A0","op":"X","stck":"DA30F61838AF1000","at":"2021-08-20-15.12.33.08","change_object":"shop.staff","seq":1,"region":" ","userid":" ","program":" ","psb":" ","txn_name":" ","desk":" ","after_image":null,"before_image":{"id":7,"pay":null}}"#
    );
    for wrong in ["colour", "seq,seq", "seq AS", "seq AS after_image", "seq AS uow,uow"] {
        assert!(
            encoder(&settings(&[JSON, ("sqdata.metadata", wrong)]), &Default::default()).is_err(),
            "{wrong}"
        );
    }
}

#[test]
fn a_load_has_one_unit_of_work_for_each_table() {
    let [a, b] = ["a", "b"].map(|name| table(name, &[("ID", Type::Integer)], &[0]));
    let runs = [&a, &a, &b].map(|table| transaction(None, [insert(table, "1")]));
    let text = json(&[("sqdata.metadata", "uow,seq")], &runs.concat());
    let records: Vec<serde_json::Value> = text.lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!(records.iter().map(|it| &it["seq"]).collect::<Vec<_>>(), [1, 2, 1]);
    assert!(records[0]["uow"] == records[1]["uow"] && records[1]["uow"] != records[2]["uow"]);
}

#[test]
fn every_form_of_time_is_read() {
    for (tag, expected) in [
        (r#""stck":"DA30F61838AF1E02""#, "2021-08-20T15:12:33.086193Z"),
        (r#""stck":"010000000000000000""#, "2042-09-17T23:53:47.370496Z"),
        (r#""timestamp":"2018-06-01-13.18.41.780264""#, "2018-06-01T13:18:41.780264Z"),
        (r#""timestamp":"2018-06-01-13.18.41""#, "2018-06-01T13:18:41Z"),
        (r#""timestamp":"2018-06-01T13:18:41.5""#, "2018-06-01T13:18:41.5Z"),
        (r#""timestamp":"2018-06-01T13:18:41+02:00""#, "2018-06-01T11:18:41Z"),
    ] {
        let record =
            format!(r#"{{"object_name":"T","change_op":"R",{tag},"after_image":{{"A":1}}}}"#);
        let events = read(&[], "", &[record]).unwrap();
        let committed_at = expected.parse().ok();
        assert_eq!(events[0], Event::Begin(Transaction { committed_at, ..Default::default() }));
        assert_eq!(show(&changes(events)[0]), "Update {} {A=1} whole");
    }
}

#[test]
fn a_record_that_says_too_little_is_refused() {
    for (members, phrase) in [
        (r#""change_op":"I","after_image":null"#, "needs after_image"),
        (r#""change_op":"D","before_image":{}"#, "needs before_image"),
        (r#""change_op":"Q","after_image":{"A":1}"#, "sqdata.cdcop"),
        (r#""op":"I","after_image":{"A":1}"#, "change_op AS"),
        (r#""change_op":"I","stck":"12","after_image":{"A":1}"#, "no time"),
    ] {
        let error = read(&[], "", &[format!(r#"{{"object_name":"T",{members}}}"#)]).unwrap_err();
        assert!(error.to_string().contains(phrase), "{error}");
    }
}

#[test]
fn a_truncate_needs_a_decision() {
    let clear = || staff(Operation::Clear, "-", "-");
    assert_refused(&[JSON], clear(), &["shop.staff", "truncate=emit", "truncate=skip"]);
    assert_eq!(json(&[("sqdata.truncate", "skip")], &committed(clear())), "");
    for format in [JSON, AVRO] {
        let sent = write(&[format, ("sqdata.truncate", "emit")], &committed(clear())).unwrap();
        assert_eq!(show(&changes(read(&[], "", &sent).unwrap())[0]), "Clear {} {}");
    }
}

#[test]
fn what_cannot_be_written_is_refused_with_a_way_out() {
    let partial = || staff(Operation::Delete, "7|-", "-");
    assert_refused(&[AVRO], partial(), &["(ID=7)", "column PAY", "sqdata.absent"]);
    assert!(write(&[AVRO, ("sqdata.absent", "null")], &committed(partial())).is_ok());

    for (ty, value) in [
        (PAY, "NaN"),
        (Type::Date, "0044-03-15 BC"),
        (Type::Date, "infinity"),
        (Type::Time(6), "24:00:00"),
        (Type::TimestampTz(6), "0044-03-15 00:00:00+00 BC"),
        (Type::Timestamp(6), "10000-01-01 00:00:00"),
    ] {
        let odd = || insert(&table("t", &[("V", ty)], &[]), value);
        assert_refused(&[AVRO], odd(), &["column V", value, "sqdata.text_columns"]);
        let sent = write(&[AVRO, ("sqdata.text_columns", "v")], &committed(odd())).unwrap();
        assert_eq!(changes(read(&[], "", &sent).unwrap())[0].after, odd().after);
    }

    let twins = table("t", &[("a b", Type::Json), ("A_B", Type::Json)], &[]);
    assert_refused(&[AVRO], insert(&twins, "1|2"), &["both a_b"]);
    let large = insert(&twins, &"1".repeat(10_000));
    assert_refused(&[JSON], large, &["shop.t", "limit is 10000", "raise the limit"]);
}

#[test]
fn avro_is_never_taken_for_text_but_blank_text_beside_it_is_skipped() {
    let named = [("from_format", "sqdata-avro")];
    let like_utf16 = read(&named, "", &[b"\0{\0a\0b"]).unwrap_err();
    assert_eq!(like_utf16.message(), "this message is Avro, and its schema is in a registry");

    let mut messages = write(&[AVRO], &committed(staff(Operation::Insert, "-", "7|1.50"))).unwrap();
    messages.extend(["", "null", " \n", "<!-- -->"].map(Vec::from));
    assert_eq!(changes(read(&named, "", &messages).unwrap()).len(), 1);
}
