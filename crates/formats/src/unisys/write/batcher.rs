//! Decides where batches and messages end.
//!
//! A reader commits only at the end of a batch, so a transaction stays whole as long as no batch
//! ends inside it. Whatever else calls for a new message (its size, the memory held for all
//! routes, one row to a message) therefore sends a part, and leaves the batch open.

use afterimage_model::message::{MessageSink, Route};
use afterimage_model::{Error, Result, Transaction};
use afterimage_settings::Settings;

use super::batch::{Batch, UNIT_END};
use super::envelope::Envelope;
use crate::unisys::settings::{
    BDT_BATCH_SIZE, CDT_BATCH_SIZE, MESSAGE_BYTES, TRANSMISSION, Transmission,
};
use crate::xml;

/// What all routes together may hold back, unless a few messages need more.
const MEMORY_BUDGET: usize = 16 << 20;

pub struct Batcher {
    pub envelope: Envelope,
    limits: Limits,
    /// By route number.
    batches: Vec<Option<Batch>>,
    memory: usize,
    is_bulk: bool,
    /// The tags that start the open transaction's batch unit, on each route and in each part.
    unit_start: String,
    /// The routes on which the open transaction has rows.
    touched: Vec<usize>,
    unnamed_transactions: u64,
}

struct Limits {
    bulk_rows: usize,
    transactions: usize,
    message_bytes: usize,
    one_row_a_message: bool,
    memory: usize,
}

impl Batcher {
    pub fn new(settings: &Settings) -> Result<Self> {
        let transmission: Transmission = settings.choice(&TRANSMISSION);
        let message_bytes = settings.count(&MESSAGE_BYTES);
        Ok(Self {
            envelope: Envelope::new(settings)?,
            limits: Limits {
                bulk_rows: settings.count(&BDT_BATCH_SIZE),
                transactions: match transmission {
                    Transmission::Batch => settings.count(&CDT_BATCH_SIZE),
                    Transmission::Transaction | Transmission::Record => 1,
                },
                message_bytes,
                one_row_a_message: transmission == Transmission::Record,
                memory: MEMORY_BUDGET.max(message_bytes.saturating_mul(4)),
            },
            batches: Vec::new(),
            memory: 0,
            is_bulk: false,
            unit_start: String::new(),
            touched: Vec::new(),
            unnamed_transactions: 0,
        })
    }

    pub fn is_bulk(&self) -> bool {
        self.is_bulk
    }

    pub fn begin(&mut self, transaction: &Transaction) -> Result<()> {
        self.is_bulk = transaction.bulk;
        self.unit_start.replace_range(.., "<BatchUnit>");
        if !transaction.bulk {
            let id = self.transaction_id(transaction)?;
            self.unit_start.extend(["<SourceTransactionId>", &id, "</SourceTransactionId>"]);
        }
        self.unit_start.push_str("<MessageUnits>");
        Ok(())
    }

    /// Generates an id if the source gave none, since rows without one are read as a bulk load.
    fn transaction_id(&mut self, transaction: &Transaction) -> Result<String> {
        match transaction.id.as_deref() {
            None | Some("") => {
                self.unnamed_transactions += 1;
                let batch_id = self.envelope.last_batch_id();
                Ok(format!("afterimage-{batch_id}-{}", self.unnamed_transactions))
            }
            Some(id) => xml::escape(id).map_err(|error| {
                error.at("SourceTransactionId").fix("repair the transaction's id at its source")
            }),
        }
    }

    /// Checks that the route takes a message that holds only `row`.
    pub fn check_size(&self, row: &str, route: Route) -> Result<()> {
        let size = self.envelope.overhead() + self.unit_start.len() + row.len() + UNIT_END.len();
        let limit = route.size_limit;
        if size <= limit {
            return Ok(());
        }
        Err(Error::rejected(format!(
            "the row needs a message of {size} bytes, and the limit is {limit}"
        ))
        .fix(route.size_fix))
    }

    pub fn add(&mut self, row: &str, route: Route, sink: &mut dyn MessageSink) -> Result<()> {
        if self.batches.len() <= route.number {
            self.batches.resize_with(route.number + 1, || None);
        }
        let batch = self.batches[route.number].get_or_insert_with(|| Batch::new(route));
        if !std::mem::replace(&mut batch.in_transaction, true) {
            self.touched.push(route.number);
        }
        if batch.is_bulk != self.is_bulk {
            batch.finish(&mut self.envelope, sink)?;
            batch.is_bulk = self.is_bulk;
        }
        let size = self.envelope.overhead() + batch.bytes_with(&self.unit_start, row);
        if self.limits.one_row_a_message || size > self.limits.message_bytes.min(route.size_limit) {
            batch.send_part(&mut self.envelope, sink)?;
        }
        self.memory -= batch.memory();
        batch.push(&self.unit_start, row);
        self.memory += batch.memory();
        if self.is_bulk {
            batch.count += 1;
            if batch.count >= self.limits.bulk_rows {
                batch.finish(&mut self.envelope, sink)?;
            }
        }
        if self.memory > self.limits.memory { self.release_memory(sink) } else { Ok(()) }
    }

    pub fn end(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        for route in self.touched.drain(..) {
            let Some(batch) = &mut self.batches[route] else { continue };
            batch.in_transaction = false;
            self.memory -= batch.memory();
            batch.close_unit();
            self.memory += batch.memory();
            if !self.is_bulk {
                batch.count += 1;
                if batch.count >= self.limits.transactions {
                    batch.finish(&mut self.envelope, sink)?;
                }
            }
        }
        Ok(())
    }

    pub fn flush(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        self.batches.iter_mut().flatten().try_for_each(|it| it.finish(&mut self.envelope, sink))
    }

    fn release_memory(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        for batch in self.batches.iter_mut().flatten() {
            if batch.in_transaction && !batch.is_bulk {
                batch.send_part(&mut self.envelope, sink)?;
            } else {
                batch.finish(&mut self.envelope, sink)?;
            }
            self.memory -= batch.memory();
            batch.release_memory();
            self.memory += batch.memory();
        }
        Ok(())
    }
}
