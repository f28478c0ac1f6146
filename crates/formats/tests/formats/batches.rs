//! Where batches and messages end.

use std::sync::Arc;

use afterimage_model::{Change, Event, Table, Transaction, Type};

use crate::support::*;

fn table_on(route: &str) -> Arc<Table> {
    table_in(route, "t", &[("id", Type::Integer), ("text", Type::Text(None))], &[0])
}

/// A row for each digit, of about 10 kB.
fn rows(route: &str, ids: &str) -> Vec<Change> {
    let table = table_on(route);
    ids.chars().map(|id| insert(&table, &format!("{id}|{}", "x".repeat(10_000)))).collect()
}

/// Each message's route, id, type and rows.
fn summary(topics: &Topics) -> Vec<String> {
    let summarise = |(route, message): &(usize, String)| {
        let (id, kind) = (content(message, "MessageUniqueId"), content(message, "MessageType"));
        let alone = message.replace(kind, "WholeBatch");
        format!("{route} {id} {kind} {}", outline(&read(&[], "", &[alone]).unwrap()))
    };
    topics.sent.iter().map(summarise).collect()
}

fn sent(pairs: Pairs, size_limit: usize, transactions: &[Vec<Event>]) -> Vec<String> {
    let mut topics = Topics::new(size_limit);
    write_to(&mut topics, &mut *writer(pairs, None), &transactions.concat()).unwrap();
    summary(&topics)
}

#[test]
fn settings_decide_where_messages_end() {
    let work = [
        transaction(None, rows("a", "123")),
        transaction(Some("p"), rows("a", "456")),
        transaction(Some("empty"), []),
        transaction(Some("q"), rows("a", "7")),
        transaction(Some("r"), rows("a", "8")),
    ];
    let cases: &[(Pairs, &[&str])] = &[
        (&[], &["0 1-1-1 WholeBatch bulk(123)", "0 2-0-1 WholeBatch p(456)q(7)r(8)"]),
        (
            &[("unisys.bdt_batch_size", "2"), ("unisys.cdt_batch_size", "2")],
            &[
                "0 1-1-1 WholeBatch bulk(12)",
                "0 2-1-1 WholeBatch bulk(3)",
                "0 3-0-1 WholeBatch p(456)q(7)",
                "0 4-0-1 WholeBatch r(8)",
            ],
        ),
        (
            &[("unisys.message_bytes", "25000")],
            &[
                "0 1-1-1 BeginBatch bulk(12)",
                "0 1-1-2 EndBatch bulk(3)",
                "0 2-0-1 BeginBatch p(45)",
                "0 2-0-2 BatchContent p(6)q(7)",
                "0 2-0-3 EndBatch r(8)",
            ],
        ),
        (
            &[("unisys.transmission", "transaction")],
            &[
                "0 1-1-1 WholeBatch bulk(123)",
                "0 2-0-1 WholeBatch p(456)",
                "0 3-0-1 WholeBatch q(7)",
                "0 4-0-1 WholeBatch r(8)",
            ],
        ),
        (
            &[("unisys.transmission", "record"), ("unisys.bdt_batch_size", "2")],
            &[
                "0 1-1-1 BeginBatch bulk(1)",
                "0 1-1-2 EndBatch bulk(2)",
                "0 2-1-1 WholeBatch bulk(3)",
                "0 3-0-1 BeginBatch p(4)",
                "0 3-0-2 BatchContent p(5)",
                "0 3-0-3 EndBatch p(6)",
                "0 4-0-1 WholeBatch q(7)",
                "0 5-0-1 WholeBatch r(8)",
            ],
        ),
    ];
    for (pairs, expected) in cases {
        assert_eq!(sent(pairs, usize::MAX, &work), *expected, "{pairs:?}");
    }
}

#[test]
fn the_header_names_the_transmission() {
    for (setting, expected) in
        [("batch", "Batch"), ("transaction", "Transaction"), ("record", "AuditRecord")]
    {
        let sent = write(&[("unisys.transmission", setting)], &transaction(None, rows("a", "1")));
        assert_eq!(content(&sent.unwrap()[0], "DETransmissionType"), expected);
    }
}

