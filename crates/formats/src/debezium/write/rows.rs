//! The messages of one change: one as a rule, and for a key change a delete, a tombstone and a
//! create, so that a compacted topic forgets the old key.

use afterimage_model::message::{Header, Message, MessageSink, Subject};
use afterimage_model::{Cell, Change, Error, Operation, Result, Transaction};

use super::boundaries::Boundaries;
use super::envelope::{Envelope, write_key};
use super::layout::{Absent, Layout, Object};
use crate::debezium::{NEW_KEY_HEADER, OLD_KEY_HEADER};

#[derive(Default)]
pub struct ChangeEncoder {
    pub transaction: Transaction,
    pub boundaries: Option<Boundaries>,
    before: Object,
    after: Object,
    /// Empty where there is none.
    key: String,
    body: String,
}

/// What ties one half of a key change to the other.
#[derive(Clone, Copy, Default)]
struct Link<'a> {
    headers: &'a [Header],
    /// Given if the create lacks values, which only the old row has.
    old_key: Option<&'a str>,
}

type Side = fn(&Change, usize) -> Cell<'_>;

impl ChangeEncoder {
    pub fn write(
        &mut self,
        change: &Change,
        layout: &Layout,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let op = match change.operation {
            Operation::Update | Operation::Merge if change.changes_key() => {
                return self.change_key(change, layout, sink);
            }
            Operation::Merge if self.transaction.bulk && change.is_upsert() => 'r',
            Operation::Update | Operation::Merge => 'u',
            Operation::Insert if self.transaction.bulk => 'r',
            Operation::Insert => 'c',
            Operation::Delete => 'd',
            Operation::Clear => 't',
        };
        self.send(op, change, layout, Link::default(), sink)
    }

    fn change_key(
        &mut self,
        change: &Change,
        layout: &Layout,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let old_key = self.write_key(change, layout, Change::old_cell)?.to_owned();
        let new_key = self.write_key(change, layout, Change::new_cell)?.to_owned();
        // A feed's table may have columns that no message has shown yet.
        let is_partial = !change.whole_row;
        for (op, header, key) in [('d', NEW_KEY_HEADER, &new_key), ('c', OLD_KEY_HEADER, &old_key)]
        {
            let headers = &[(header.to_owned(), key.clone().into_bytes())];
            let link = Link { headers, old_key: is_partial.then_some(&old_key) };
            self.send(op, change, layout, link, sink)?;
        }
        Ok(())
    }

    fn write_key(&mut self, change: &Change, layout: &Layout, side: Side) -> Result<&str> {
        let cells = change.table.key.iter().map(|&column| (column, side(change, column)));
        self.key.clear();
        if cells.clone().any(|(_, cell)| !cell.is_absent()) {
            layout.write(&mut self.after, cells, Absent::LeftOut)?;
            write_key(&mut self.key, layout, &self.after);
        }
        Ok(&self.key)
    }

    fn write_images(
        &mut self,
        op: char,
        change: &Change,
        layout: &Layout,
        absent: Absent,
    ) -> Result<()> {
        // A row that may have been sent before names its key, as a file has no other place for it.
        let has_before =
            matches!(op, 'u' | 'd') || change.operation == Operation::Merge && op == 'r';
        let has_after = !matches!(op, 'd' | 't');
        // The columns of a missing image are visited only if its schema must be written.
        let columns = |has_image| {
            0..if has_image || layout.has_schemas { change.table.columns.len() } else { 0 }
        };
        let old = |column| match has_before {
            true if op == 'd' && change.operation == Operation::Delete => change.old_cell(column),
            true if change.table.key.contains(&column) => change.old_cell(column),
            true => change.before.get(column),
            false => Cell::Absent,
        };
        let new = |column| if has_after { change.new_cell(column) } else { Cell::Absent };
        let before = columns(has_before).map(|column| (column, old(column)));
        layout.write(&mut self.before, before, Absent::LeftOut)?;
        layout.write(&mut self.after, columns(has_after).map(|at| (at, new(at))), absent)?;
        if self.before.payload == "{}" {
            self.before.nullify();
        }
        if !has_after {
            self.after.nullify();
        }
        Ok(())
    }

    fn send(
        &mut self,
        op: char,
        change: &Change,
        layout: &Layout,
        Link { headers, old_key }: Link,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let keeps_values = op == 'u' || (op == 'c' && old_key.is_some());
        let absent = if keeps_values { Absent::Placeholder } else { Absent::LeftOut };
        self.write_key(
            change,
            layout,
            if op == 'd' { Change::old_cell } else { Change::new_cell },
        )?;
        self.write_images(op, change, layout, absent)?;

        let Self { transaction, before, after, boundaries, key, body } = self;
        let (table, route) =
            (&change.table.name, sink.chosen_route(change)?.unwrap_or(layout.route));
        let boundaries = boundaries.as_mut().filter(|_| !transaction.bulk);
        let order = boundaries.map(|it| it.count(transaction, table, route, sink)).transpose()?;
        let is_partial = op == 'u' && change.operation == Operation::Update && !change.whole_row;
        Envelope { op, before, after, transaction, order, old_key, is_partial }.write(body, layout);

        let header_bytes: usize = headers.iter().map(|(name, key)| name.len() + key.len()).sum();
        let key = change.message_key().or_usual(Some(key.as_bytes()).filter(|key| !key.is_empty()));
        let (size, limit) =
            (key.map_or(0, <[u8]>::len) + header_bytes + body.len(), route.size_limit);
        if size > limit {
            return Err(Error::rejected(format!(
                "its message is {size} bytes, and the limit is {limit}"
            ))
            .fix(route.size_fix));
        }
        let operation = match op {
            'd' => Operation::Delete,
            'c' => Operation::Insert,
            _ => change.operation,
        };
        let (operation, transaction_id) = (Some(operation), transaction.id.as_deref());
        let subject = Subject { table: Some(table), operation, transaction_id };
        sink.send(route, Message { key, headers, subject, ..body.as_bytes().into() })?;
        if op == 'd' && key.is_some() {
            sink.send(route, Message { key, subject, ..Message::default() })?;
        }
        Ok(())
    }
}
