//! Sets up a run's rules and script, with their state from the checkpoint.

use afterimage_model::{Error, Result, Transform};

use crate::{Checkpoint, Endpoints, Options, Updates};

pub(crate) const STATE_KEY: &str = "transform";

/// `first_updates` gains what the run's first commit must record.
pub(crate) fn resume(
    endpoints: &dyn Endpoints,
    checkpoint: &Checkpoint,
    options: &Options,
    first_updates: &mut Updates,
) -> Result<Option<Box<dyn Transform>>> {
    let state = checkpoint.transform_state();
    let transform = endpoints.transform(state, options)?;
    if transform.is_none() && state.is_some() {
        // A forgotten --config would otherwise send what the rules had masked.
        if !options.reload.as_ref().is_some_and(|it| it.is_everything()) && !options.accept_gap {
            return Err(Error::new(
                "this pipeline has run with rules or a script, and now has none",
            )
            .fix("give its --config or --script; to go on without, add --reload or --accept-gap"));
        }
        first_updates.insert(STATE_KEY.to_owned(), None);
    }
    Ok(transform)
}
