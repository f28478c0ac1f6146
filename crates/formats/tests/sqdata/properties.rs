//! What holds for any input.

use afterimage_model::{Cell, Change, Digits, Event, Type};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::support::{changes, read, table, transaction};
use crate::{AVRO, JSON, write};

const AMOUNT: Type = Type::Decimal(Some(Digits { precision: 60, scale: 2 }));

fn text() -> impl Strategy<Value = String> {
    proptest::collection::vec(any::<char>(), 0..8).prop_map(String::from_iter)
}

fn inserting(name: &str, text: Option<&str>, amount: &str) -> (Change, Vec<Event>) {
    let table = table(name, &[(name, Type::Text(None)), ("the_amount", AMOUNT)], &[]);
    let cells = [text.map_or(Cell::Null, Cell::Value), Cell::Value(amount)];
    let change = Change::insert(table, cells.into_iter().collect());
    (change.clone(), transaction(Some("1"), [change]))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1900),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn names_text_and_digits_come_back(
        format in select(&[JSON, AVRO]),
        name in text(),
        value in proptest::option::of(text()),
        amount in "-?[1-9][0-9]{0,45}\\.[0-9]{2}",
    ) {
        let (sent, events) = inserting(&name, value.as_deref(), &amount);
        let got = changes(read(&[], "", &write(&[format], &events)?)?).remove(0);
        prop_assert_eq!(&got.table.name, &sent.table.name);
        prop_assert_eq!(&got.table.columns[0].name, &name);
        prop_assert_eq!(got.after, sent.after);
    }

    #[test]
    fn a_damaged_message_never_panics_and_a_cut_one_is_refused(
        (_, format) in select(&[JSON, AVRO]),
        place in any::<Index>(),
        byte in any::<u8>(),
    ) {
        let (_, events) = inserting("name", Some("text"), "1.50");
        let mut message = write(&[("format", format)], &events)?.remove(0);
        let (pairs, place) = ([("from_format", format)], place.index(message.len()));
        // A container's header alone is a valid file, with no records.
        let cut = read(&pairs, "", &[&message[..place]]);
        prop_assert!(cut.is_err() || cut.is_ok_and(|events| events.is_empty()));
        message[place] = byte;
        let _ = read(&pairs, "", &[message]);
    }
}
