//! Reads either side of a pairing, as rows that can be compared by their hashes.

use std::borrow::Cow;
use std::ops::ControlFlow;

use afterimage_engine::{TableReader, ValueFilter};
use afterimage_model::{Change, Event, Result, Row, Transaction, Transform};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::pairing::{PairedColumn, Pairing};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Source,
    Target,
}

/// A row as one side has it, with the hash of its normalized values.
pub(crate) struct HashedRow<'a> {
    /// Its normalized key, or the whole row if it has none. Each value follows its length, so
    /// integers that are not negative sort in numeric order.
    pub identity: &'a [u8],
    pub hash: u64,
    pub row: Row,
}

type Visitor<'a> = dyn FnMut(HashedRow) -> Result<()> + 'a;

pub(crate) struct Sides<'a> {
    pub source: SourceSide<'a>,
    pub target: TargetSide<'a>,
}

pub(crate) struct SourceSide<'a> {
    pub pairing: &'a Pairing,
    reader: &'a mut dyn TableReader,
    transform: &'a mut Option<Box<dyn Transform>>,
}

pub(crate) struct TargetSide<'a> {
    pairing: &'a Pairing,
    reader: &'a mut dyn TableReader,
}

impl<'a> Sides<'a> {
    pub fn new(
        pairing: &'a Pairing,
        source: &'a mut dyn TableReader,
        transform: &'a mut Option<Box<dyn Transform>>,
        copy: &'a mut dyn TableReader,
    ) -> Self {
        let source = SourceSide { pairing, reader: source, transform };
        Self { source, target: TargetSide { pairing, reader: copy } }
    }

    /// Reads all the rows of both sides, at the same time.
    pub fn scan(
        mut self,
        at_source: &mut Visitor,
        at_target: &mut (dyn FnMut(HashedRow) -> Result<()> + Send),
    ) -> Result<()> {
        std::thread::scope(|scope| {
            let target = scope.spawn(|| self.target.scan(None, at_target));
            let source = self.source.scan(None, at_source);
            source.and(target.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}

impl SourceSide<'_> {
    /// With `lookup_values`, it may skip the rows whose lookup column has none of them.
    pub fn scan(&mut self, lookup_values: Option<&[&str]>, visit: &mut Visitor) -> Result<()> {
        let (pairing, mut bytes, mut made) = (self.pairing, Vec::new(), Vec::new());
        for input in &pairing.inputs {
            let column = pairing.lookup_column().and_then(|it| input.copies[it.field]);
            let among =
                column.zip(lookup_values).map(|(column, values)| ValueFilter { column, values });
            let mut take = |row| visit(pairing.hash_row(Side::Source, row, &mut bytes));
            let Some(transform) = self.transform else {
                self.reader.scan(&input.table, among.as_ref(), &mut |it| {
                    take(it).map(ControlFlow::Continue)
                })?;
                continue;
            };
            let begin = Event::Begin(Transaction { bulk: true, ..Transaction::default() });
            transform.apply(begin, &mut drop)?;
            self.reader.scan(&input.table, among.as_ref(), &mut |row| {
                let insert = Event::Change(Change::insert(input.table.clone(), row));
                transform.apply(insert, &mut |event| match event {
                    Event::Change(it) if it.table.name == pairing.table.name => made.push(it.after),
                    _ => {}
                })?;
                made.drain(..).try_for_each(&mut take).map(ControlFlow::Continue)
            })?;
            transform.apply(Event::End, &mut drop)?;
        }
        Ok(())
    }
}

impl TargetSide<'_> {
    pub fn scan(&mut self, lookup_values: Option<&[&str]>, visit: &mut Visitor) -> Result<()> {
        let (pairing, mut bytes) = (self.pairing, Vec::new());
        let column = pairing.lookup_column().map(|it| it.stored);
        let among =
            column.zip(lookup_values).map(|(column, values)| ValueFilter { column, values });
        let searchable =
            |(at, _): &&(usize, String)| pairing.columns[*at].normalizer.is_searchable();
        let tenant = pairing.tenant.iter().find(searchable);
        let tenant = tenant.map(|(at, value)| (pairing.columns[*at].stored, [value.as_str()]));
        let among = among
            .or(tenant.as_ref().map(|(column, values)| ValueFilter { column: *column, values }));
        self.reader.scan(&pairing.stored, among.as_ref(), &mut |row| {
            if !pairing.is_own_live_row(&row) {
                return Ok(ControlFlow::Continue(()));
            }
            visit(pairing.hash_row(Side::Target, row, &mut bytes)).map(ControlFlow::Continue)
        })
    }
}

impl PairedColumn {
    #[inline]
    pub fn value<'r>(&self, side: Side, row: &'r Row) -> Option<&'r str> {
        match side {
            Side::Source => row.get(self.field).value(),
            Side::Target => row.get(self.stored).value().map(|text| self.normalizer.unquote(text)),
        }
    }
}

impl Pairing {
    /// A column's value in a form that is the same on both sides if the values are equal.
    #[inline]
    pub fn normalized<'r>(
        &self,
        it: &PairedColumn,
        side: Side,
        row: &'r Row,
    ) -> Option<Cow<'r, str>> {
        let normalized = it.normalizer.apply(it.value(side, row)?);
        Some(match self.nul {
            Some(nul) if normalized.contains('\0') => normalized.replace('\0', nul).into(),
            _ => normalized,
        })
    }

    /// For a row of the target's.
    fn is_own_live_row(&self, row: &Row) -> bool {
        let has_value = |(at, value): &(usize, String)| {
            self.normalized(&self.columns[*at], Side::Target, row).is_some_and(|it| it == *value)
        };
        self.end.is_none_or(|end| row.get(end).value().is_none())
            && self.tenant.iter().all(has_value)
    }

    fn hash_row<'b>(&self, side: Side, row: Row, bytes: &'b mut Vec<u8>) -> HashedRow<'b> {
        let mut identity = 0;
        bytes.clear();
        for (number, column) in self.columns.iter().enumerate() {
            match self.normalized(column, side, &row) {
                Some(text) => {
                    bytes.extend((text.len() as u32).to_be_bytes());
                    bytes.extend(text.as_bytes());
                }
                None => bytes.extend(u32::MAX.to_be_bytes()),
            }
            if number < self.identifying {
                identity = bytes.len();
            }
        }
        HashedRow { identity: &bytes[..identity], hash: xxh3_64_with_seed(bytes, self.seed), row }
    }
}
