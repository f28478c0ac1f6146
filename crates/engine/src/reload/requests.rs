//! The requests in a pipeline's mailbox, and their answers.

use std::collections::BTreeMap;

use afterimage_model::{Error, Result, TableName, TableSelection};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Mailbox, OpenMailbox};
use crate::checkpoint::RELOAD_ANSWERS;
use crate::{Checkpoint, to_json};

/// How long `status` shows a refusal that no command was waiting for.
const REFUSAL_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    id: String,
    /// A pipeline that is removed and made anew must not take the old one's requests.
    pipeline_id: String,
    /// Patterns, as for `--tables`.
    pub tables: Vec<String>,
    pub requested_at: Timestamp,
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub message: String,
    pub fix: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Taken,
    Refused(Refusal),
}

/// By request id.
pub(crate) type Answers = BTreeMap<String, Answer>;

/// One pipeline's mailbox. It connects when it is first used, and again after an error.
pub struct Requests {
    pipeline_id: String,
    open: OpenMailbox,
    mailbox: Option<Box<dyn Mailbox>>,
    has_warned: bool,
}

impl Request {
    pub(super) fn id(&self) -> &str {
        &self.id
    }

    /// A refusal is a second entry, since a queue cannot replace a message.
    fn key(&self) -> String {
        format!("{}{}", self.id, if self.refusal.is_some() { "-refused" } else { "" })
    }
}

impl From<&Error> for Refusal {
    fn from(error: &Error) -> Self {
        Self { message: error.message().to_owned(), fix: error.remedy().map(ToString::to_string) }
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { message, fix }: Refusal) -> Self {
        fix.into_iter().fold(Error::new(message), Error::fix)
    }
}

impl Requests {
    pub fn new(open: OpenMailbox, pipeline_id: String) -> Self {
        Self { pipeline_id, open, mailbox: None, has_warned: false }
    }

    /// Asks for the carried tables that match these patterns to be loaded again.
    pub fn post(&mut self, tables: Vec<String>) -> Result<Request> {
        for earlier in self.read()? {
            if earlier.refusal.is_some() && earlier.tables == tables {
                self.remove(&earlier)?;
            }
        }
        let request = Request {
            id: Uuid::new_v4().to_string(),
            pipeline_id: self.pipeline_id.clone(),
            tables,
            requested_at: Timestamp::now(),
            refusal: None,
        };
        self.add(&request).map(|()| request)
    }

    /// The answer, once there is one. A refusal is given once, and then forgotten.
    pub fn collect_answer(&mut self, request: &Request) -> Result<Option<Answer>> {
        let is_waiting = |it: &Request| it.id == request.id && it.refusal.is_none();
        if self.read()?.iter().any(is_waiting) {
            return Ok(None);
        }
        // A refusal is added before its request is removed, but one reading may miss them both.
        let found = self.read()?.into_iter().find(|it| it.id == request.id);
        found.iter().try_for_each(|refused| self.remove(refused))?;
        Ok(Some(found.and_then(|it| it.refusal).map_or(Answer::Taken, Answer::Refused)))
    }

    /// Those that wait or were refused, oldest first.
    pub fn list(&mut self, checkpoint: &Checkpoint) -> Result<Vec<Request>> {
        let answers = checkpoint.read(&RELOAD_ANSWERS)?.unwrap_or_default();
        let mut requests = self.read()?;
        requests.retain(|it| it.refusal.is_some() || !answers.contains_key(&it.id));
        Ok(requests)
    }

    /// Those that the mailbox has no answer to, oldest first.
    pub(super) fn waiting(&mut self) -> Result<Vec<Request>> {
        Ok(self.read()?.into_iter().filter(|it| it.refusal.is_none()).collect())
    }

    /// Whether one waits that is not among `answers`.
    pub(super) fn has_new(&mut self, answers: &Answers) -> Result<bool> {
        let is_new = |it: &Request| it.refusal.is_none() && !answers.contains_key(&it.id);
        let polled = self.with_mailbox(|mailbox| mailbox.poll())?;
        // An attempt is not ended for a request that the next one could not read.
        Ok(self.parse(&polled)?.iter().any(is_new) && self.read()?.iter().any(is_new))
    }

    /// Passes on the answers that the checkpoint holds, and removes the refusals that have expired.
    pub(super) fn settle(&mut self, answers: &Answers) -> Result<()> {
        let requests = self.read()?;
        let is_refused = |id| requests.iter().any(|it| it.id == id && it.refusal.is_some());
        for request in &requests {
            let age = Timestamp::now().duration_since(request.requested_at);
            match (&request.refusal, answers.get(&request.id)) {
                (None, Some(Answer::Refused(refusal))) if !is_refused(&*request.id) => {
                    self.add(&Request { refusal: Some(refusal.clone()), ..request.clone() })?;
                    self.remove(request)?;
                }
                (None, Some(_)) => self.remove(request)?,
                (Some(_), None) if age > REFUSAL_LIFETIME => self.remove(request)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// The pipeline meets a transient error too, and reports that itself.
    pub(super) fn warn_once(&mut self, error: &Error) {
        if !error.is_transient() && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!("`afterimage reload` will not work: {}", error.on_one_line());
        }
    }

    fn read(&mut self) -> Result<Vec<Request>> {
        let texts = self.with_mailbox(|mailbox| mailbox.read())?;
        self.parse(&texts)
    }

    fn parse(&self, texts: &[String]) -> Result<Vec<Request>> {
        let requests = texts.iter().map(|text| serde_json::from_str(text));
        let mut requests: Vec<Request> = requests.collect::<Result<_, _>>().map_err(|error| {
            Error::new(format!("a reload request at the target is damaged: {error}"))
                .fix("delete it; docs/operations.md says where each target keeps them")
        })?;
        requests.retain(|it| it.pipeline_id == self.pipeline_id);
        requests.sort_by_key(|it| it.requested_at);
        Ok(requests)
    }

    fn add(&mut self, request: &Request) -> Result<()> {
        self.with_mailbox(|mailbox| mailbox.add(&request.key(), &to_json(request)))
    }

    fn remove(&mut self, request: &Request) -> Result<()> {
        self.with_mailbox(|mailbox| mailbox.remove(&request.key()))
    }

    fn with_mailbox<T>(&mut self, work: impl FnOnce(&mut dyn Mailbox) -> Result<T>) -> Result<T> {
        let mut mailbox = self.mailbox.take().map_or_else(|| (self.open)(), Ok)?;
        let outcome = work(&mut *mailbox)?;
        self.mailbox = Some(mailbox);
        Ok(outcome)
    }
}

/// Returns the `carried` tables that the patterns select. Each pattern must select one.
pub fn check_patterns(patterns: &[String], carried: &[TableName]) -> Result<Vec<TableName>> {
    let selection = TableSelection::new(patterns);
    if let Some(pattern) = selection.unmatched(carried.iter()) {
        return Err(Error::new(format!("{pattern} matches none of the pipeline's tables"))
            .fix("`afterimage status` lists them; to carry another, add it to --tables"));
    }
    Ok(carried.iter().filter(|name| selection.includes(name)).cloned().collect())
}
