//! What the database and the topic have in common: a checkpoint with its epoch and its lease, and
//! a script of faults.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use afterimage_engine::{Checkpoint, CommitPolicy, Lease, SourceInfo, TargetInfo, Updates};
use afterimage_model::{Error, Result};

/// Each request that would cross the network to a real server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Connect,
    ReadCheckpoint,
    Lease,
    Claim,
    Write,
    Commit,
    Discover,
    Snapshot,
    /// One row of a table.
    Scan,
    /// One transaction of a log, or one message of a topic.
    Read,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The connection is lost before the call takes effect.
    Fail,
    /// The call takes effect, and the connection is lost before the reply.
    LoseReply,
    /// Another copy of the pipeline raises the epoch just before the call.
    Fence,
}

type Script = Box<dyn FnMut(Call) -> Option<Fault> + Send>;

/// A server that holds a `T`, and one pipeline's checkpoint. Its clones are the same server.
pub struct Server<T> {
    name: Arc<str>,
    state: Arc<Mutex<State<T>>>,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
pub struct State<T> {
    pub data: T,
    pub checkpoint: Checkpoint,
    pub commit_policy: CommitPolicy,
    /// As [`TargetInfo::reconciles`].
    pub reconciles: bool,
    epoch: u64,
    /// It is free when the session that holds it has been dropped.
    lease: Weak<()>,
}

impl<T: Default> Server<T> {
    pub fn new(name: &str) -> Self {
        let script: Script = Box::new(|_| None);
        Self { name: name.into(), state: Arc::default(), script: Arc::new(Mutex::new(script)) }
    }
}

impl<T> Clone for Server<T> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), state: self.state.clone(), script: self.script.clone() }
    }
}

impl<T> Server<T> {
    /// `script` runs before each call, and may fail it. It may also change the server's data, as
    /// an application would at that moment.
    pub fn on_call(&self, script: impl FnMut(Call) -> Option<Fault> + Send + 'static) {
        *locked(&self.script) = Box::new(script);
    }

    pub fn state(&self) -> MutexGuard<'_, State<T>> {
        locked(&self.state)
    }

    pub(crate) fn is_leased(&self) -> bool {
        self.state().lease.strong_count() > 0
    }

    pub(crate) fn call<R>(
        &self,
        call: Call,
        effect: impl FnOnce(&mut State<T>) -> Result<R>,
    ) -> Result<R> {
        let fault = locked(&self.script)(call);
        let lost = || Error::transient(format!("lost the connection to {}", self.address()));
        let mut state = self.state();
        match fault {
            None => effect(&mut state),
            Some(Fault::Fail) => Err(lost()),
            Some(Fault::LoseReply) => effect(&mut state).and_then(|_| Err(lost())),
            Some(Fault::Fence) => {
                state.epoch += 1;
                effect(&mut state)
            }
        }
    }

    pub(crate) fn connect(&self) -> Result<Self> {
        self.call(Call::Connect, |_| Ok(self.clone()))
    }

    pub(crate) fn as_source(&self) -> SourceInfo {
        SourceInfo { address: self.address(), identity: self.address(), replayable: true }
    }

    fn address(&self) -> String {
        format!("memory:{}", self.name)
    }
}

/// A writer's connection.
pub(crate) struct Session<T> {
    pub server: Server<T>,
    lease: Arc<()>,
    epoch: Option<u64>,
}

impl<T> Session<T> {
    pub fn open(server: &Server<T>) -> Result<Self> {
        Ok(Self { server: server.connect()?, lease: Arc::default(), epoch: None })
    }

    pub fn describe(&self) -> TargetInfo {
        let address = self.server.address();
        let State { commit_policy, reconciles, .. } = *self.server.state();
        TargetInfo { address, commit_policy, reconciles, ..TargetInfo::default() }
    }

    pub fn read_checkpoint(&self) -> Result<Checkpoint> {
        self.server.call(Call::ReadCheckpoint, |state| Ok(state.checkpoint.clone()))
    }

    pub fn lease(&self) -> Result<Lease> {
        self.server.call(Call::Lease, |state| {
            if state.lease.upgrade().is_some_and(|holder| !Arc::ptr_eq(&holder, &self.lease)) {
                return Ok(Lease::Busy);
            }
            state.lease = Arc::downgrade(&self.lease);
            Ok(Lease::Held)
        })
    }

    pub fn claim(&mut self) -> Result<Checkpoint> {
        self.server.call(Call::Claim, |state| {
            state.epoch += 1;
            self.epoch = Some(state.epoch);
            Ok(state.checkpoint.clone())
        })
    }

    /// `write` must change nothing if it fails.
    pub fn commit(&self, updates: Updates, write: impl FnOnce(&mut T) -> Result<()>) -> Result<()> {
        self.server.call(Call::Commit, |state| {
            if self.epoch != Some(state.epoch) {
                return Err(Error::fenced());
            }
            write(&mut state.data).map(|()| state.checkpoint.update(updates))
        })
    }

    pub fn delete_checkpoint(&self) -> Result<()> {
        self.server.call(Call::Commit, |state| {
            state.checkpoint = Checkpoint::default();
            Ok(())
        })
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
