//! `extract=snapshot`: takes each table through its files, in the order of their names.

use std::time::Duration;

use afterimage_engine::transport::FoundExtract;
use afterimage_model::{Result, TableName};
use tracing::{info, warn};

use crate::history::History;
use crate::load::Load;
use crate::loss::LossLimit;
use crate::records::Attempt;
use crate::replacement::Replacement;

/// A table's first file is loaded, and each later one replaces it.
pub(crate) fn apply(
    files: &[&FoundExtract],
    limit: Option<&LossLimit>,
    attempt: &mut Attempt,
) -> Result<()> {
    for (position, found) in files.iter().enumerate() {
        let (name, later) = (found.file.name(), &files[position + 1..]);
        if attempt.outlet.stopping() {
            return Ok(());
        } else if is_settled(found, later, &attempt.history) {
            continue;
        }
        let records = attempt.open(found)?;
        let history = &attempt.history;
        let is_first = records.selected().all(|it| history.table(&it.table.name).is_none());
        let is_begun = history
            .namesake(found)
            .is_some_and(|it| it.hash == found.hash && !it.is_finished && it.records_before == 0);
        if history.has_applied_any(later, &records.table_names()) {
            warn!("{name}: passing over it, since an extract whose name comes later was applied");
        } else if is_first || is_begun {
            let mut load = Load::new(Vec::new(), attempt.mode);
            load.add(records, attempt)?;
            if !attempt.outlet.stopping() {
                load.finish(attempt)?;
            }
        } else {
            warn_if_older(found, &records.table_names(), &files[..position], history);
            let mut replacement = Replacement::new(attempt.mode);
            replacement.add(records, attempt)?;
            if !attempt.outlet.stopping() {
                replacement.finish(limit, attempt)?;
            }
        }
    }
    if attempt.start.is_new && !attempt.outlet.stopping() {
        attempt.filter.check_all_matched()?;
    }
    Ok(())
}

/// Whether a snapshot has been applied, and is to be passed over. One that was only added to other
/// rows has yet to replace them.
fn is_settled(found: &FoundExtract, later: &[&FoundExtract], history: &History) -> bool {
    let (name, Some(entry)) = (found.file.name(), history.applied(found)) else { return false };
    let mut tables = entry.tables.iter().filter_map(|table| history.table(table));
    if !history.has_applied_any(later, &entry.tables) {
        if tables.clone().any(|it| it.hash != found.hash) {
            warn!("{name}: a later extract has replaced it; --reload goes back to this one");
            return true;
        } else if !tables.all(|it| it.is_of_one_file) {
            return false;
        }
    }
    info!("{name}: passing over it, since it was applied before");
    true
}

/// Names that start with the day, or that hold a weekday, do not sort in the order of time.
fn warn_if_older(
    found: &FoundExtract,
    tables: &[TableName],
    earlier: &[&FoundExtract],
    history: &History,
) {
    const COPYING_TIME: Duration = Duration::from_secs(60);
    let is_of_tables =
        |it: &&&FoundExtract| history.applied(it).is_some_and(|it| it.shares_any(tables));
    if let Some((replaced, modified)) = earlier.iter().rev().find(is_of_tables).zip(found.modified)
        && replaced.modified > modified.checked_add(COPYING_TIME)
    {
        warn!(
            "{} is older than {}, and replaces it because its name comes later",
            found.file.name(),
            replaced.file.name()
        );
    }
}
