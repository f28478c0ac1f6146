//! Turns a table's new columns into an alteration, or into a doubt where the stream cannot tell
//! what became of its rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use afterimage_capture::Doubt;
use afterimage_model::{Alteration, Cell, Result, Row, Table, TableName};
use jiff::Timestamp;

use super::PostgresSource;
use super::catalog::oid_list;
use super::catalog_snapshot::CatalogSnapshot;
use super::cells::push_value;
use super::numbering::{self, UNKNOWN};
use super::pgoutput::Relation;
use super::state::{Capture, PostgresTable};
use crate::wire::Connection;

/// A table's columns at some place in the log.
pub(super) struct Description<'a> {
    pub relation: &'a Relation,
    /// The catalog, there or later. It is `None` if the table has been dropped.
    pub now: Option<&'a CatalogSnapshot>,
    /// Whether the catalog is known to have been the same there.
    pub is_current: bool,
    pub at: Timestamp,
}

/// Brings the table's state, and the target, up to the description.
pub(super) fn follow(
    source: &mut PostgresSource,
    name: &TableName,
    description: &Description,
    capture: &mut Capture,
) -> Result<()> {
    let Some(known) = capture.tables.get(name).map(|state| state.table.clone()) else {
        return Ok(());
    };
    let (relation, nothing) = (description.relation, CatalogSnapshot::default());
    let (old, now) = (Arc::new(source.definition(&known)?), description.now.unwrap_or(&nothing));
    // A dropped table cannot be read again, and the target may be keeping its last changes.
    let heals_at_once =
        description.now.is_some() && capture.heals() && capture.start.target.is_database;
    let mut types = known.columns.iter().chain(&relation.columns).map(|(_, ty)| *ty);
    if heals_at_once && types.any(|ty| source.types.is_dropped(ty)) {
        return capture.doubt(&old, Doubt::definition("a type that it used has been dropped"));
    }

    let numbers = match counted(&known, description) {
        Some(numbers) => numbers,
        None => {
            let cause = "columns were dropped and added, and the log does not say in what order";
            if heals_at_once {
                return capture.doubt(&old, Doubt::definition(cause));
            } else if description.now.is_some() {
                capture.doubt(&old, Doubt::values(cause).remote())?;
            }
            numbering::by_name(&known, relation, now)
        }
    };
    let Some(mut altered) = with_columns(&known, relation, &numbers, now, capture) else {
        return capture.doubt(&old, Doubt::definition("a column has taken the name of another"));
    };
    if !keeps_its_key(&mut source.sql, &known, relation, &numbers)? {
        return capture.doubt(&old, Doubt::definition("its key has changed"));
    }
    let is_loosened = |number| now.numbered(number).is_some_and(|it| !it.is_required);
    let loosened = altered.loosen(is_loosened);
    if altered.columns == known.columns && altered.column_numbers == known.column_numbers {
        return send_loosening(source, altered, &loosened, capture);
    }

    altered.defined_at = description.at;
    let old = Arc::new(with_required(Table::clone(&old), &known, &loosened));
    let new = Arc::new(source.definition(&altered)?);
    let mut alteration = Alteration { old, new: new.clone(), filling: Row::default() };
    let unknown = fill(&mut source.sql, &mut alteration, &mut altered, now)?;
    tracing::info!("{name} has been altered");
    capture.alter(alteration, altered)?;
    unknown.map_or(Ok(()), |doubt| capture.doubt(&new, doubt))
}

fn counted(known: &PostgresTable, description: &Description) -> Option<Vec<i16>> {
    let now = description.now?;
    if description.is_current {
        return Some(now.attributes.iter().map(|it| it.number).collect());
    }
    let count = description.relation.columns.len();
    numbering::by_counting(&known.numbers(), known.last_known_number(), now, count)
}

/// Tells the target that these columns may hold NULL, if there are any.
pub(super) fn send_loosening(
    source: &mut PostgresSource,
    table: PostgresTable,
    loosened: &[i16],
    capture: &mut Capture,
) -> Result<()> {
    if loosened.is_empty() {
        return Ok(());
    }
    let new = source.definition(&table)?;
    let old = Arc::new(with_required(new.clone(), &table, loosened));
    capture.alter(Alteration { old, new: Arc::new(new), filling: Row::default() }, table)
}

fn with_required(mut definition: Table, table: &PostgresTable, required: &[i16]) -> Table {
    for (column, number) in definition.columns.iter_mut().zip(table.numbers()) {
        column.nullable = !required.contains(&number);
    }
    definition
}

