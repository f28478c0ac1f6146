//! Decides which files are passed over, loaded, or used as replacements.

use std::collections::HashSet;
use std::sync::Arc;

use afterimage_engine::transport::{ExtractFiles, FoundExtract};
use afterimage_engine::{
    self as engine, Bound, Options, Outlet, Shaping, Source, SourceInfo, Start, TableFilter,
};
use afterimage_model::extract::{ExtractFile, ExtractReader};
use afterimage_model::{Error, Result, TableSelection};
use afterimage_settings::Settings;
use tracing::{info, warn};

use crate::history::History;
use crate::load::Load;
use crate::loss::LossLimit;
use crate::records::Attempt;
use crate::replacement::Replacement;
use crate::settings::{EXTRACT, Mode};
use crate::snapshots;

/// Makes the reader of a file's format.
pub type Readers = Box<dyn Fn(Arc<dyn ExtractFile>) -> Result<Box<dyn ExtractReader>> + Send>;

pub struct ExtractSource {
    files: Box<dyn ExtractFiles>,
    readers: Readers,
    mode: Mode,
    loss_limit: LossLimit,
    shaping: Shaping,
}

impl ExtractSource {
    pub fn new(
        files: Box<dyn ExtractFiles>,
        readers: Readers,
        settings: &Settings,
        shaping: Shaping,
    ) -> Result<Self> {
        let (mode, loss_limit) = (settings.choice(&EXTRACT), LossLimit::new(settings)?);
        Ok(Self { files, readers, mode, loss_limit, shaping })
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
        let mut history = History::read(&start.checkpoint, self.shaping.clone())?;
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
            Mode::Snapshot => snapshots::apply(&others, limit, attempt)?,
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
            && attempt.history.has_applied_any(later, &records.table_names())
        {
            warn!(
                "{}: its rows replace those of files whose names come later; --reload makes the \
                 table anew from all of them, in order",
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
