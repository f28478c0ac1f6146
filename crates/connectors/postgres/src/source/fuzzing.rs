//! Entry points for the fuzzers.

use std::collections::HashMap;

use afterimage_model::{Column, Result, Type};

use super::cells::copied_row;
use super::label;
use super::lsn::Lsn;
use super::pgoutput::{self, Message, Relation};

/// Reads messages of `pgoutput`, and each change's rows by the relation that came before it.
pub fn read_stream<'a>(messages: impl Iterator<Item = &'a [u8]>) -> Result<()> {
    let (mut tables, mut commit) = (HashMap::new(), Lsn::default());
    for message in messages {
        match pgoutput::parse(message)? {
            Message::Begin(begin) => commit = begin.lsn,
            Message::Commit { end } => assert_eq!(end.to_string().parse(), Ok(end)),
            Message::Relation(relation) => _ = tables.insert(relation.oid, table(&relation)),
            Message::Change { oid, images, .. } => {
                let Some((columns, key)) = tables.get(&oid) else { continue };
                let (before, after) = images.read(columns, key.as_deref())?;
                for row in [before, after] {
                    assert!([0, columns.len()].contains(&row.cells().count()));
                }
            }
            Message::Label(content) => _ = label::read(content, commit, false),
            _ => {}
        }
    }
    Ok(())
}

/// Reads a line of `COPY` as a boolean, some bytes and a text.
pub fn read_copied(line: &[u8]) -> Result<()> {
    let columns = [Type::Boolean, Type::Binary, Type::Text(None)].map(|ty| Column::new("", ty));
    assert_eq!(copied_row(line, &columns)?.cells().count(), columns.len());
    Ok(())
}

/// Its columns, and the only ones that an old row has.
fn table(relation: &Relation) -> (Vec<Column>, Option<Vec<usize>>) {
    // Only these two types are respelled.
    let ty = |oid| match oid {
        16 => Type::Boolean,
        17 => Type::Binary,
        _ => Type::Text(None),
    };
    let columns: Vec<_> =
        relation.columns.iter().map(|(name, id)| Column::new(name, ty(id.0))).collect();
    let key = (0..columns.len()).filter(|&at| relation.identity.contains(&columns[at].name));
    let key = (!relation.logs_whole_rows).then(|| key.collect());
    (columns, key)
}
