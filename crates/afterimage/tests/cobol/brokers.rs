//! Records as Kafka and JMS messages.

use afterimage_testbed::Topic;
use afterimage_testbed::jms::Broker;

use crate::fixtures::*;
use crate::support::{Store, rows};

#[test]
fn a_message_replaces_its_record_and_the_end_of_its_arrays() {
    let bench = Bench::new(ORDER).set(&["key=ORD=ORD_ID", "from_format=cobol"]);
    let (topic, copy) = (Topic::unique(), Store::postgres());
    topic.create(1, &[]);
    topic.produce(0, &[padded(&in_ebcdic(&ORDERS), 22), ebcdic("0111qDD78NO")]);
    let pipeline = bench.replicate(&topic.url(), &copy.url());
    pipeline.catch_up();
    let all = |table| copy.rows(&format!(r#"SELECT * FROM "{table}" ORDER BY 1, 2, 3"#));
    assert_eq!(all("ORD"), rows(&["1|1|NO", "2|0|NO", "3|1|OK"]));
    assert_eq!(all("ORD_ITEM"), rows(&["1|1|1|DD", "3|1|1|CC"]));
    assert_eq!(all("ORD_ITEM_TAG"), rows(&["1|1|1|q", "3|1|1|z"]));
    assert_eq!(all("ORD_SCORE")[..2], rows(&["1|1|7", "1|2|8"]));

    topic.produce(0, &[ebcdic("01078N")]);
    pipeline.refuses(&["it has 6 bytes, and a record has 22"]);
}

#[test]
fn each_segment_is_a_message_that_carries_its_ancestors_keys() {
    let bench = Bench::with_dbd().set(&["cobol.records=variable"]);
    let (topic, copy, unload) = (Topic::unique(), Store::sqlite(), in_ebcdic(&UNLOAD));
    topic.create(1, &[]);
    bench.read(&variable(&unload), &topic.url()).set("format=cobol").catch_up();
    let bodies = Vec::from_iter(topic.read_committed().into_iter().map(|it| it.value.unwrap()));
    assert_eq!(bodies, Vec::from_iter(unload.iter().map(|record| described(record))));

    bench.replicate(&topic.url(), &copy.url()).set("from_format=cobol").catch_up();
    let tills = rows(&["1|A|1|100", "1|A|2|200", "2|A|1|300"]);
    assert_eq!(copy.rows("SELECT * FROM till ORDER BY 4"), tills);
}

#[test]
fn a_broker_takes_an_update_and_no_delete() {
    let (bench, topic) = (Bench::new(ACCOUNT).set(&["key=ACCOUNT=ACCT_ID"]), Topic::unique());
    topic.create(1, &[]);
    let source = bench.load(&accounts().concat());
    let pipeline = bench.replicate(&source.url(), &topic.url()).set("format=cobol");
    pipeline.catch_up();
    source.execute("UPDATE account SET holder = 'Cy' WHERE acct_id = 2");
    pipeline.catch_up();
    let last = topic.read_committed().pop().unwrap();
    assert_eq!(last.key.unwrap(), b"2\0");
    assert_eq!(last.value.unwrap(), account(2, "Cy", [0x00, 0x00, 0x5D]));
    source.execute("DELETE FROM account WHERE acct_id = 1");
    pipeline.refuses(&["ACCT_ID=1", "cannot say that it is deleted"]);
}

#[test]
fn records_pass_through_a_queue_as_bytes() {
    for broker in [Broker::Artemis, Broker::Classic] {
        let (bench, queue, copy) = (Bench::new(ACCOUNT), broker.unique_queue(), Store::sqlite());
        bench.read(&accounts().concat(), &queue.url()).set("format=cobol").catch_up();
        let mut reader =
            bench.replicate(&queue.url(), &copy.url()).set("from_format=cobol").start();
        let arrived = || copy.try_rows("SELECT * FROM account ORDER BY 1").unwrap_or_default();
        reader.until("both have come", || arrived() == rows(&ACCOUNT_ROWS));
        reader.stop();
    }
}
