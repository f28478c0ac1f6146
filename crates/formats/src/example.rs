//! A binary format that exists only in the tests, to show all that a format needs. Each record is
//! four bytes, and becomes a row of one column.

use std::ops::Range;
use std::sync::Arc;

use afterimage_model::message::{Decoder, Framer, Message};
use afterimage_model::{
    Cell, Change, Column, Error, Event, Result, Table, TableName, Type, in_hex,
};
use afterimage_settings::{Kind, Setting, Settings};

use crate::format::{BrokerEncoder, Content, FORMATS, FileFraming, Format};
use crate::{SETTINGS, Schemas};

pub const FORMAT: Format = Format {
    name: "example",
    settings: &[TABLE],
    content: Content::Binary,
    recognises: None,
    framing: FileFraming::Records(|_, _| Ok(Box::new(RecordFramer))),
    decoder: |settings, _| Ok(Box::new(RecordDecoder::new(settings))),
    encoder: |_, _| Err(Error::usage("the example format is only read")),
    broker_encoder: BrokerEncoder::Same,
    folder_encoder: None,
    file_ending: "txt",
    reads_tombstones: false,
    why_keyless: None,
};

const TABLE: Setting =
    Setting { key: "example.table", kind: Kind::Text("NAME"), default: "t", help: "The table." };

const RECORD_BYTES: usize = 4;

struct RecordFramer;

impl Framer for RecordFramer {
    fn find(&mut self, input: &[u8], has_ended: bool) -> Result<Option<Range<usize>>> {
        match input.len() {
            RECORD_BYTES.. => Ok(Some(0..RECORD_BYTES)),
            1.. if has_ended => Err(Error::new("the last record is cut short")),
            _ => Ok(None),
        }
    }
}

struct RecordDecoder(Arc<Table>);

impl RecordDecoder {
    fn new(settings: &Settings) -> Self {
        Self(Arc::new(Table::new(
            TableName::new("", settings.text(&TABLE)),
            vec![Column::new("record", Type::Binary)],
            Vec::new(),
            jiff::Timestamp::UNIX_EPOCH,
        )))
    }
}

impl Decoder for RecordDecoder {
    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        if message.body.len() != RECORD_BYTES {
            return Err(Error::new("the record has the wrong length"));
        }
        let row = [Cell::Value(&in_hex(message.body))].into_iter().collect();
        let insert = Event::Change(Change::insert(self.0.clone(), row));
        events.extend([Event::Begin(Default::default()), insert, Event::End]);
        Ok(())
    }
}

fn settings() -> Settings {
    Settings::from_pairs(SETTINGS, &[("from_format", FORMAT.name), (TABLE.key, "part")]).unwrap()
}

/// The rows of a file that arrives `step` bytes at a time.
fn read(file: &[u8], step: usize) -> Result<Vec<String>> {
    let mut framer = crate::framers(&settings(), &Schemas::default())();
    let mut decoder = crate::decoder(&settings(), &Schemas::default())?;
    let (mut input, mut events) = (Vec::new(), Vec::new());
    for block in file.chunks(step).chain([&[][..]]) {
        framer.append(block, &mut input)?;
        while let Some(found) = framer.find(&input, block.is_empty())? {
            decoder.decode(framer.open(&input[found.clone()])?, &mut events)?;
            input.drain(..found.end);
        }
    }
    let row = |event: &Event| match event {
        Event::Change(change) => Some(format!("{} {}", change.table.name, change.after.text())),
        _ => None,
    };
    Ok(events.iter().filter_map(row).collect())
}

#[test]
fn a_binary_record_is_never_taken_for_text_or_for_another_format() {
    let lookalikes: [&[u8]; 7] =
        [b"\xFF\xFE<\0", b"\0<\0a", b"\xEF\xBB\xBF1", b" \t\r\n", b"null", b"[{}]", b"Obj\x01"];
    for record in lookalikes {
        let row = format!("part {}", in_hex(record));
        for step in [1, 3, 8] {
            assert_eq!(read(&record.repeat(2), step).unwrap(), [&*row; 2]);
        }
    }
}

#[test]
fn a_format_reports_its_own_errors() {
    assert_eq!(read(b"12345", 9).unwrap_err().message(), "the last record is cut short");
    let mut decoder = crate::decoder(&settings(), &Schemas::default()).unwrap();
    let like_avro = decoder.decode([0; 9][..].into(), &mut Vec::new());
    assert_eq!(like_avro.unwrap_err().message(), "the record has the wrong length");
}

#[test]
fn the_help_names_every_real_format() {
    for format in FORMATS.iter().filter(|format| format.name != FORMAT.name) {
        // One that is only read has no place in the help of --format.
        let helps = [crate::FORMAT.help, crate::settings::FROM_FORMAT.help];
        assert!(helps.iter().any(|help| help.contains(format.name)), "{}", format.name);
    }
}
