//! Decides which files are passed over, loaded, or used as replacements.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use afterimage_engine::transport::{ExtractFiles, FoundExtract};
use afterimage_engine::{
    self as engine, Bound, Options, Outlet, Source, SourceInfo, Start, TableFilter,
};
use afterimage_model::extract::{ExtractFile, ExtractReader};
use afterimage_model::{Error, Result, TableName, TableSelection};
use afterimage_settings::Settings;
use tracing::{info, warn};

use crate::history::History;
use crate::load::Load;
use crate::loss::LossLimit;
use crate::records::Attempt;
use crate::replacement::Replacement;
use crate::settings::{EXTRACT, Mode};

/// Makes the reader of a file's format.
pub type Readers = Box<dyn Fn(Arc<dyn ExtractFile>) -> Result<Box<dyn ExtractReader>> + Send>;

pub struct ExtractSource {
    files: Box<dyn ExtractFiles>,
    readers: Readers,
    mode: Mode,
    loss_limit: LossLimit,
}

impl ExtractSource {
    pub fn new(
        files: Box<dyn ExtractFiles>,
        readers: Readers,
        settings: &Settings,
    ) -> Result<Self> {
        let (mode, loss_limit) = (settings.choice(&EXTRACT), LossLimit::new(settings)?);
        Ok(Self { files, readers, mode, loss_limit })
    }
}

impl Source for ExtractSource {
    fn describe(&self) -> SourceInfo {
        self.files.describe()
    }

    fn check(&self, options: &Options) -> Result<()> {
        if options.load == engine::Load::Skip {
            return Err(Error::usage("an extract is a load, so --load skip would read nothing")
                .fix(format!("{} merge adds its rows to a table that has some", EXTRACT.label())));
        }
        if options.from != Bound::Earliest || options.until.is_some() {
            return Err(Error::usage("--from and --until do not apply to an extract")
                .fix("give them only to the feed that follows it"));
        }
        Ok(())
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        if self.mode == Mode::Snapshot && !start.target.reconciles && !start.target.is_database {
            return Err(Error::usage(format!(
                "{} snapshot needs rows.store, as this target cannot be asked for its rows",
                EXTRACT.label()
            ))
            .fix("name a file for it from the first extract on: --set rows.store=extract.rows"));
        }
        let files = self.files.list()?;
        if self.describe().replayable {
            outlet.note_messages_are_kept();
        }
        let mut history = History::read(&start.checkpoint)?;
        let attempt = &mut Attempt {
            filter: TableFilter::new(start, &mut history.updates)?,
            unskipped: start.options.skipped_places.iter().map(String::as_str).collect(),
            readers: &self.readers,
            mode: self.mode,
            start,
            outlet,
            history,
        };
        let limit = Some(&self.loss_limit).filter(|_| !start.options.accept_gap);
        let reloaded = match &start.options.reload {
            Some(selection) => reload(&files, selection, limit, attempt)?,
            None => HashSet::new(),
        };
        let others = Vec::from_iter(files.iter().filter(|it| !reloaded.contains(&*it.id)));
        if let Some(last) = others.last()
            && others.iter().all(|it| attempt.history.applied(it).is_some())
            && !start.target.has_no_checkpoint
        {
            warn_if_read_otherwise(last, attempt)?;
        }
        match self.mode {
            Mode::Snapshot => apply_snapshots(&others, limit, attempt)?,
            Mode::Load | Mode::Merge => load(&others, attempt)?,
        }
        if attempt.outlet.stopping() {
            if !start.target.has_no_checkpoint {
                warn!("the extract is not all delivered yet; the same command goes on with it");
            }
            return Ok(());
        }
        for file in attempt.history.unfinished() {
            warn!("{file} was only partly loaded; finish it, or replace its tables with --reload");
        }
        for place in attempt.unskipped.iter().filter(|_| !start.is_reconnection) {
            warn!("--skip: no record that was read lies at {place:?}");
        }
        Ok(())
    }
}

