//! Turns one record into the rows of its tables.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use afterimage_model::extract::Reading;
use afterimage_model::{
    Cell, Change, Cleaner, Cleaning, Column, Error, ErrorKind, Misfit, Result, Row, Table,
};

use super::walk::{Draft, Drafts, Span, Walk};
use crate::cobol::keys::LeadingKeys;
use crate::cobol::layout::{Cursor, Fault, Layouts};
use crate::cobol::records::RecordStream;
use crate::cobol::settings::{INVALID, RECORD_LENGTH, Records};
use crate::cobol::tally::{Note, Tally};
use crate::nested::{Ancestry, Counter, Plan};

/// Room for a key column that a row takes from elsewhere. A longer one costs an allocation.
const LEADING_KEY_BYTES: usize = 16;

pub struct RecordReader {
    layouts: Arc<Layouts>,
    /// One for each of the plan's tables.
    outputs: Vec<Output>,
    /// Past this, a record may hold only blanks.
    longest: usize,
    /// Whether a setting allows for more bytes than the copybook describes.
    expects_rest: bool,
    ancestry: Ancestry,
    /// For each type of record, whether it has a parent, children or a counter.
    is_related: Vec<bool>,
    segments: HashMap<Vec<u8>, Vec<usize>>,
    chosen: Vec<usize>,
    cursor: Cursor,
    drafts: Drafts,
    pub tally: Tally,
    /// Where the last record's last item ends, if that could be found.
    pub end: Option<usize>,
    /// Each of the last record's own tables that has leading keys, with as much of its row as holds them.
    leading: Vec<(usize, Row)>,
}

struct Output {
    /// As it is once its values are cleaned.
    table: Arc<Table>,
    /// Empty if no column has one.
    cleaners: Vec<Option<Arc<dyn Cleaner>>>,
}

/// What is known of a record beside its bytes.
#[derive(Clone, Copy, Default)]
pub struct Context<'a> {
    /// In its file.
    pub number: Option<u64>,
    pub keys: Option<&'a LeadingKeys>,
}

impl RecordReader {
    pub fn new(
        layouts: &Arc<Layouts>,
        longest: usize,
        cleaning: Option<&dyn Cleaning>,
        file: Option<&str>,
    ) -> Result<Self> {
        let plan = &layouts.plan;
        let is_related = plan.records.iter().enumerate().map(|(own, record)| {
            plan.tables[record.table].first_item_column() > 0
                || plan.records.iter().any(|other| other.parent == Some(own))
        });
        Ok(Self {
            layouts: layouts.clone(),
            outputs: plan
                .tables
                .iter()
                .map(|it| Output::new(&it.table, cleaning))
                .collect::<Result<_>>()?,
            longest,
            expects_rest: longest > layouts.longest(),
            ancestry: Ancestry::new(plan),
            is_related: is_related.collect(),
            segments: HashMap::new(),
            chosen: Vec::new(),
            cursor: Cursor::default(),
            drafts: Drafts::default(),
            tally: Tally::new(layouts, file),
            end: None,
            leading: Vec::new(),
        })
    }

    /// One of the plan's tables, as its rows come out.
    pub fn table(&self, table: usize) -> &Arc<Table> {
        &self.outputs[table].table
    }

    /// Makes the next record the first of its hierarchy.
    pub fn forget_ancestors(&mut self) {
        self.ancestry.forget_all();
    }

    /// What the last record took from its place in the file.
    pub fn leading_keys(&self) -> LeadingKeys {
        let entry = |(table, row): &(usize, Row)| {
            let cells = row.cells().map(|cell| cell.value().unwrap_or_default().to_owned());
            (self.table(*table).name.table.clone(), cells.collect())
        };
        self.leading.iter().map(entry).collect()
    }

    /// As [`RecordReader::read`], for the stream's next record.
    pub fn read_next(
        &mut self,
        stream: &mut RecordStream<impl Read>,
        context: Context,
        rows: &mut Vec<Change>,
    ) -> Result<Reading> {
        let is_unpadded = stream.format.kind == Records::Unpadded;
        let Some(record) = stream.next_record()? else { return Ok(Reading::End) };
        let (length, mut outcome) = (record.len(), self.read(record, context, rows));
        match self.end {
            _ if !is_unpadded => {}
            Some(end) if end <= length => stream.shorten(end),
            end => {
                let fault = outcome
                    .err()
                    .filter(|_| end.is_none())
                    .unwrap_or_else(|| no_end(end, length).into());
                // The next record starts where this one ends, so the rest cannot be read either.
                outcome = Err(Fault { error: fault.error.with_kind(ErrorKind::Fatal), ..fault });
            }
        }
        outcome.map(|()| Reading::Record).map_err(|it| it.error.at(stream.place(it.offset)))
    }

