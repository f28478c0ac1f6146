//! Decides which of the waiting requests an attempt takes.

use std::collections::BTreeSet;

use afterimage_model::{Error, Result, TableName, TableSelection};
use tracing::{info, warn};

use super::requests::Answers;
use super::{Answer, Request, Requests, check_patterns};
use crate::checkpoint::RELOAD_ANSWERS;
use crate::{Checkpoint, Pipeline, Update};

/// What a process remembers of requests from one attempt to the next.
#[derive(Default)]
pub(crate) struct Intake {
    /// Those that the current attempt has given to its source.
    taken: Vec<Request>,
    /// Refusals that may not have been committed yet.
    refused: Answers,
    /// Requests that failed together are tried one at a time, to find which was at fault.
    suspects: BTreeSet<String>,
    has_postponed: bool,
}

/// What an attempt does about the requests.
pub(crate) struct Decision {
    pub reload: Option<TableSelection>,
    /// They hold once the attempt has committed.
    pub answers: Answers,
    /// Puts the answers in the checkpoint, if they have changed.
    pub update: Option<Update>,
}

impl Intake {
    pub fn begin_attempt(&mut self) {
        (self.taken, self.has_postponed) = (Vec::new(), false);
    }

    /// Whether a request was left for the next attempt.
    pub fn has_postponed(&self) -> bool {
        self.has_postponed
    }

    /// Call it after the claim, so that no other copy can answer a request meanwhile. `is_busy` says
    /// that the attempt's first plan has other work, which a request must not be blamed for.
    pub fn decide(
        &mut self,
        pipeline: &Pipeline,
        requests: &mut Requests,
        checkpoint: &Checkpoint,
        is_busy: bool,
    ) -> Result<Decision> {
        let stored = checkpoint.read(&RELOAD_ANSWERS)?.unwrap_or_default();
        // A pipeline that may not read its mailbox still replicates, and the watcher tries again.
        let waiting = match requests.waiting() {
            Ok(waiting) => waiting,
            Err(error) if error.is_transient() && pipeline.options.once => return Err(error),
            Err(error) => {
                requests.warn_once(&error);
                return Ok(Decision { reload: None, answers: stored, update: None });
            }
        };
        let (mut answers, mut unanswered) = (Answers::new(), Vec::new());
        for request in waiting {
            match stored.get(request.id()).or(self.refused.get(request.id())) {
                Some(answer) => _ = answers.insert(request.id().to_owned(), answer.clone()),
                None => unanswered.push(request),
            }
        }
        self.refused.retain(|id, _| answers.contains_key(id));

        let mut tables = BTreeSet::new();
        if !unanswered.is_empty() {
            let carried = pipeline.endpoints.carried_tables(checkpoint)?;
            // A plan that reloads may not also stop carrying a table.
            let is_busy = is_busy || !carried.iter().all(|it| pipeline.options.tables.includes(it));
            let count = match &unanswered[0] {
                _ if is_busy => 0,
                oldest if self.suspects.contains(oldest.id()) => 1,
                _ => unanswered.len(),
            };
            self.has_postponed = count < unanswered.len();
            for request in unanswered.into_iter().take(count) {
                let id = request.id().to_owned();
                answers.insert(id, self.take(request, &carried, &mut tables));
            }
        }
        let update = match &answers {
            unchanged if *unchanged == stored => None,
            none if none.is_empty() => Some(RELOAD_ANSWERS.delete()),
            answers => Some(RELOAD_ANSWERS.set(answers)),
        };
        // By name, since a pattern would also be consent to replace the rows of a new table.
        let reload = (!tables.is_empty()).then(|| TableSelection::exactly(tables));
        Ok(Decision { reload, answers, update })
    }

    fn take(
        &mut self,
        request: Request,
        carried: &[TableName],
        tables: &mut BTreeSet<TableName>,
    ) -> Answer {
        match check_patterns(&request.tables, carried) {
            Ok(selected) => {
                info!("reloading {}, as requested", request.tables.join(", "));
                tables.extend(selected);
                self.taken.push(request);
                Answer::Taken
            }
            Err(error) => self.refuse(&request, &error),
        }
    }

    /// Lays the error of an attempt that never committed on the requests that it had taken. Returns
    /// whether there were any, so that another attempt may fare better.
    pub fn blame(&mut self, error: &Error) -> bool {
        match &std::mem::take(&mut self.taken)[..] {
            [] => return false,
            [request] => _ = self.refuse(request, error),
            several => self.suspects.extend(several.iter().map(|it| it.id().to_owned())),
        }
        true
    }

    fn refuse(&mut self, request: &Request, error: &Error) -> Answer {
        warn!("the reload of {} is refused: {}", request.tables.join(", "), error.on_one_line());
        let answer = Answer::Refused(error.into());
        self.refused.insert(request.id().to_owned(), answer.clone());
        answer
    }
}
