//! Which alterations of a table the stream can follow.

use afterimage_engine::to_entry;
use afterimage_model::{Error, Result};
use tracing::warn;

use super::pgoutput::Relation;
use super::state::TableState;
use crate::types::TypeId;
use crate::wire::Connection;

const VARCHAR: u32 = 1043;

type Columns = [(String, TypeId)];

/// Added and dropped columns are followed. Other changes may have rewritten rows unseen.
/// It keeps the state's column numbers up to date.
pub(super) fn check_followable(
    sql: &mut Connection,
    state: &mut TableState,
    relation: &Relation,
) -> Result<()> {
    let replaced = renumber(sql, state, relation)?;
    let (name, old, new) = (state.name(), &state.columns, &relation.columns);
    let (added, dropped) = (only_in(new, old), only_in(old, new));
    let (came, went) = (added.join(", "), dropped.join(", "));
    let retyped = old.iter().find(|(name, was)| {
        type_in(new, name).is_some_and(|now| now != *was && (now.0, was.0) != (VARCHAR, VARCHAR))
    });

    let problem = if let Some((column, _)) = retyped {
        format!("the type of its column {column} has changed")
    } else if let Some(column) = replaced {
        format!("another column has taken the name {column}")
    } else if !added.is_empty() && !dropped.is_empty() {
        format!("{went} went and {came} came, and the log cannot tell that from a rename")
    } else if !keeps_its_key(sql, state, relation)? {
        "its key has changed".to_owned()
    } else if state.key.is_empty() && !added.is_empty() && any_is_filled(sql, state.oid, &added)? {
        format!("it gained {came} with a default, and has no key to find the older rows by")
    } else {
        if !added.is_empty() {
            warn!(
                "{name} has gained {came}; rows already at the target get no default without --reload"
            );
        }
        if !dropped.is_empty() {
            warn!("{name} has lost {went}; the target keeps what it has there");
        }
        return Ok(());
    };
    Err(Error::new(format!("cannot follow {name}: {problem}")).fix(format!(
        "make the same change to the copy and to any --schema file, then use --reload {name}"
    )))
}

/// Notes the numbers of new columns, and names a column whose number is not what it was.
fn renumber(
    sql: &mut Connection,
    state: &mut TableState,
    relation: &Relation,
) -> Result<Option<String>> {
    let numbers =
        "SELECT attname, attnum FROM pg_attribute WHERE attrelid = $1 AND NOT attisdropped";
    for row in sql.query(numbers, &[&state.oid.to_string()])? {
        let (name, number) = (row.text(0), row.get(1)?);
        if type_in(&relation.columns, name).is_some()
            && *state.column_numbers.entry(name.to_owned()).or_insert(number) != number
        {
            return Ok(Some(name.to_owned()));
        }
    }
    Ok(None)
}

fn type_in(columns: &Columns, name: &str) -> Option<TypeId> {
    columns.iter().find(|(column, _)| column == name).map(|(_, ty)| *ty)
}

fn only_in<'a>(these: &'a Columns, those: &Columns) -> Vec<&'a str> {
    let names = these.iter().map(|(name, _)| name.as_str());
    names.filter(|name| type_in(those, name).is_none()).collect()
}

/// If the key stopped being unique, an insert would overwrite another row at the target.
fn keeps_its_key(sql: &mut Connection, state: &TableState, relation: &Relation) -> Result<bool> {
    let (key, identity) = (&state.key, &relation.identity);
    if key.iter().any(|column| type_in(&relation.columns, column).is_none()) {
        return Ok(false);
    }
    if !relation.logs_whole_rows && !identity.is_empty() {
        return Ok(identity.len() == key.len() && key.iter().all(|k| identity.contains(k)));
    }
    if !state.key_is_enforced {
        return Ok(true);
    }
    // Here the log names no key, so the catalogue must. A dropped table gets the benefit of doubt.
    let lacks_unique_index = "
        SELECT FROM pg_class c WHERE oid = $1 AND NOT EXISTS (
            SELECT FROM pg_index
            WHERE indrelid = c.oid AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL
              AND (indkey::int2[])[0:indnkeyatts - 1] <@ ARRAY(
                  SELECT attnum FROM pg_attribute WHERE attrelid = c.oid AND $2::jsonb ? attname))";
    Ok(sql.query(lacks_unique_index, &[&state.oid.to_string(), &to_entry(key)])?.is_empty())
}

/// Whether adding one of these columns may have given the older rows a value, which is not logged.
fn any_is_filled(sql: &mut Connection, oid: u32, added: &[&str]) -> Result<bool> {
    let filled = "
        SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid = $1 AND $2::jsonb ? attname
          AND (atthasmissing OR atthasdef OR attidentity <> '' OR typdefault IS NOT NULL)";
    Ok(!sql.query(filled, &[&oid.to_string(), &to_entry(&added)])?.is_empty())
}
