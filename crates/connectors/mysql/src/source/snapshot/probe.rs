//! Tells how many of a run of logged transactions a snapshot shows, by looking up their rows in it.
//!
//! The log gives each changed row as it was before the run and after each transaction. A count fits
//! if every one of those rows is, in the snapshot, as that many transactions leave it. Several may
//! fit, where the transactions between them change nothing in the end, and then any will do. But a
//! change that cannot be looked up, such as one to a table with no key, must not lie between them.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use afterimage_model::{Change, ErrorKind, Result, Row, Table, TableName, TableSelection, Type};

use super::window::Logged;
use crate::binlog::event::{self, Event};
use crate::binlog::{RowsEvent, TableMap, Work};
use crate::connection::Connection;
use crate::quote::{identifier, literal};
use crate::source::logged_rows::RowDecoder;
use crate::source::state::{MysqlColumn, MysqlTable};
use crate::source::{MysqlSource, catalog, scan};
use crate::spool::Spool;

const KEYS_IN_A_QUERY: usize = 500;

pub(super) enum Found<T> {
    At(T),
    /// A lock on these tables would have helped. There may be none.
    InDoubt(BTreeSet<TableName>),
}

type RowKey = Vec<Option<String>>;

/// What a row is after each count of transactions that changes it, beginning with none.
type History = Vec<(usize, Option<Row>)>;

struct ChangedTable {
    state: MysqlTable,
    rows: HashMap<RowKey, History>,
}

struct Probe<'a> {
    source: &'a mut MysqlSource,
    view: &'a mut Connection,
    tables: &'a BTreeSet<TableName>,
    changed: HashMap<TableName, ChangedTable>,
}

/// Unless the transactions became visible in their order, any that changes `tables` is a doubt.
pub(super) fn count_shown(
    source: &mut MysqlSource,
    view: &mut Connection,
    tables: &BTreeSet<TableName>,
    transactions: &mut [Logged],
    is_ordered: bool,
) -> Result<Found<usize>> {
    if tables.is_empty() {
        return Ok(Found::At(transactions.len()));
    }
    let mut probe = Probe { source, view, tables, changed: HashMap::new() };
    // For each transaction, the tables whose changes cannot be looked up.
    let mut doubts = Vec::new();
    for (before, logged) in transactions.iter_mut().enumerate() {
        doubts.push(match &mut logged.work {
            Some(Work::Events(events)) => probe.note(events, before + 1)?,
            Some(Work::Bookkeeping | Work::Nothing) => BTreeSet::new(),
            Some(Work::PreparedEarlier(_) | Work::Lost) | None => tables.clone(),
        });
    }
    let changed = BTreeSet::from_iter(probe.changed.keys().cloned());
    let fitting = match is_ordered {
        true => probe.fitting_counts(doubts.len())?,
        false => changed.is_empty().then_some((0, doubts.len())),
    };
    let Some((least, most)) = fitting else { return Ok(Found::InDoubt(changed)) };
    let doubted = BTreeSet::from_iter(doubts.drain(least..most).flatten());
    Ok(if doubted.is_empty() { Found::At(most) } else { Found::InDoubt(doubted) })
}

