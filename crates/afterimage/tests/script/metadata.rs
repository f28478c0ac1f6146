//! `OPTIONS METADATA` and `CDC_SET_METADATA`, in JSON and in Avro.

use serde_json::Value;

use crate::fixtures::{BANK, database, example, json_lines, outline, pipeline, script};
use crate::python;
use crate::support::{Afterimage, Folder};

const PAYMENTS: &str = r#"
    BEGIN;
    SELECT pg_logical_emit_message(true, 'afterimage', '{"userid":"teller7","txn_name":"PAYOUT"}');
    INSERT INTO payment VALUES (7, 2, 5, '2025-04-30'), (7, 3, 0, '2025-05-02');
    COMMIT;
    BEGIN;
    SELECT pg_logical_emit_message(true, 'afterimage', '{"txn_name":"CLOSING","region":"EAST"}');
    UPDATE payment SET booked = '2025-12-31' WHERE number = 1;
    COMMIT"#;

/// Checks that each record has exactly `tags`, and returns them all in JSON and then in Avro.
fn records(metadata: &str, body: &str, tags: &[&str]) -> [Vec<Value>; 2] {
    let (source, folder) = (database(BANK), Folder::new());
    let pipelines = ["JSON", "AVRO"].map(|format| {
        let text = script(&format!("OPTIONS METADATA ({metadata});"), format, body);
        let path = folder.write(&format!("{format}.sqd"), &text);
        pipeline(&source, &[&folder.path(format), "--script", &path, "--tables", "payment"])
    });
    pipelines.iter().for_each(|it| drop(it.catch_up()));
    source.execute(PAYMENTS);
    pipelines.iter().for_each(|it| drop(it.catch_up()));

    let json = folder.read("JSON");
    let mut names = [tags, &["after_image", "before_image"]].concat();
    let places: Vec<_> = names.iter().map(|name| json.find(&format!("\"{name}\":"))).collect();
    assert!(places.is_sorted(), "the tags are out of order in {json}");
    names.sort_unstable();
    let both = [json_lines(&json), python::decode_container(&folder.path("AVRO"))];
    for record in both.iter().flatten() {
        let mut found: Vec<_> = record.as_object().unwrap().keys().collect();
        found.sort();
        assert_eq!(found, names);
    }
    both
}

#[test]
fn only_the_listed_tags_are_sent_and_under_their_aliases() {
    let metadata =
        "change_op AS cdc_op, object_name AS table_name, timestamp, Txn_name AS tran_code";
    let tags = ["cdc_op", "table_name", "timestamp", "tran_code"];
    let [json, avro] = records(metadata, "REPLICATE(OUT)", &tags);
    for records in [&json, &avro] {
        assert_eq!(
            outline(records, &["/cdc_op", "/table_name", "/tran_code"]),
            [
                "I|public.payment| ",
                "I|public.payment|PAYOUT",
                "I|public.payment|PAYOUT",
                "U|public.payment|CLOSING"
            ]
        );
    }
    let times = [json, avro].map(|it| it[3]["timestamp"].as_str().unwrap().to_owned());
    assert_eq!(times[0].parse::<jiff::Timestamp>().unwrap(), times[1].parse().unwrap());
}

#[test]
fn user_data_is_set_from_the_name_of_the_transaction() {
    let metadata = "change_op, object_name, timestamp, uow, user_data AS tran_prefix";
    let body = "CDC_SET_METADATA(user_data, LEFT(CDC_METADATA(txn_name), 3)) REPLICATE(OUT)";
    let tags = ["change_op", "object_name", "timestamp", "uow", "tran_prefix"];
    for records in records(metadata, body, &tags) {
        assert_eq!(outline(&records, &["/tran_prefix"]), [" ", "PAY", "PAY", "CLO"]);
        assert!(records[1]["uow"] == records[2]["uow"] && records[2]["uow"] != records[3]["uow"]);
    }
}

#[test]
fn user_data_is_set_by_a_condition() {
    let metadata =
        "change_op, object_name, uow, region, userid, Txn_name, user_data AS process_period";
    let body = "if RIGHT(booked, 5) = '12-31' CDC_SET_METADATA(user_data, 'EOY')
                else if RIGHT(booked, 5) = '04-30' CDC_SET_METADATA(user_data, 'EOM')
                else CDC_SET_METADATA(user_data, 'DAY')
                REPLICATE(OUT)";
    let tags =
        ["change_op", "object_name", "uow", "region", "userid", "txn_name", "process_period"];
    for records in records(metadata, body, &tags) {
        assert_eq!(
            outline(&records, &["/region", "/userid", "/txn_name", "/process_period"]),
            [" | | |DAY", " |teller7|PAYOUT|EOM", " |teller7|PAYOUT|DAY", "EAST| |CLOSING|EOY"]
        );
    }
}

#[test]
fn the_periods_example_marks_payments_and_its_options_serve_a_reader() {
    let (source, folder) = (database(BANK), Folder::new());
    let (feed, script) = (folder.path("feed"), example("periods.sqd"));
    let writer = pipeline(&source, &[&feed, "--script", &script, "--tables", "payment"]);
    writer.catch_up();
    source.execute(PAYMENTS);
    writer.catch_up();
    let records = json_lines(&folder.read("feed"));
    assert_eq!(outline(&records, &["/op", "/period"]), ["I|DAY", "I|DAY", "U|YEAR"]);

    let options = folder.write("options.sqd", "OPTIONS METADATA (change_op AS op, object_name);");
    let reader = ["replicate", &feed, "-", "--script", &options, "--key", "payment=number"];
    let read = json_lines(&Afterimage::command(&reader).catch_up().stdout);
    assert_eq!(outline(&read, &["/op", "/source/table"]), ["c|payment", "c|payment", "u|payment"]);
}
