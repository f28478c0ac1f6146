//! Sends and acknowledgements that take effect together or not at all.

use std::collections::VecDeque;
use std::fmt::{self, Display};

use afterimage_model::{Error, Result};
use fe2o3_amqp::link::delivery::{DeliveryFut, DeliveryInfo};
use fe2o3_amqp::transaction::{
    OwnedTransaction, PostError, TransactionDischarge, TransactionPosting, TransactionRetirement,
};
use fe2o3_amqp::types::definitions::AmqpError;
use fe2o3_amqp::types::messaging::{Outcome, Rejected};
use fe2o3_amqp::{Receiver, Sender};
use uuid::Uuid;

use crate::connection::{Connection, Executor};
use crate::error::{broker_is_full, is_full, may_be_full};
use crate::message::{self, Content, JmsMessage};

const MOST_UNCONFIRMED: usize = 64;

pub(crate) struct JmsTransaction {
    inner: OwnedTransaction,
    /// Each with its message's size.
    unconfirmed: VecDeque<(DeliveryFut<Result<Outcome, PostError>>, u64)>,
    accepted_bytes: u64,
    most_unconfirmed: usize,
}

/// The cause of an error that may mean a full broker: how many bytes it had accepted.
#[derive(Debug)]
pub(crate) struct NoRoomAfter(pub u64);

impl JmsTransaction {
    pub fn begin(connection: &mut Connection) -> Result<Self> {
        let name = Uuid::new_v4().to_string();
        let declaring = OwnedTransaction::declare(&mut connection.session, name, None);
        let inner = connection.executor.wait(declaring)?;
        Ok(Self {
            inner,
            unconfirmed: VecDeque::new(),
            accepted_bytes: 0,
            most_unconfirmed: MOST_UNCONFIRMED,
        })
    }

    /// Has each message wait until the one before is accepted. ActiveMQ Classic sets a message
    /// aside while its memory is full, and lets a later one overtake it as soon as there is room.
    pub fn one_at_a_time(self) -> Self {
        Self { most_unconfirmed: 1, ..self }
    }

    pub fn send(
        &mut self,
        executor: &Executor,
        to: &mut Sender,
        message: JmsMessage,
    ) -> Result<()> {
        if self.unconfirmed.len() == self.most_unconfirmed {
            self.confirm(executor)?;
        }
        let bytes = message::footprint(&message);
        match executor.wait(self.inner.post_batchable::<Content>(to, message)) {
            Ok(sent) => self.unconfirmed.push_back((sent, bytes)),
            // The broker gives no more credit, and may have accepted all that came before.
            Err(error) if may_be_full(&error) => {
                return self.confirm(executor).and(Err(self.note_room(error)));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn acknowledge(
        &self,
        executor: &Executor,
        from: &mut Receiver,
        delivery: DeliveryInfo,
    ) -> Result<()> {
        executor.wait(self.inner.accept(from, delivery))
    }

    pub fn commit(mut self, executor: &Executor) -> Result<()> {
        self.confirm(executor)?;
        let room = NoRoomAfter(self.accepted_bytes);
        let committed = executor.wait(self.inner.commit());
        committed.map_err(|error| if is_full(&error) { error.with_cause(room) } else { error })
    }

    /// Waits until the broker has accepted each message.
    /// A broker would commit the rest of a transaction without a message that it had refused.
    fn confirm(&mut self, executor: &Executor) -> Result<()> {
        while let Some((sent, bytes)) = self.unconfirmed.pop_front() {
            match executor.wait(sent).map_err(|error| self.note_room(error))? {
                Outcome::Accepted(_) => self.accepted_bytes += bytes,
                refusal => return Err(self.note_room(refused(&refusal))),
            }
        }
        Ok(())
    }

    fn note_room(&self, error: Error) -> Error {
        if may_be_full(&error) { error.with_cause(NoRoomAfter(self.accepted_bytes)) } else { error }
    }
}

fn refused(refusal: &Outcome) -> Error {
    match refusal {
        Outcome::Rejected(Rejected { error: Some(error) })
            if error.condition == AmqpError::ResourceLimitExceeded.into() =>
        {
            broker_is_full(error.description.as_deref().unwrap_or_default())
        }
        _ => Error::rejected(format!("the broker refused a message: {refusal:?}"))
            .fix("see whether the destination is full, and whether the user may send to it"),
    }
}

impl Display for NoRoomAfter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the broker took {} bytes of the transaction", self.0)
    }
}

impl std::error::Error for NoRoomAfter {}
