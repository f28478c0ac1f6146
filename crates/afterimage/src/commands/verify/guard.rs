//! The refusals that `--force` overrides. A repair that does not know the state of the pipeline may
//! undo the work of its rules, or make a change that the pipeline will make again.

use afterimage_engine::Target;
use afterimage_engine::inspection::{LoadPhase, Status};
use afterimage_model::{Error, Result};
use afterimage_verify::PipelineState;

use crate::inspectors;
use crate::job::Job;

pub fn refuse_blind_repair(
    job: &Job,
    pipeline: &PipelineState,
    target: &mut dyn Target,
) -> Result<()> {
    match pipeline {
        PipelineState::Absent => refuse_other_pipelines(target),
        PipelineState::OtherSource | PipelineState::FollowingFeed(_) => Err(Error::usage(
            "the target's pipeline does not read this source",
        )
        .fix(
            "check the source. If it sends the pipeline's feed, stop writing to it, let the feed \
             drain, give the rules of both ends with --config, and add --force",
        )),
        PipelineState::Running(checkpoint, _) if !checkpoint.has_parked()? => Ok(()),
        PipelineState::Running(..) => refuse_parked(&inspectors::status(job)?),
        PipelineState::Stopped(..) => {
            let status = inspectors::status(job)?;
            refuse_parked(&status).and(refuse_unknown_lag(&status))
        }
    }
}

fn refuse_other_pipelines(target: &mut dyn Target) -> Result<()> {
    let names = target.repairer().map_or(Ok(Vec::new()), |repairer| repairer.pipelines())?;
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::usage(format!("the target has other pipelines: {}", names.join(", ")))
        .fix("give the --name of the one that writes these tables, or --force if none does"))
}

fn refuse_parked(status: &Status) -> Result<()> {
    if status.parked.unwrap_or(0) == 0 {
        return Ok(());
    }
    Err(Error::new("the pipeline has parked transactions, which a repair would get ahead of")
        .fix("replay or discard them with `afterimage parked`, and then repair"))
}

fn refuse_unknown_lag(status: &Status) -> Result<()> {
    if status.is_behind.is_some() || status.tables.iter().all(|it| it.phase == LoadPhase::Copied) {
        return Ok(());
    }
    Err(Error::new("the pipeline is stopped, and may have changes to deliver")
        .fix("start it, and then repair; `afterimage status` says why its lag is not known"))
}
