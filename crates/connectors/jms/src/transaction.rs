//! Sends and acknowledgements that take effect together or not at all.

use afterimage_model::{Error, Result};
use fe2o3_amqp::link::delivery::{DeliveryFut, DeliveryInfo};
use fe2o3_amqp::transaction::{
    OwnedTransaction, PostError, TransactionDischarge, TransactionPosting, TransactionRetirement,
};
use fe2o3_amqp::types::messaging::Outcome;
use fe2o3_amqp::{Receiver, Sender};
use uuid::Uuid;

use crate::connection::{Connection, Executor};
use crate::message::{Content, JmsMessage};

const MOST_UNCONFIRMED: usize = 64;

pub(crate) struct JmsTransaction {
    inner: OwnedTransaction,
    unconfirmed: Vec<DeliveryFut<Result<Outcome, PostError>>>,
}

impl JmsTransaction {
    pub fn begin(connection: &mut Connection) -> Result<Self> {
        let name = Uuid::new_v4().to_string();
        let declaring = OwnedTransaction::declare(&mut connection.session, name, None);
        Ok(Self { inner: connection.executor.wait(declaring)?, unconfirmed: Vec::new() })
    }

    pub fn send(
        &mut self,
        executor: &Executor,
        to: &mut Sender,
        message: JmsMessage,
    ) -> Result<()> {
        if self.unconfirmed.len() == MOST_UNCONFIRMED {
            self.confirm(executor)?;
        }
        self.unconfirmed.push(executor.wait(self.inner.post_batchable::<Content>(to, message))?);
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
        executor.wait(self.inner.commit())
    }

    /// Waits until the broker has accepted each message.
    /// A broker would commit the rest of a transaction without a message that it had refused.
    fn confirm(&mut self, executor: &Executor) -> Result<()> {
        self.unconfirmed.drain(..).try_for_each(|sent| match executor.wait(sent)? {
            Outcome::Accepted(_) => Ok(()),
            refusal => Err(Error::rejected(format!("the broker refused a message: {refusal:?}"))
                .fix("see whether the destination is full, and whether the user may send to it")),
        })
    }
}