    /// Appends an insert for each row, each after its parent, or else nothing.
    pub fn read(
        &mut self,
        record: &[u8],
        context: Context,
        rows: &mut Vec<Change>,
    ) -> Result<(), Fault> {
        let first = rows.len();
        self.end = None;
        self.leading.clear();
        self.choose(record).inspect_err(|_| self.ancestry.forget_all())?;
        let (mut outcome, mut end) = (Ok(()), self.layouts.name_length);
        for position in 0..self.chosen.len() {
            let own = self.chosen[position];
            let fault = self.walk(own, record).inspect_err(|_| {
                self.ancestry.forget(own);
                rows.truncate(first);
            })?;
            end = end.max(self.cursor.end);
            let built = self.build(own, context, rows).map_err(Fault::from);
            outcome = outcome.and(fault.map_or(built, Err));
        }
        self.end = Some(end).filter(|_| !self.chosen.is_empty());
        outcome.and_then(|()| self.check_rest(record, end)).inspect_err(|_| rows.truncate(first))
    }

    /// Finds the record's types. It has none if it is skipped, or lies under a record that was.
    fn choose(&mut self, record: &[u8]) -> Result<()> {
        let Self { layouts, cursor, segments, chosen, ancestry, tally, .. } = self;
        let (layouts, plan) = (&**layouts, &*layouts.plan);
        cursor.start(layouts, None);
        let input = &mut |input: &_| cursor.input(input, record, layouts);
        let name = &record[..record.len().min(layouts.name_length)];
        let is_named = layouts.name_length > 0;
        if is_named && !segments.contains_key(name) {
            segments.insert(name.to_vec(), layouts.records_named(name)?);
        }
        let possible = if is_named { &segments[name][..] } else { &layouts.possible[..] };
        let guard = |own: usize| &plan.records[own].root.guard;
        let by_name_alone = is_named && matches!(*possible, [only] if guard(only).is_never());
        if by_name_alone {
            chosen.clear();
            chosen.extend((!plan.skips(input)?).then_some(possible[0]));
        } else {
            plan.choose_among(possible.iter().copied(), input, chosen)?;
        }
        if chosen.is_empty() {
            // A header or a trailer is of no type, and leaves the hierarchy as it is.
            let is_its = |&own: &usize| {
                (is_named && possible.len() == 1) || guard(own).holds(input) == Ok(true)
            };
            possible.iter().copied().filter(is_its).for_each(|own| ancestry.skip(own));
            return Ok(());
        }
        chosen.retain(|&own| !ancestry.skip_with_parent(plan, own));
        if chosen.is_empty() {
            tally.add(Note::SkippedWithParent);
        }
        Ok(())
    }

    /// Fills the drafts, and returns the first invalid field.
    fn walk(&mut self, own: usize, record: &[u8]) -> Result<Option<Fault>, Fault> {
        let Self { layouts, cursor, drafts, tally, .. } = self;
        let mut walk =
            Walk { layouts, record, cursor, drafts, tally, fault: None, is_short: false };
        let walked = walk.record(own);
        let Walk { fault, is_short, .. } = walk;
        if is_short {
            tally.add(Note::ShortRecord);
        }
        match walked {
            Ok(()) => Ok(fault),
            Err(lost) => Err(fault.unwrap_or(lost)),
        }
    }

    /// Bytes that no field covers are lost, so they must be expected.
    fn check_rest(&mut self, record: &[u8], end: usize) -> Result<(), Fault> {
        let is_blank_from = |start| {
            record.get(start..).is_none_or(|rest| self.layouts.platform.code_page.is_blank(rest))
        };
        if !self.chosen.is_empty() && !is_blank_from(self.longest) {
            let (length, longest) = (record.len(), self.longest);
            let error =
                Error::rejected(format!("it has {length} bytes, and {longest} are expected"));
            let fix =
                format!("check the copybook, or set {} to leave the rest out", RECORD_LENGTH.key);
            return Err(Fault { offset: longest, error: error.fix(fix) });
        }
        let note = match self.layouts.kind {
            // The rest is the next record's.
            Records::Unpadded => return Ok(()),
            _ if self.chosen.iter().any(|&it| self.layouts.records[it].moves_fields) => {
                Note::DataPastEnd
            }
            // A fixed record keeps whatever a longer one left in the program's buffer.
            Records::Fixed => return Ok(()),
            _ if self.chosen.is_empty() || self.expects_rest => return Ok(()),
            _ => Note::LongRecord,
        };
        if !is_blank_from(end) {
            self.tally.add(note);
        }
        Ok(())
    }

