//! A feed may go on with a pipeline that extracts have loaded, and so with its tables, rules and row
//! store.

use std::collections::HashSet;

use afterimage_engine::{Checkpoint, EXTRACTED, Options, Shaping};
use afterimage_model::{Error, Result, TableName};

use crate::is_of_feed;

/// Whether the pipeline has read extracts, and nothing else. It fails if one is partly loaded.
pub(crate) fn awaits_feed(checkpoint: &Checkpoint) -> Result<bool> {
    let Some(extracted) = checkpoint.read(&EXTRACTED)? else { return Ok(false) };
    match extracted.unfinished.first() {
        Some(file) => Err(Error::new(format!("the extract {file} is only partly loaded"))
            .fix("run its command to the end, and then start the feed")),
        None => Ok(!is_of_feed(checkpoint)?),
    }
}

/// The tables that extracts have loaded.
pub(crate) struct ExtractedTables {
    names: Vec<TableName>,
    shaping: Shaping,
    /// The feed's tables that have been compared with those.
    compared: HashSet<TableName>,
}

impl ExtractedTables {
    pub fn read(checkpoint: &Checkpoint) -> Result<Self> {
        let extracted = checkpoint.read(&EXTRACTED)?.unwrap_or_default();
        Ok(Self { names: extracted.tables, shaping: extracted.shaping, compared: HashSet::new() })
    }

    /// With other settings a feed would leave the extract's child rows behind, or miss its keys.
    pub fn check_shaping(&self, own: &Shaping) -> Result<()> {
        let differs = |(key, value): &(&String, &String)| own.get(*key) != Some(value);
        let Some((key, value)) = self.shaping.iter().find(differs) else { return Ok(()) };
        Err(Error::gap(format!("the extract was loaded with {key}={value}, and the feed is not"))
            .fix("give both the same settings; if its rows come out alike, add --accept-gap"))
    }

    /// A feed that names a table otherwise than its extract did would fill a second one.
    pub fn warn_of_other_name(&mut self, table: &TableName) {
        if self.names.is_empty() || self.compared.contains(table) {
            return;
        }
        self.compared.insert(table.clone());
        let is_alike = |name: &&TableName| name.table.eq_ignore_ascii_case(&table.table);
        if let Some(loaded) = self.names.iter().find(is_alike)
            && !self.names.contains(table)
        {
            tracing::warn!(
                "the feed's {table} is another table than {loaded}, which an extract loaded; if \
                 they are one, load the extract under the feed's name"
            );
        }
    }

    /// A feed's reload clears its tables, and has only the rows that have changed since the extract.
    pub fn check_reload(&self, options: &Options) -> Result<()> {
        let reload = options.reload.as_ref().filter(|_| !options.accept_gap);
        let Some(table) = self.names.iter().find(|it| reload.is_some_and(|of| of.includes(it)))
        else {
            return Ok(());
        };
        Err(Error::gap(format!("a reload would clear {table}, whose rows came from an extract")).fix(
            "`afterimage remove` the pipeline, load a new extract with --reload, and start the feed \
             from its time; if the feed has every row, add --accept-gap",
        ))
    }
}
