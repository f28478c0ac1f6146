//! Reads a trail as `docs/trail.md` describes it: notifications, and the segments they point to.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::replay::{Change, Transaction};

const PREAMBLE_BYTES: usize = 12;
const LOAD_FLAG: u8 = 1;
const ORIGIN_FLAG: u8 = 8;

pub fn last_notification(folder: &Path) -> Result<u64> {
    let query = "SELECT COALESCE(MAX(number), 0) FROM transaction_notifications";
    Ok(index(folder)?.query_row(query, [], |row| row.get::<_, i64>(0))?.try_into()?)
}

pub fn transactions(folder: &Path) -> Result<Vec<Transaction>> {
    let index = index(folder)?;
    let query = "SELECT table_number, file, offset FROM transaction_notifications ORDER BY number";
    let mut notifications = index.prepare(query)?;
    let mut files = BTreeMap::new();
    let mut transactions: Vec<TrailTransaction> = Vec::new();
    for notification in notifications.query_map([], |row| <(u32, u32, u32)>::try_from(row))? {
        let (table_number, file, offset) = notification?;
        let file = match files.entry(file) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(SequenceFile::read(folder, file)?),
        };
        if table_number == 1 {
            transactions.push(TrailTransaction::default());
        }
        file.add_segments(offset as usize, transactions.last_mut().context("no first table")?)?;
    }
    let in_order = |TrailTransaction { is_load, actions }| Transaction {
        is_load,
        changes: actions.into_values().collect(),
    };
    Ok(transactions.into_iter().map(in_order).collect())
}

fn index(folder: &Path) -> Result<Connection> {
    let path = folder.join("notifications.db");
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?)
}

#[derive(Default)]
struct TrailTransaction {
    is_load: bool,
    /// Keyed by their numbers, which give their order across all the tables.
    actions: BTreeMap<usize, Change>,
}

struct SequenceFile {
    bytes: Vec<u8>,
    table: String,
    columns: Vec<String>,
}

impl SequenceFile {
    fn read(folder: &Path, number: u32) -> Result<Self> {
        let bytes = fs::read(folder.join(format!("{number:08}.seq")))?;
        let header = Cursor(bytes.get(PREAMBLE_BYTES + 1..).context("no header")?).frame()?;
        let table = &serde_json::from_slice::<Value>(header.0)?["table"];
        let text = |value: &Value| value.as_str().map(str::to_owned).context("a name is missing");
        let columns = table["columns"].as_array().into_iter().flatten();
        let columns = columns.map(|column| text(&column["name"])).collect::<Result<_>>()?;
        Ok(Self { table: text(&table["name"]["table"])?, columns, bytes })
    }

    /// Adds the segment at `offset`, and those after it that belong to the same transaction.
    fn add_segments(&self, offset: usize, transaction: &mut TrailTransaction) -> Result<()> {
        let mut rest = Cursor(self.bytes.get(offset..).context("a notification has no segment")?);
        let mut first_serial = None;
        while rest.take(1).is_ok_and(|kind| kind == b"S") {
            let mut segment = rest.frame()?;
            let _next_file = segment.take(4)?;
            let [_, _, serial] = [segment.number()?, segment.number()?, segment.number()?];
            if serial != *first_serial.get_or_insert(serial) {
                break;
            }
            self.add_actions(segment, transaction)?;
        }
        first_serial.map(drop).context("a notification points at no segment")
    }

    fn add_actions(&self, mut segment: Cursor, transaction: &mut TrailTransaction) -> Result<()> {
        let flags = segment.take(1)?[0];
        transaction.is_load = flags & LOAD_FLAG != 0;
        let (_id, _time) = (segment.text()?, segment.take(12)?);
        if flags & ORIGIN_FLAG != 0 {
            (0..5).try_for_each(|_| segment.text().map(drop))?;
        }
        while !segment.0.is_empty() {
            let (number, kind) = (segment.number()?, segment.take(2)?[0]);
            let cells = match kind {
                b'c' => continue,
                b't' => self.old_and_new_cells(&mut segment).map(|_| None)?,
                b'i' | b'u' => Some(self.old_and_new_cells(&mut segment)?),
                other => bail!("the bank does no {:?}", char::from(other)),
            };
            let action = Change { table: self.table.clone(), cells };
            ensure!(transaction.actions.insert(number, action).is_none(), "action {number} twice");
        }
        Ok(())
    }

    fn old_and_new_cells(&self, segment: &mut Cursor) -> Result<BTreeMap<String, String>> {
        let mut cells = BTreeMap::new();
        for _row in ["old", "new"] {
            for column in self.columns.iter().take(segment.number()?) {
                if let Some(length) = segment.number()?.checked_sub(2) {
                    cells.insert(column.clone(), str::from_utf8(segment.take(length)?)?.to_owned());
                }
            }
        }
        Ok(cells)
    }
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).context("a sequence file ends early")
    }

    fn number(&mut self) -> Result<usize> {
        let byte = usize::from(self.take(1)?[0]);
        Ok(if byte < 128 { byte } else { byte - 128 + (self.number()? << 7) })
    }

    fn text(&mut self) -> Result<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    fn frame(&mut self) -> Result<Self> {
        let length = u32::from_le_bytes(self.take(12)?[..4].try_into()?);
        self.take(length as usize).map(Self)
    }
}