#[test]
fn a_transaction_has_a_batch_unit_on_each_of_its_routes() {
    let work = [
        transaction(Some("p"), [rows("a", "1"), rows("b", "2"), rows("a", "3")].concat()),
        transaction(None, rows("b", "4")),
    ];
    let expected =
        ["1 1-0-1 WholeBatch p(2)", "0 2-0-1 WholeBatch p(13)", "1 3-1-1 WholeBatch bulk(4)"];
    assert_eq!(sent(&[], usize::MAX, &work), expected);
}

#[test]
fn a_row_over_the_split_size_travels_alone() {
    let small = |id| vec![insert(&table_on("a"), id)];
    let work =
        [transaction(Some("p"), [small("1"), rows("a", "2"), small("3"), small("4")].concat())];
    let expected =
        ["0 1-0-1 BeginBatch p(1)", "0 1-0-2 BatchContent p(2)", "0 1-0-3 EndBatch p(34)"];
    assert_eq!(sent(&[("unisys.message_bytes", "5000")], 20_000, &work), expected);
}

#[test]
fn a_row_over_the_routes_limit_is_an_error_until_the_limit_is_raised() {
    let work = transaction(Some("p"), rows("a", "12"));
    let error = write_to(&mut Topics::new(9000), &mut *writer(&[], None), &work).unwrap_err();
    let is_refused =
        |&limit: &usize| write_to(&mut Topics::new(limit), &mut *writer(&[], None), &work).is_err();
    let size = Vec::from_iter(0..20_000).partition_point(is_refused);
    assert_eq!(
        error.to_string(),
        format!(
            "a.t (id=1): the row needs a message of {size} bytes, and the limit is 9000\n  \
             fix: raise the limit"
        )
    );
    assert_eq!(sent(&[], size, &[work]), ["0 1-0-1 BeginBatch p(1)", "0 1-0-2 EndBatch p(2)"]);
}

#[test]
fn batch_ids_go_on_after_a_restart() {
    let (mut topics, mut state) = (Topics::new(usize::MAX), None);
    for id in ["1", "2"] {
        let mut writer = writer(&[], state.as_deref());
        write_to(&mut topics, &mut *writer, &transaction(Some("p"), rows("a", id))).unwrap();
        state = Some(writer.state());
    }
    assert_eq!(summary(&topics), ["0 1-0-1 WholeBatch p(1)", "0 2-0-1 WholeBatch p(2)"]);
    assert!(writer(&[], None).resume(PIPELINE, Some("{}")).is_err());
}

#[test]
fn a_transaction_with_no_id_is_not_mistaken_for_a_load() {
    let mut work = transaction(None, rows("a", "1"));
    work[0] = Event::Begin(Transaction::default());
    let expected = ["0 1-0-1 WholeBatch afterimage-0-1(1)afterimage-0-2(1)"];
    assert_eq!(sent(&[], usize::MAX, &[work.clone(), work]), expected);
}

#[test]
fn a_huge_transaction_over_many_routes_is_held_in_bounded_memory() {
    const ROUTES: usize = 1000;
    const ROWS_A_ROUTE: usize = 4;
    let changes = (0..ROUTES).flat_map(|route| rows(&route.to_string(), "1"));
    let changes: Vec<_> = changes.map(Event::Change).collect();
    let (mut topics, mut writer) = (Topics::new(usize::MAX), writer(&[], None));
    writer.encode(&transaction(Some("p"), [])[0], &mut topics).unwrap();
    for round in 1..=ROWS_A_ROUTE {
        changes.iter().for_each(|change| writer.encode(change, &mut topics).unwrap());
        let sent: usize = topics.sent.iter().map(|(_, message)| message.len()).sum();
        assert!((round * ROUTES * 10_000).saturating_sub(sent) < 16 << 20);
    }
    write_to(&mut topics, &mut *writer, &[Event::End]).unwrap();
    for route in 0..ROUTES {
        let messages = topics.sent.iter().filter(|(to, _)| *to == route).map(|(_, it)| it);
        assert_eq!(outline(&read(&[], "", &messages.collect::<Vec<_>>()).unwrap()), "p(1111)");
    }
}
