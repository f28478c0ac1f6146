//! COBOL records, read as an extract and as a message. The input is settings, one `key=value` on each
//! line, then a copybook, then the records.

#![no_main]

use std::io::{Cursor, Read};
use std::sync::Arc;

use afterimage_formats::{SETTINGS, Schemas, decoder, extract_reader};
use afterimage_fuzz::{check, cut, limit_memory};
use afterimage_model::extract::{ExtractFile, Reading};
use afterimage_model::{Change, ErrorKind, Event, Result};
use afterimage_script::ConditionCompiler;
use afterimage_settings::Settings;

libfuzzer_sys::fuzz_target!(init: limit_memory(), |input: &[u8]| {
    let _ = run(input);
});

fn run(input: &[u8]) -> Result<()> {
    let (settings, rest) = cut(input);
    let (copybook, records) = cut(rest.unwrap_or_default());
    let (settings, records) = (String::from_utf8_lossy(settings), records.unwrap_or_default());
    let pairs = settings.lines().filter_map(|line| line.split_once('='));
    let pairs = Vec::from_iter(pairs.chain([("from_format", "cobol")]));
    let known = [afterimage_script::settings::SETTINGS, SETTINGS].concat();
    let settings = Settings::from_pairs(&known, &pairs)?;

    let mut schemas = Schemas::default();
    schemas.conditions = Some(Arc::new(ConditionCompiler::new(&settings)?));
    schemas.add("main.cpy", copybook)?;
    schemas.make_plan(&settings)?;

    let mut events = Vec::new();
    if decoder(&settings, &schemas)
        .and_then(|mut it| it.decode(records.into(), &mut events))
        .is_ok()
    {
        events.iter().for_each(check);
    }
    let mut reader = extract_reader(&settings, &schemas, Arc::new(InMemory(records.to_vec())))?;
    // Every record has a byte at least, so a reader that gives more has stopped moving.
    for _ in 0..=records.len() {
        let mut rows = Vec::new();
        match reader.read(&mut rows) {
            Ok(Reading::End) => return Ok(()),
            Ok(Reading::Record) => rows.into_iter().for_each(check_row),
            Err(error) if error.kind() == ErrorKind::Rejected => {
                assert!(rows.is_empty(), "{error}")
            }
            Err(error) => return Err(error),
        }
    }
    panic!("more records than bytes");
}

/// Each number must be in its type's one spelling.
fn check_row(change: Change) {
    for (column, cell) in change.table.columns.iter().zip(change.after.cells()) {
        if let Some(text) = cell.value().filter(|_| column.ty.is_number()) {
            assert_eq!(column.ty.canonical(text).as_deref(), Ok(text), "{column:?}");
        }
    }
    check(&Event::Change(change));
}

struct InMemory(Vec<u8>);

impl ExtractFile for InMemory {
    fn name(&self) -> &str {
        "records"
    }

    fn length(&self) -> u64 {
        self.0.len() as u64
    }

    fn open(&self) -> Result<Box<dyn Read + Send>> {
        Ok(Box::new(Cursor::new(self.0.clone())))
    }
}
