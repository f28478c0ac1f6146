//! `partial_rows=complete` for a command that reads a feed beside its pipeline.

use afterimage_engine::{OnMissingRow, Target};
use afterimage_model::{Error, Result};
use afterimage_rows::{Completion, Config, RowStoreTarget};
use tempfile::TempDir;

use crate::job::Job;

/// A row store in a temporary folder, since the pipeline's own is not to be touched.
#[derive(Default)]
pub(super) struct ScratchStore(Option<(Config, TempDir)>);

impl ScratchStore {
    /// There is none unless the job has rules that need whole rows of a feed.
    pub fn new(job: &Job, missing_row: Option<OnMissingRow>) -> Result<Self> {
        let Some(completion) = job.completion().filter(|it| it.rules.is_some()) else {
            return Ok(Self(None));
        };
        let folder = TempDir::new().map_err(|error| {
            Error::new(format!("cannot make a temporary folder: {error}")).fix("check TMPDIR")
        })?;
        let missing_row = missing_row.unwrap_or(completion.missing_row);
        let config = Config {
            path: Some(folder.path().join("rows")),
            completion: Some(Completion { missing_row, ..completion }),
            is_scratch: true,
            ..Config::default()
        };
        Ok(Self(Some((config, folder))))
    }

    pub fn before(&self, target: impl Target + 'static) -> Box<dyn Target> {
        match &self.0 {
            Some((config, _)) => Box::new(RowStoreTarget::new(Box::new(target), config.clone())),
            None => Box::new(target),
        }
    }
}
