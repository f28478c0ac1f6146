//! Sets up a run's rules and script, with their state from the checkpoint.

use afterimage_model::{Error, Result, Transform};

use crate::checkpoint::TRANSFORM_STATE;
use crate::{Checkpoint, Endpoints, Options, Updates};

/// `first_updates` gains what the run's first commit must record.
pub(crate) fn resume(
    endpoints: &dyn Endpoints,
    checkpoint: &Checkpoint,
    options: &Options,
    first_updates: &mut Updates,
) -> Result<Option<Box<dyn Transform>>> {
    let state = checkpoint.transform_state()?;
    let transform = endpoints.transform(state.as_deref(), options)?;
    if transform.is_none() && state.is_some() {
        // A forgotten --config would otherwise send what the rules had masked.
        if !options.reload.as_ref().is_some_and(|it| it.is_everything()) && !options.accept_gap {
            return Err(Error::new(
                "this pipeline has run with rules or a script, and now has none",
            )
            .fix("give its --config or --script; to go on without, add --reload or --accept-gap"));
        }
        first_updates.extend([TRANSFORM_STATE.delete()]);
    }
    Ok(transform)
}

/// Sets them up again, for a reload that was requested. [`resume`] has passed without that reload,
/// so it excuses nothing here, and only tells a script which tables start afresh.
pub(crate) fn resume_for_request(
    endpoints: &dyn Endpoints,
    checkpoint: &Checkpoint,
    options: &Options,
) -> Result<Option<Box<dyn Transform>>> {
    endpoints.transform(checkpoint.transform_state()?.as_deref(), options)
}
