//! Debezium JSON keeps any text and any value, and damage never makes it panic.

use afterimage_formats::{SETTINGS, Schemas, decoder, encoder};
use afterimage_model::{Cell, Change, Event, Operation, Result, Row, Type};
use afterimage_settings::Settings;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{Topics, change, changes, insert, show, table, transaction, write_to};

fn settings(has_schemas: bool) -> Settings {
    let pairs = [("from_format", "debezium"), ("debezium.schemas", &has_schemas.to_string())];
    Settings::from_pairs(SETTINGS, &pairs).unwrap()
}

fn write(has_schemas: bool, change: Change) -> Result<String> {
    let mut topics = Topics::new(usize::MAX);
    let events = transaction(Some("7"), [change]);
    write_to(&mut topics, &mut *encoder(&settings(has_schemas), &Default::default())?, &events)?;
    Ok(topics.sent.remove(0).1)
}

fn read(message: &[u8]) -> Result<Vec<Event>> {
    let (mut reader, mut events) = (decoder(&settings(false), &Schemas::default())?, Vec::new());
    reader.part(message.into())?;
    reader.decode(message.into(), &mut events).map(|()| events)
}

fn round_trip(has_schemas: bool, change: Change) -> Change {
    changes(read(write(has_schemas, change).unwrap().as_bytes()).unwrap()).remove(0)
}

fn typed_row() -> (Change, &'static str) {
    let columns =
        [("id", Type::Integer), ("n", Type::Decimal(None)), ("d", Type::Date), ("b", Type::Binary)];
    let update = change(&table("t", &columns, &[0]), Operation::Update, "-", "1|-1.50|-|-");
    (update, "Update {id=1} {id=1 n=-1.50}")
}

#[test]
fn an_absent_cell_of_any_type_stays_absent() {
    for has_schemas in [false, true] {
        let (update, expected) = typed_row();
        assert_eq!(show(&round_trip(has_schemas, update)), expected);
    }
}

#[test]
fn a_value_that_spells_the_placeholder_is_refused() {
    let table = table("t", &[("id", Type::Integer), ("note", Type::Text(None))], &[0]);
    let plain = "__debezium_unavailable_value";
    for value in [plain.to_owned(), plain.bytes().map(|byte| format!("{byte:x}")).collect()] {
        let error = write(false, insert(&table, &format!("1|{value}"))).unwrap_err();
        assert!(error.message().starts_with(r#"shop.t (id=1): column "note""#), "{error}");
    }
}

#[test]
fn mysql_counts_are_read_in_their_own_units() {
    let schema = "CREATE TABLE shop.t (at DATETIME, fine DATETIME(6), clock TIME(0))";
    let message = r#"{"after":{"at":1000,"fine":1000000,"clock":1000000},"op":"c",
                      "source":{"connector":"mysql","db":"shop","table":"t"}}"#;
    let read = changes(crate::support::read(&[], schema, &[message]).unwrap());
    let second = "1970-01-01 00:00:01";
    assert_eq!(read[0].after, crate::support::row(&format!("{second}|{second}|00:00:01")));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_and_name_round_trip(name in "(?s).{0,12}", text in "(?s).{0,40}", schemas: bool) {
        let table = table(&name, &[(&name, Type::Text(None))], &[]);
        let row = Row::from_iter([Cell::Value(&text)]);
        let read = round_trip(schemas, Change::insert(table.clone(), row.clone()));
        prop_assert_eq!(&read.table.name, &table.name);
        prop_assert_eq!((&read.table.columns[0].name, read.after), (&name, row));
    }

    #[test]
    fn logical_types_round_trip(
        decimal in "-?[1-9][0-9]{0,50}(\\.[0-9]{1,50})?",
        day in "[1-9][0-9]{3,5}-(0[1-9]|1[0-2])-[0-2][1-8]",
        clock in "[01][0-9]:[0-5][0-9]:[0-5][0-9](\\.[0-9]{0,5}[1-9])?",
        era in "( BC)?",
        bytes in "([0-9A-F]{2}){0,400}",
    ) {
        let columns = [
            ("n", Type::Decimal(None)), ("d", Type::Date), ("t", Type::Time(6)),
            ("s", Type::Timestamp(6)), ("z", Type::TimestampTz(6)), ("b", Type::Binary),
        ];
        let cells =
            format!("{decimal}|{day}{era}|{clock}|{day} {clock}{era}|{day} {clock}+00{era}|{bytes}");
        let written = insert(&table("t", &columns, &[]), &cells);
        prop_assert_eq!(round_trip(true, written.clone()).after, written.after);
    }

    #[test]
    fn damage_never_panics_and_a_cut_is_an_error(at: prop::sample::Index, byte: u8, schemas: bool) {
        let mut message = write(schemas, typed_row().0).unwrap().into_bytes();
        let at = at.index(message.len() - 1) + 1;
        prop_assert!(read(&message[..at]).is_err());
        message[at] = byte;
        let _ = read(&message);
    }
}