/// A run that finds nothing new may be meant to correct the last one's settings.
fn warn_if_read_otherwise(found: &FoundExtract, attempt: &mut Attempt) -> Result<()> {
    let Some(entry) = attempt.history.applied(found).cloned() else { return Ok(()) };
    let mut records = attempt.open(found)?;
    records.number_after(entry.records_before);
    // Rules that were edited give a warning of their own.
    let has_new_rules =
        attempt.outlet.has_transform() && attempt.start.checkpoint.transform_state()?.is_none();
    if has_new_rules
        || records.table_names() != entry.tables
        || records.advance_to(entry.sample.records)? != entry.sample
    {
        warn!(
            "{}: these settings make other rows of it than were delivered; --reload reads it again",
            found.file.name()
        );
    }
    Ok(())
}

fn load(files: &[&FoundExtract], attempt: &mut Attempt) -> Result<()> {
    let is_loaded = |found: &&FoundExtract| attempt.history.applied(found).is_some();
    let mut loaded = Vec::from_iter(files.iter().copied().filter(is_loaded));
    let new = Vec::from_iter((0..files.len()).filter(|&position| !is_loaded(&files[position])));
    for found in &loaded {
        info!("{}: passing over it, since it was loaded before", found.file.name());
    }
    if attempt.mode == Mode::Merge {
        loaded.clear();
    }
    let mut load = Load::new(loaded, attempt.mode);
    for position in new {
        let (records, later) = (attempt.open(files[position])?, &files[position + 1..]);
        if attempt.mode == Mode::Merge
            && is_superseded(&records.table_names(), later, &attempt.history)
        {
            warn!(
                "{}: its rows replace those of files whose names come later; --reload merges them \
                 all in order",
                records.found.file.name()
            );
        }
        load.add(records, attempt)?;
        if attempt.outlet.stopping() {
            return Ok(());
        }
    }
    if attempt.start.is_new {
        attempt.filter.check_all_matched()?;
    }
    load.finish(attempt)
}

/// Whether any of the `later` files has been applied to one of these tables.
fn is_superseded(tables: &[TableName], later: &[&FoundExtract], history: &History) -> bool {
    later.iter().filter_map(|it| history.applied(it)).any(|entry| entry.shares_any(tables))
}

/// Whether a snapshot has been applied, and is to be passed over. One that was only added to other
/// rows has yet to replace them.
fn is_settled(found: &FoundExtract, later: &[&FoundExtract], history: &History) -> bool {
    let (name, Some(entry)) = (found.file.name(), history.applied(found)) else { return false };
    let mut tables = entry.tables.iter().filter_map(|table| history.table(table));
    if !is_superseded(&entry.tables, later, history) {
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

/// A table's first file is loaded, and each later one replaces it.
fn apply_snapshots(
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
        if is_superseded(&records.table_names(), later, history) {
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

/// Replaces the tables of each file that holds a selected one. It returns the ids of those files.
fn reload<'f>(
    files: &'f [FoundExtract],
    selection: &TableSelection,
    limit: Option<&LossLimit>,
    attempt: &mut Attempt,
) -> Result<HashSet<&'f str>> {
    let (mut replacement, mut ids) = (Replacement::new(attempt.mode), HashSet::new());
    let mut in_order = Vec::from_iter(files);
    if attempt.mode == Mode::Snapshot {
        in_order.reverse();
    }
    for found in in_order {
        let records = attempt.open(found)?;
        let tables = records.table_names();
        if !tables.iter().any(|table| selection.includes(table)) {
            continue;
        }
        ids.insert(&*found.id);
        if attempt.mode == Mode::Snapshot && replacement.table_names().any(|it| tables.contains(it))
        {
            attempt.history.record_file(found, records.entry(true));
        } else {
            replacement.add(records, attempt)?;
        }
        if attempt.outlet.stopping() {
            return Ok(ids);
        }
    }
    if let Some(pattern) = selection.unmatched(replacement.table_names()) {
        return Err(Error::new(format!("--reload {pattern} matched no table in the input"))
            .fix("name the table as the extract does, before any rule renames it"));
    }
    replacement.finish(limit, attempt).map(|()| ids)
}