    /// Cuts the rows from the drafts.
    fn build(&mut self, own: usize, context: Context, rows: &mut Vec<Change>) -> Result<()> {
        let (first, plan) = (rows.len(), &*self.layouts.plan);
        let Drafts { rows: drafts, cells, text, .. } = &self.drafts;
        let text = str::from_utf8(text).map_err(|error| Error::new(error.to_string()))?;
        for Draft { table, first_cell, parent } in drafts {
            let planned = &plan.tables[*table];
            let (width, leading) = (planned.table.columns.len(), planned.first_item_column());
            let spans = &cells[first_cell + leading..first_cell + width];
            let length: usize = spans.iter().map(|span| span.end - span.start).sum();
            let mut row = Row::with_capacity(width, length + leading * LEADING_KEY_BYTES);
            match parent {
                Some((parent, index)) => {
                    let parent = &rows[first + parent];
                    parent.table.key.iter().for_each(|&column| row.push(parent.after.get(column)));
                    row.push(Cell::Value(itoa::Buffer::new().format(*index)));
                }
                None => (0..leading).for_each(|_| row.push(Cell::Null)),
            }
            for &span in spans {
                row.push(match span {
                    Span::NULL => Cell::Null,
                    _ => Cell::Value(&text[span.start..span.end]),
                });
            }
            if parent.is_none() {
                if self.is_related[own] {
                    relate(plan, own, context, &mut self.ancestry, &mut row)?;
                    self.leading.extend(
                        (leading > 0).then(|| (*table, row.cells().take(leading).collect())),
                    );
                }
                check_key(&planned.table, &row).inspect_err(|_| self.ancestry.forget(own))?;
            }
            rows.push(Change::insert(self.outputs[*table].table.clone(), row));
        }
        let mut built = drafts.iter().zip(&mut rows[first..]);
        built.try_for_each(|(draft, change)| self.outputs[draft.table].clean(&mut change.after))
    }
}

fn no_end(end: Option<usize>, length: usize) -> Error {
    match end {
        Some(end) => {
            Error::new(format!("it is cut short: only {length} of its {end} bytes are there"))
                .fix("transfer it again, or check the copybook")
        }
        None => {
            Error::new("an unpadded record cannot be skipped, since only a layout gives its length")
                .fix("give it a layout and a table, and leave that out with --tables")
        }
    }
}

/// Gives the row of a record's own table the keys that none of its fields holds.
fn relate(
    plan: &Plan,
    own: usize,
    context: Context,
    ancestry: &mut Ancestry,
    row: &mut Row,
) -> Result<()> {
    let planned = &plan.tables[plan.records[own].table];
    let table = &planned.table;
    if let Some(cells) = context.keys.and_then(|keys| keys.get(&table.name.table)) {
        if cells.len() != planned.first_item_column() {
            return Err(Error::rejected(format!(
                "its header gives another key than that of {}",
                table.name
            ))
            .fix("read it with the keys and the hierarchy that it was written with"));
        }
        for (position, (cell, column)) in cells.iter().zip(&table.columns).enumerate() {
            let cell = column.ty.canonical(cell);
            let wrong = |it: Misfit| Error::rejected(it.explain(&cells[position], column.ty));
            row.set(position, Cell::Value(&cell.map_err(|it| wrong(it).at(&column.name))?));
        }
        return Ok(());
    }
    if planned.counter == Some(Counter::RecordNumber) && context.number.is_none() {
        return Err(Error::usage(format!(
            "{} needs a key, for its children to refer to",
            table.name
        ))
        .fix(format!("pass --key {}=FIELD: a message has no record number", table.name)));
    }
    ancestry.complete(plan, own, context.number.unwrap_or_default(), row)
}

fn check_key(table: &Table, row: &Row) -> Result<()> {
    let Some(&column) = table.key.iter().find(|&&column| row.get(column) == Cell::Null) else {
        return Ok(());
    };
    let name = &table.columns[column].name;
    Err(Error::rejected(format!(
        "{name} is invalid or missing, and is in the key of {}",
        table.name
    ))
    .fix(format!("a key is never NULL, so correct the record, or set {}={name}=zero", INVALID.key)))
}

impl Output {
    fn new(table: &Arc<Table>, cleaning: Option<&dyn Cleaning>) -> Result<Self> {
        let cleaner = |column| cleaning.map_or(Ok(None), |it| it.cleaner(&table.name, column));
        let cleaners: Vec<_> = table.columns.iter().map(cleaner).collect::<Result<_>>()?;
        if cleaners.iter().all(Option::is_none) {
            return Ok(Self { table: table.clone(), cleaners: Vec::new() });
        }
        let mut cleaned = Table::clone(table);
        for (column, cleaner) in cleaned.columns.iter_mut().zip(&cleaners) {
            if let Some(cleaner) = cleaner {
                *column = Column { nullable: column.nullable, ..cleaner.column().clone() };
            }
        }
        Ok(Self { table: cleaned.into(), cleaners })
    }

    #[inline]
    fn clean(&self, row: &mut Row) -> Result<()> {
        if self.cleaners.is_empty() {
            return Ok(());
        }
        let mut cleaned = Row::with_capacity(self.cleaners.len(), row.text().len());
        for ((cell, cleaner), column) in row.cells().zip(&self.cleaners).zip(&self.table.columns) {
            let (Cell::Value(text), Some(cleaner)) = (cell, cleaner) else {
                cleaned.push(cell);
                continue;
            };
            let value = cleaner.clean(text, !column.nullable, &|_| None).map_err(|error| {
                error.with_kind(ErrorKind::Rejected).at(format_args!("column {}", column.name))
            })?;
            cleaned.push(value.as_deref().map_or(Cell::Null, Cell::Value));
        }
        *row = cleaned;
        Ok(())
    }
}
