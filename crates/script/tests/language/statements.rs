//! What each statement sends.

use afterimage_model::{Change, MessageKey, Row};

use crate::support::{process, run};

fn images(body: &str) -> Vec<String> {
    let cells =
        |row: &Row| row.cells().map(|it| it.value().unwrap_or("-")).collect::<Vec<_>>().join(",");
    let both = |change: &Change| format!("{} > {}", cells(&change.before), cells(&change.after));
    run(process(body)).unwrap().iter().map(both).collect()
}

#[test]
fn an_assignment_changes_both_images_of_what_is_sent_after_it() {
    let sent = images("REPLICATE(FEED) memo = STRING(V, id) REPLICATE(FEED)");
    assert_eq!(sent, ["6,99.00,- > 7,120.50,-", "6,99.00,abc6 > 7,120.50,abc7"]);
}

#[test]
fn apply_maps_the_old_row_too_even_under_a_test_that_only_the_new_one_passes() {
    let mapping = "TOTAL.CODE = STRING('p', id) TOTAL.AMOUNT = amount APPLY(FEED, TOTAL)";
    for body in [mapping.to_owned(), format!("IF id <> id@BEFORE {{ {mapping} }}")] {
        assert_eq!(images(&body), ["p6,99.0 > p7,120.5"]);
    }
}

#[test]
fn setimage_chooses_the_image_that_fields_read() {
    let body =
        "SETIMAGE(BEFORE) V = id SETIMAGE(AFTER) SETURLKEY(FEED, STRING(V, id)) REPLICATE(FEED)";
    let sent = run(process(body)).unwrap();
    assert_eq!(*sent[0].message_key(), MessageKey::Given("67".into()));
}

#[test]
fn a_url_gives_topic_partition_and_key() {
    for (ending, partition, key) in [
        ("", None, MessageKey::Usual),
        ("/root_key", None, MessageKey::Usual),
        ("/3", Some(3), MessageKey::Usual),
        ("/", None, MessageKey::None),
    ] {
        let body = format!("SETURL(FEED, 'kafka:///%(PREFIX){ending}') REPLICATE(FEED)");
        let address = run(process(&body)).unwrap()[0].address().unwrap().clone();
        let topic = address.topic.unwrap();
        assert_eq!((&*topic.name, topic.partition, address.key), ("bank", partition, key));
    }
}

#[test]
fn case_takes_only_the_first_arm_that_holds() {
    let body = "CASE WHEN memo = '' memo = 'a' WHEN id > 1 memo = 'b' WHEN id > 2 memo = 'c'
                OTHERWISE memo = 'd'
                REPLICATE(FEED)";
    assert_eq!(images(body), ["6,99.00,b > 7,120.50,b"]);
}
