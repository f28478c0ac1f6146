//! Follows a database into the new cluster that `pg_upgrade` makes.
//!
//! That cluster has another system identifier and a log of its own. It has the publications and the
//! tables' OIDs, and from version 17 the slots. Nothing shows that a slot there begins where we
//! stopped reading, since whoever upgrades may have advanced it, so every table is doubted.

use std::collections::BTreeSet;

use afterimage_engine::Checkpoint;
use afterimage_model::Result;

use super::adoption::ADOPTED;
use super::given_publication::GIVEN;
use super::publication::Publication;
use super::slot::Slot;
use super::state::{Capture, TableStates};
use super::{PostgresSource, catalog};

/// Whether this is the checkpoint's database, in another cluster. Two unrelated servers often have
/// databases and slots of the same names, so those prove nothing.
pub(super) fn is_successor(source: &mut PostgresSource, checkpoint: &Checkpoint) -> Result<bool> {
    let database = |identity: &str| identity.trim_end_matches(char::is_numeric).to_owned();
    if checkpoint.source_identity()?.is_none_or(|it| database(&it) != database(&source.identity)) {
        return Ok(false);
    }
    let PostgresSource { sql, name, .. } = source;
    let slot = checkpoint.read(&ADOPTED)?.unwrap_or_else(|| name.clone());
    let Some(given) = checkpoint.read(&GIVEN)? else {
        let owner = Publication(name).owner(sql)?;
        return Ok(owner.map(|owner| owner.pipeline_id) == checkpoint.pipeline_id()?);
    };
    let listed = BTreeSet::from_iter(catalog::list(sql)?.into_iter().map(|it| (it.0, it.1)));
    let states = TableStates::read(checkpoint)?;
    Ok(sql.major_version() > given.server_version
        && Slot(&slot).status(sql)?.is_some_and(|slot| slot.is_in_this_database)
        && states.iter().all(|(name, state)| listed.contains(&(state.oid, name.clone()))))
}

/// Whether the pipeline has yet to commit anything from this cluster.
pub(super) fn has_moved(source: &PostgresSource, checkpoint: &Checkpoint) -> Result<bool> {
    Ok(checkpoint.source_identity()?.is_some_and(|identity| identity != source.identity))
}

pub(super) fn doubt_tables(source: &mut PostgresSource, capture: &mut Capture) -> Result<()> {
    for name in Vec::from_iter(capture.tables.names().cloned()) {
        capture.tables.edit(&name).into_iter().for_each(|state| state.has_moved = true);
    }
    match &source.given {
        Some(given) => given.stage_record(&mut source.sql, capture),
        None => Ok(()),
    }
}
