//! What holds for any input.

use afterimage_formats::{Schemas, decoder, write_xsd};
use afterimage_model::{Cell, Change, Type};
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::framing::frames;
use crate::support::*;

#[rustfmt::skip]
const TROUBLE: &[&str] = &[
    "<", ">", "&", "\"", "'", "\\", " ", "\r", "\n", "\t", "/", ":", "{", "}", "é", "\u{85}",
    "\u{feff}", "]]>", "<![CDATA[", "<!--", "-->", "<?", "&amp;", "&#", "_x", "_x0041_",
    "</AfterImage>", "<DEKafkaMessage>",
];

fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        4 => select(TROUBLE).prop_map(String::from),
        1 => any::<char>().prop_map(String::from),
    ];
    vec(piece, 1..5).prop_map(|pieces| pieces.concat())
}

fn fits_xml(text: &str) -> bool {
    text.chars().all(|it| matches!(it, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..))
}

/// Overwrites a few short stretches of `text`.
fn damaged(text: String) -> impl Strategy<Value = Vec<u8>> {
    let patch = prop_oneof![self::text().prop_map(String::into_bytes), vec(any::<u8>(), 0..2)];
    vec((any::<Index>(), 0..12_usize, patch), 1..4).prop_map(move |edits| {
        let mut bytes = text.clone().into_bytes();
        for (place, length, patch) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), patch);
        }
        bytes
    })
}

fn sound_message() -> String {
    let units = unit("Update", "id", r#"{"id":1}"#, r#"{"GLB_DTIME":"\u0001 &lt;345678901"}"#);
    envelope("WholeBatch", 1, &[("t", &units)])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_and_names_come_back_or_the_name_is_refused(
        (schema, name, id) in (text(), text(), text()),
        columns in btree_set(text(), 1..4),
        values in vec(proptest::option::of(text()), 3),
    ) {
        let columns: Vec<_> = columns.iter().map(|name| (&**name, Type::Text(None))).collect();
        let table = table_in(&schema, &name, &columns, &[0]);
        let cells = values[..columns.len()].iter().map(|it| it.as_deref().map_or(Cell::Null, Cell::Value));
        let events = transaction(Some(&id), [Change::insert(table.clone(), cells.collect())]);
        let written = write(&[], &events);
        prop_assert_eq!(written.is_ok(), [&*schema, &name, &id, columns[0].0].into_iter().all(fits_xml));
        let Ok(messages) = written else { return Ok(()) };
        prop_assert_eq!(frames(messages[0].as_bytes(), 64), &messages[..1]);
        prop_assert_eq!(read(&[], &write_xsd(&[table]).unwrap(), &messages), Ok(events));

        let strict = roxmltree::Document::parse(&messages[0]).unwrap();
        let text = |tag| strict.descendants().find(|it| it.has_tag_name(tag)).unwrap().text().unwrap();
        let image: serde_json::Value = serde_json::from_str(text("AfterImage")).unwrap();
        prop_assert_eq!(text("ClassifierName"), name);
        for ((column, _), value) in columns.iter().zip(&values) {
            prop_assert_eq!(image[column].as_str(), value.as_deref());
        }
    }

    #[test]
    fn transactions_come_back_whole_however_they_are_split(
        lengths in vec(1..6_usize, 1..6),
        transmission in select(&["batch", "transaction", "record"][..]),
        (message_bytes, batch_size) in (1..4000_usize, 1..4_usize),
    ) {
        let table = table("t", &[("id", Type::Untyped)], &[0]);
        let events: Vec<_> = lengths.iter().enumerate().flat_map(|(id, &rows)| {
            transaction(Some(&id.to_string()), (0..rows).map(|row| insert(&table, &row.to_string())))
        }).collect();
        let pairs = [
            ("unisys.transmission", transmission),
            ("unisys.message_bytes", &message_bytes.to_string()),
            ("unisys.cdt_batch_size", &batch_size.to_string()),
        ];
        let messages = write(&pairs, &events).unwrap();
        for message in &messages {
            prop_assert!(message.len() <= message_bytes || message.matches("<MessageUnit>").count() == 1);
        }
        prop_assert_eq!(read(&[], "", &messages), Ok(events));
    }

    #[test]
    fn a_damaged_message_gives_its_row_or_an_error(bytes in damaged(sound_message())) {
        prop_assert!(frames(&bytes, 64).len() <= bytes.len());
        let part = decoder(&settings(&[]), &Schemas::default()).unwrap().part(bytes[..].into());
        match read(&[], "", &[&bytes]) {
            Ok(events) => prop_assert!(part.is_ok() && changes(events).len() == 1),
            Err(error) => prop_assert!(error.to_string().contains("\n  fix: ")),
        }
    }

    #[test]
    fn a_damaged_xsd_is_read_or_named(bytes in damaged(include_str!("part.xsd").to_owned())) {
        if let Err(error) = Schemas::default().add("part.xsd", &bytes) {
            prop_assert!(error.message().starts_with("part.xsd:"));
        }
    }
}
