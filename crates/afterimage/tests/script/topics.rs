//! Scripts that choose topics and keys.

use afterimage_testbed::{Record, Topic, kafka_brokers, kafka_topics, unique};
use serde_json::Value;

use crate::fixtures::{BANK, database, example, outline, pipeline};
use crate::support::{Afterimage, Folder};

/// Has each kind of command, and no address but that of the vendor's own capture.
const VENDOR_STYLE: &str = "
    JOBNAME LEDGER;  REPORT EVERY 2;  /* the alias stands for the star */
    OPTIONS CDCOP('A','C','X'), PSEUDO NULL = NO,
            METADATA (change_op AS kind, object_name, uow, user_data AS review);
    DECLARE V_REVIEW 3 'NO';
    BEGIN GROUP TABLES;
      DESCRIPTION DB2SQL /opt/old/ddl/pay.ddl AS PAY KEY IS NUMBER, BRANCH;
    END GROUP;
    DATASTORE cdc://%(CAPTURE)/bank/engine1 OF UTSCDC AS CDCIN DESCRIBED BY GROUP TABLES;
    DATASTORE 'kafka:///%(PREFIX)_*/key' OF JSON AS FEED DESCRIBED BY GROUP TABLES;
    PROCESS INTO FEED SELECT {
      IF CDCOP(CDCIN) = 'C' AND PAY.AMOUNT > PAY.AMOUNT@BEFORE { V_REVIEW = 'YES' }
      CDC_SET_METADATA(user_data, V_REVIEW)
      IF PAY.AMOUNT > 0 { REPLICATE(FEED) }
    } FROM CDCIN;";
const PAY: &str = "CREATE TABLE BANK.PAYMENT (BRANCH INTEGER, NUMBER INTEGER, AMOUNT DECIMAL(9,2))";

fn read(topic: &str) -> (Vec<String>, Vec<Value>) {
    let records = Topic::named(topic).read_committed().into_iter();
    let pair = |it: Record| {
        (String::from_utf8(it.key.clone().unwrap()).unwrap(), it.text().parse::<Value>().unwrap())
    };
    records.map(pair).unzip()
}

#[test]
fn a_vendor_script_needs_no_target_and_ends_each_part_of_a_key_with_nul() {
    let (source, folder, prefix) = (database(BANK), Folder::new(), unique("script"));
    folder.write("pay.ddl", PAY);
    folder.write("sqdata_kafka_producer.conf", format!("metadata.broker.list={}", kafka_brokers()));
    let pipeline = pipeline(&source, &["--script", &folder.write("pay.sqd", VENDOR_STYLE)])
        .with(&["--param", "CAPTURE=mainframe", "--param", &format!("PREFIX={prefix}")]);
    pipeline.catch_up().says("PSEUDO NULL = NO has no effect");
    source.execute(
        "INSERT INTO payment VALUES (8, 2, -1), (8, 3, 4); INSERT INTO person VALUES (2);
         UPDATE payment SET amount = 200 WHERE number = 1; DELETE FROM payment WHERE number = 3",
    );
    pipeline.catch_up().says("LEDGER: 4 records read");

    let (keys, records) = read(&format!("{prefix}_PAY"));
    assert_eq!(keys, ["1\x007\0", "3\x008\0", "1\x007\0", "3\x008\0"]);
    assert_eq!(
        outline(&records, &["/kind", "/object_name", "/review", "/before_image/NUMBER"]),
        [
            "A|BANK.PAYMENT|NO|-",
            "A|BANK.PAYMENT|NO|-",
            "C|BANK.PAYMENT|YES|1",
            "X|BANK.PAYMENT|YES|3"
        ]
    );

    assert_eq!(kafka_topics().iter().filter(|it| it.starts_with(&prefix)).count(), 1);
}

#[test]
fn the_topics_example_routes_masks_and_respells() {
    let (source, prefix) = (database(BANK), unique("script"));
    let (target, script) = (format!("kafka://{}", kafka_brokers()), example("topics.sqd"));
    let pipeline =
        pipeline(&source, &[&target, "--script", &script, "--param", &format!("PREFIX={prefix}")]);
    pipeline.catch_up();
    source
        .execute("INSERT INTO payment VALUES (9, 2, -25000); UPDATE person SET card = '55554444'");
    pipeline.catch_up();

    let payments = Topic::named(format!("{prefix}.payments")).read_committed();
    let image = r#"{"BRANCH":7,"NUMBER":1,"BOOKED":"2025-03-14","AMOUNT":120.500}"#;
    assert!(payments.len() == 2 && payments[0].text().contains(image), "{payments:?}");
    let (keys, large) = read(&format!("{prefix}.review"));
    assert_eq!(keys, ["branch-9"]);
    assert_eq!(outline(&large, &["/alias", "/after_image/NUMBER"]), ["PAYMENT|2"]);
    let (_, people) = read(&format!("{prefix}.people"));
    assert_eq!(
        outline(&people, &["/after_image/FAMILY_NAME", "/before_image/CARD", "/after_image/CARD"]),
        ["Byron     |-|************9876", "Byron     |************9876|************4444"]
    );
}

#[test]
fn the_schema_of_a_script_is_printed_with_no_broker() {
    let source = database(BANK);
    let schema = Afterimage::command(&["schema", &source.url(), "--as", "sql"]).with(&[
        "--script",
        &example("topics.sqd"),
        "--param",
        "PREFIX=bank",
    ]);
    let printed = schema.run().succeeds().stdout;
    assert!(printed.contains("FAMILY_NAME") && !printed.contains("company"), "{printed}");
}

#[test]
fn seturl_chooses_a_topic_for_one_record_in_any_format() {
    let (source, folder, prefix) = (database(BANK), Folder::new(), unique("script"));
    let text = format!(
        "DATASTORE cdc:///bank OF UTSCDC AS CDCIN;
         DATASTORE kafka://{}/{prefix}_rest OF JSON AS OUT;
         PROCESS INTO OUT SELECT
           IF branch = 7 SETURL(OUT, STRING('kafka:///{prefix}_', branch)) REPLICATE(OUT)
         FROM CDCIN",
        kafka_brokers()
    );
    source.execute("INSERT INTO payment VALUES (8, 2)");
    let script = folder.write("s.sqd", &text);
    pipeline(&source, &["--script", &script, "--tables", "payment", "--format", "debezium"])
        .catch_up();
    for (ending, expected) in [("7", "r|1"), ("rest", "r|2")] {
        let (_, records) = read(&format!("{prefix}_{ending}"));
        assert_eq!(outline(&records, &["/op", "/after/number"]), [expected]);
    }
}