impl Probe<'_> {
    /// Adds a transaction to the histories, and returns the tables for which that cannot be done.
    fn note(&mut self, events: &mut Spool, count: usize) -> Result<BTreeSet<TableName>> {
        let scope = self.source.scope(&TableSelection::default());
        let (mut maps, mut doubted) = (HashMap::new(), BTreeSet::new());
        events.read(|tag, body| {
            let event = Event::tagged(tag, body);
            if event.kind == event::TABLE_MAP {
                let (id, name) = TableMap::identify(body)?;
                let name = scope.select(&name).filter(|name| self.tables.contains(name));
                maps.insert(id, name.map(|name| (name, body.to_vec())));
            } else if event.is_query() {
                doubted.clone_from(self.tables);
            } else if let Some(Some((name, map))) = maps.get(&RowsEvent::table_id(event)?) {
                let table = match self.changed.entry(name.clone()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(ChangedTable {
                        state: catalog::describe(self.view, name, &self.source.keys)?,
                        rows: HashMap::new(),
                    }),
                };
                if table.state.key.is_empty() {
                    doubted.insert(name.clone());
                    return Ok(());
                }
                let (decoder, rows) =
                    (RowDecoder::new(self.source, &table.state, map), RowsEvent::parse(event)?);
                let note = |change| table.note(change, count);
                match decoder.and_then(|decoder| decoder.decode(self.source, &rows, note)) {
                    // Whether that is a gap depends on the position, and is for the stream to say.
                    Err(error) if error.kind() == ErrorKind::Gap => {
                        _ = doubted.insert(name.clone())
                    }
                    outcome => outcome?,
                }
            }
            Ok(())
        })?;
        Ok(doubted)
    }

    /// The least and the greatest count of transactions that fit the snapshot, if any does.
    fn fitting_counts(&mut self, transactions: usize) -> Result<Option<(usize, usize)>> {
        // How the number of rows that differ from the snapshot changes at each count.
        let mut steps = vec![0_i64; transactions + 1];
        for table in self.changed.values() {
            let seen = table.look_up(self.source, self.view)?;
            for (key, history) in &table.rows {
                let mut differed = false;
                for (count, row) in history {
                    let differs = row.as_ref() != seen.get(key);
                    steps[*count] += i64::from(differs) - i64::from(differed);
                    differed = differs;
                }
            }
        }
        let mut differing = 0;
        let fitting = Vec::from_iter((0..=transactions).filter(|&count| {
            differing += steps[count];
            differing == 0
        }));
        Ok(fitting.first().copied().zip(fitting.last().copied()))
    }
}

impl ChangedTable {
    fn note(&mut self, Change { table, before, after, .. }: Change, count: usize) {
        if !before.is_empty() {
            let history = self.rows.entry(key_of(&table, &before));
            history.or_insert_with(|| vec![(0, Some(before))]).push((count, None));
        }
        if !after.is_empty() {
            let history = self.rows.entry(key_of(&table, &after));
            history.or_insert_with(|| vec![(0, None)]).push((count, Some(after)));
        }
    }

    /// The changed rows that the snapshot has.
    fn look_up(
        &self,
        source: &mut MysqlSource,
        view: &mut Connection,
    ) -> Result<HashMap<RowKey, Row>> {
        let (table, mut seen) = (self.state.definition(), HashMap::new());
        let keys = Vec::from_iter(self.rows.keys());
        let clauses = keys.chunks(KEYS_IN_A_QUERY).map(|keys| self.where_clause(&table, keys));
        for clause in BTreeSet::from_iter(clauses) {
            let _: ControlFlow<()> =
                scan::select(source, view, &self.state, &clause, &mut |row| {
                    let key = key_of(&table, &row);
                    if self.rows.contains_key(&key) {
                        seen.insert(key, row);
                    }
                    Ok(ControlFlow::Continue(()))
                })?;
        }
        Ok(seen)
    }

    /// Selects at least the rows with these keys. It leaves out a column whose values it cannot
    /// write so that they are sure to match.
    fn where_clause(&self, table: &Table, keys: &[&RowKey]) -> String {
        let conditions = table.key.iter().enumerate().filter_map(|(part, &position)| {
            let column = &self.state.columns[position];
            let values = keys.iter().map(|key| constant(column, key[part].as_deref()?));
            let values = Vec::from_iter(values.collect::<Option<BTreeSet<_>>>()?);
            Some(format!("{} IN ({})", identifier(&column.name), values.join(", ")))
        });
        match Vec::from_iter(conditions).join(" AND ") {
            conditions if conditions.is_empty() => conditions,
            conditions => format!(" WHERE {conditions}"),
        }
    }
}

fn key_of(table: &Table, row: &Row) -> RowKey {
    table.key.iter().map(|&column| row.get(column).value().map(str::to_owned)).collect()
}

fn constant(column: &MysqlColumn, value: &str) -> Option<String> {
    let is_unicode = matches!(column.charset.as_deref(), Some("utf8mb4" | "utf8mb3"));
    match column.kind.ty() {
        Type::SmallInt | Type::Integer | Type::BigInt | Type::Decimal(_) => Some(value.to_owned()),
        Type::Binary => Some(format!("X'{value}'")),
        Type::Text(Some(_)) if is_unicode || value.is_ascii() => Some(literal(value)),
        Type::Date | Type::Timestamp(_) => Some(literal(value)),
        // The session's zone is UTC.
        Type::TimestampTz(_) => value.strip_suffix("+00").map(literal),
        _ => None,
    }
}
