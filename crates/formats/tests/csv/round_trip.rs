//! What is written is read back the same, and no input makes the reader panic.

use std::sync::Arc;

use afterimage_formats::encoder;
use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Cell, Change, Event, Result, Row, TableName};
use proptest::prelude::*;

use crate::support::{CUSTS, inserts, schemas, settings};

const TEXTS: &str = "CREATE TABLE custs (a text, b text)";
const TEXT: &str = "[,;|\t\"\r\n =xé\u{1a}\u{feff}]{0,6}";

struct File(Vec<u8>);

impl MessageSink for File {
    fn route(&mut self, _: &TableName) -> Result<Route> {
        Ok(Route { number: 0, size_limit: usize::MAX, size_fix: "" })
    }

    fn send(&mut self, _: Route, message: Message) -> Result<()> {
        self.0.extend(message.body);
        Ok(())
    }
}

fn round_trip(rows: &[Row], delimiter: &str) -> Vec<Row> {
    let pairs = [("format", "csv"), ("csv.formulas", "keep"), ("csv.output_delimiter", delimiter)];
    let mut encoder = encoder(&settings(&pairs), &schemas("")).unwrap();
    let (table, mut file) = (Arc::new(schemas(TEXTS).tables().next().unwrap()), File(Vec::new()));
    for row in rows {
        let insert = Change::insert(table.clone(), row.clone());
        encoder.encode(&Event::Change(insert), &mut file).unwrap();
    }
    let read = inserts(&file.0, TEXTS, &[("csv.empty_rows", "keep"), ("csv.totals", "keep")]);
    read.unwrap().into_iter().map(|insert| insert.after).collect()
}

#[test]
fn quotes_and_line_endings_may_fall_anywhere_in_a_block() {
    let text = |length| "é\"\r\n".repeat(length);
    let row = |length| Row::from_iter([Cell::Value(&text(length)), Cell::Null]);
    let rows = Vec::from_iter((0..400).chain([30_000]).map(row));
    assert!(round_trip(&rows, ",") == rows);
}

proptest! {
    #[test]
    fn any_text_survives(
        cells in prop::collection::vec([prop::option::of(TEXT), prop::option::of(TEXT)], 1..6),
        delimiter in "[,;\t|]",
    ) {
        let row = |cells: &[Option<String>; 2]| -> Row {
            cells.iter().map(|cell| cell.as_deref().map_or(Cell::Null, Cell::Value)).collect()
        };
        let rows = Vec::from_iter(cells.iter().map(row));
        prop_assert_eq!(round_trip(&rows, &delimiter), rows);
    }

    #[test]
    fn no_file_causes_a_panic(
        header in "(id,full_name,balance,opened,active\n1,a,|\u{feff}\u{feff}|sep=)?",
        body in "([,;\"\r\n é−(./:eE\u{1a}\u{feff}-]|[0-9]{1,4}|Mar|PM){0,30}",
        schema in prop::sample::select(vec![CUSTS, ""]),
    ) {
        if let Ok(rows) = inserts((header + &body).as_bytes(), schema, &[]) {
            prop_assert!(rows.iter().all(|row| row.after.cells().len() <= row.table.columns.len()));
        }
    }
}