/// The table with the relation's columns, or `None` if a new one can be given no name yet.
///
/// Messages bear the log's names. At a target that keeps definitions, a column keeps its name until
/// it is [renamed](super::renames), and a new one gets its latest name if that is free.
fn with_columns(
    known: &PostgresTable,
    relation: &Relation,
    numbers: &[i16],
    now: &CatalogSnapshot,
    capture: &Capture,
) -> Option<PostgresTable> {
    let mut table = PostgresTable { columns: Vec::new(), ..known.clone() };
    table.column_numbers.clear();
    for ((logged, ty), &number) in relation.columns.iter().zip(numbers) {
        let is_free = |name: &&String| {
            known.columns.iter().chain(&table.columns).all(|(taken, _)| taken != *name)
        };
        let name = match known.name_of(number) {
            _ if !capture.target_keeps_definitions() || number == UNKNOWN => logged,
            Some(name) => name,
            None => {
                now.numbered(number).map(|it| &it.name).into_iter().chain([logged]).find(is_free)?
            }
        };
        table.columns.push((name.clone(), *ty));
        table.column_numbers.extend((number != UNKNOWN).then(|| (name.clone(), number)));
    }
    let renamed = |name: &String| table.name_of(known.number_of(name)?).cloned();
    table.key =
        known.key.iter().map(|name| renamed(name).unwrap_or_else(|| name.clone())).collect();
    table.last_number = known.last_known_number();
    Some(table)
}

/// If the key stopped being unique, an insert would overwrite another row at the target.
fn keeps_its_key(
    sql: &mut Connection,
    known: &PostgresTable,
    relation: &Relation,
    numbers: &[i16],
) -> Result<bool> {
    let key = BTreeSet::from_iter(known.key.iter().filter_map(|name| known.number_of(name)));
    if !key.iter().all(|number| numbers.contains(number)) {
        return Ok(false);
    }
    if !relation.logs_whole_rows && !relation.identity.is_empty() {
        let columns = relation.columns.iter().zip(numbers);
        let identity = columns.filter(|((name, _), _)| relation.identity.contains(name));
        return Ok(key == identity.map(|(_, number)| *number).collect());
    }
    if !known.key_is_enforced {
        return Ok(true);
    }
    // Here the log names no key, so the catalog must. A dropped table gets the benefit of doubt.
    let lacks_unique_index = format!(
        "SELECT FROM pg_class c WHERE oid = {} AND NOT EXISTS (
            SELECT FROM pg_index
            WHERE indrelid = c.oid AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL
              AND (indkey::int2[])[0:indnkeyatts - 1] <@ ARRAY{:?}::int2[])",
        known.oid,
        Vec::from_iter(key)
    );
    Ok(sql.execute(&lacks_unique_index)?.is_empty())
}

/// Finds what the older rows hold in each added column. PostgreSQL keeps that in the catalog until
/// the table is rewritten or the column dropped. After that it is a doubt, which is returned.
fn fill(
    sql: &mut Connection,
    alteration: &mut Alteration,
    table: &mut PostgresTable,
    now: &CatalogSnapshot,
) -> Result<Option<Doubt>> {
    let kept_values = format!(
        "SELECT c.oid, relfilenode, atthasmissing, array_to_string(attmissingval, '')
         FROM pg_class c LEFT JOIN pg_attribute ON attrelid = c.oid AND attname = (
             SELECT attname FROM pg_attribute WHERE attrelid = {} AND attnum = $1::int2)
         WHERE c.oid = ANY({})",
        table.oid,
        oid_list(now.leaves().map(|(oid, _)| oid)),
    );
    let added = Vec::from_iter(alteration.added().map(|(at, _)| at));
    let (mut filling, mut doubt) = (Row::default(), None);
    for (at, column) in alteration.new.columns.iter().enumerate() {
        let number = table.number_of(&column.name).unwrap_or(UNKNOWN);
        if !added.contains(&at) {
            filling.push(Cell::Absent);
            continue;
        }
        // A column with an old number was a generated one, whose values were never sent.
        let mut is_known = number > table.last_number && now.numbered(number).is_some();
        let (rows, mut values) =
            (sql.query(&kept_values, &[&number.to_string()])?, BTreeSet::new());
        for row in &rows {
            match row.is_true(2) {
                true => _ = values.insert(row.text(3)),
                false => is_known &= row.get::<u32>(1)? == table.seen.file_of(row.get(0)?),
            }
        }
        match values.first() {
            Some(value) => {
                push_value(&mut filling, column.ty, value);
                if now.is_enum(table.columns[at].1) {
                    table.note_label(at, value);
                }
            }
            None => filling.push(Cell::Null),
        }
        // The values of a column that is to be dropped again matter only if they find rows.
        let matters = now.numbered(number).is_some() || table.key.is_empty();
        if (!is_known || values.len() > 1) && matters && !now.parts.is_empty() {
            let cause = format!("the catalog no longer says what its rows hold in {}", column.name);
            doubt = Some(Doubt::values(cause));
        }
    }
    alteration.filling = filling;
    Ok(doubt)
}
