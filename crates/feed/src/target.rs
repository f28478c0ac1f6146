//! An encoder and a transport, as a target.

use afterimage_engine::transport::Outbox;
use afterimage_engine::{Checkpoint, Lease, Mismatch, Target, TargetInfo, Updates};
use afterimage_model::message::Encoder;
use afterimage_model::{Error, Event, Occupancy, Result};

const ENCODER_KEY: &str = "encoder";

pub struct FeedTarget {
    pub encoder: Box<dyn Encoder>,
    pub outbox: Box<dyn Outbox>,
}

impl Target for FeedTarget {
    fn describe(&self) -> TargetInfo {
        TargetInfo { needs_whole_rows: self.encoder.needs_whole_rows(), ..self.outbox.describe() }
    }

    fn peek(&mut self) -> Result<Checkpoint> {
        self.outbox.peek()
    }

    fn lease(&mut self) -> Result<Lease> {
        self.outbox.lease()
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.outbox.claim()
    }

    fn resume(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let pipeline_id = checkpoint.pipeline_id()?.unwrap_or_default();
        self.encoder.resume(&pipeline_id, checkpoint.get(ENCODER_KEY))
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        for event in events {
            if let Event::Create(table, Occupancy::MustBeEmpty) = event
                && self.outbox.has_earlier_messages(&table.name)?
            {
                return Err(Error::new(format!(
                    "the target has messages from before this pipeline, so its readers may hold old rows of {}",
                    table.name
                ))
                .fix("--reload has them clear each table first, and --load skip sends only changes"));
            }
            self.encoder.encode(event, &mut *self.outbox)?;
        }
        Ok(())
    }

    fn commit(&mut self, mut updates: Updates) -> Result<Vec<Mismatch>> {
        self.encoder.flush(&mut *self.outbox)?;
        updates.insert(
            ENCODER_KEY.to_owned(),
            Some(self.encoder.state()).filter(|state| !state.is_empty()),
        );
        self.outbox.commit(updates)?;
        Ok(Vec::new())
    }

    fn forget(&mut self) -> Result<()> {
        self.outbox.forget()
    }
}
