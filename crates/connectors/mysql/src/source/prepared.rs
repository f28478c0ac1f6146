//! Finds the rows of an XA transaction that was prepared before the stream's start.
//!
//! Looking back for them, rather than holding the checkpoint back, also covers one that was
//! prepared before a snapshot.

use afterimage_model::{Result, TableName};

use super::MysqlSource;
use super::position::{Position, order};
use crate::binlog::{Assembler, Dump};
use crate::spool::Spool;

/// Searches the log before `start`, newest file first. `None` if the file has been purged.
pub(super) fn look_back(
    source: &mut MysqlSource,
    start: &Position,
    xid: &str,
    is_wanted: &dyn Fn(&TableName) -> bool,
) -> Result<Option<Spool>> {
    for file in source.sql.rows("SHOW BINARY LOGS")?.iter().rev() {
        let end = start.order().min(order(file.text(0), file.get(1)?));
        if order(file.text(0), 0) >= end {
            continue;
        }
        let mut dump = Dump::from_file(&source.address, file.text(0), 0)?;
        let mut assembler = Assembler::new(is_wanted);
        while order(&dump.file, dump.offset) < end {
            assembler.take(dump.advance()?)?;
        }
        if let Some(events) = assembler.prepared.remove(xid) {
            return Ok(Some(events));
        }
    }
    Ok(None)
}
