//! A load's row that may have been sent before is an upsert in every format.

use afterimage_model::{Change, Event, Operation, Type};

use crate::support::{insert, read, row, table, transaction, write};

fn merged() -> Vec<Event> {
    let item = table("item", &[("id", Type::Integer), ("name", Type::Text(None))], &[0]);
    transaction(None, [Change { operation: Operation::Merge, ..insert(&item, "7|bolt") }])
}

#[test]
fn it_is_read_as_a_change_that_finds_its_row_or_makes_it() {
    for format in ["debezium", "unisys", "connx", "sqdata-json"] {
        let format = &[("format", format)];
        let events = read(format, "", &write(format, &merged()).unwrap()).unwrap();
        let Some(Event::Change(change)) = events.iter().rev().nth(1) else { panic!("{events:?}") };
        let is_upsert = match change.operation {
            Operation::Merge => true,
            Operation::Update => change.whole_row,
            _ => false,
        };
        assert!(is_upsert, "{format:?}: {change:?}");
        assert_eq!((change.before.get(0).value(), &change.after), (Some("7"), &row("7|bolt")));
    }
}

#[test]
fn debezium_has_it_as_a_snapshot_read() {
    let message = &write(&[("format", "debezium")], &merged()).unwrap()[0];
    assert!(message.starts_with(r#"{"before":{"id":7},"after":{"id":7,"name":"bolt"}"#));
    assert!(message.contains(r#""snapshot":"true""#) && message.contains(r#""op":"r""#));
}
