//! Sends and acknowledgements that take effect together or not at all.

use afterimage_model::{Error, Result};
use fe2o3_amqp::link::delivery::{DeliveryFut, DeliveryInfo};
use fe2o3_amqp::transaction::{
    OwnedTransaction, PostError, TransactionDischarge, TransactionPosting, TransactionRetirement,
};
use fe2o3_amqp::types::messaging::Outcome;
use fe2o3_amqp::{Receiver, Sender};
use uuid::Uuid;

use crate::connection::{Connection, Waiter};
use crate::message::{Content, JmsMessage};

const MOST_UNCONFIRMED: usize = 64;

pub(crate) struct Transaction {
    inner: OwnedTransaction,
    unconfirmed: Vec<DeliveryFut<Result<Outcome, PostError>>>,
}

impl Transaction {
    pub fn begin(connection: &mut Connection) -> Result<Self> {
        let name = Uuid::new_v4().to_string();
        let declaring = OwnedTransaction::declare(&mut connection.session, name, None);
        Ok(Self { inner: connection.waiter.wait(declaring)?, unconfirmed: Vec::new() })
    }

    pub fn send(&mut self, waiter: &Waiter, to: &mut Sender, message: JmsMessage) -> Result<()> {
        if self.unconfirmed.len() == MOST_UNCONFIRMED {
            self.confirm(waiter)?;
        }
        self.unconfirmed.push(waiter.wait(self.inner.post_batchable::<Content>(to, message))?);
        Ok(())
    }

    pub fn acknowledge(
        &self,
        waiter: &Waiter,
        from: &mut Receiver,
        delivery: DeliveryInfo,
    ) -> Result<()> {
        waiter.wait(self.inner.accept(from, delivery))
    }

    pub fn commit(mut self, waiter: &Waiter) -> Result<()> {
        self.confirm(waiter)?;
        waiter.wait(self.inner.commit())
    }

    /// A broker would commit the rest of a transaction without a message that it had refused.
    fn confirm(&mut self, waiter: &Waiter) -> Result<()> {
        self.unconfirmed.drain(..).try_for_each(|sent| match waiter.wait(sent)? {
            Outcome::Accepted(_) => Ok(()),
            refusal => Err(Error::new(format!("the broker refused a message: {refusal:?}"))
                .fix("see whether the destination is full, and whether the user may send to it")),
        })
    }
}
