//! An encoder and a transport, as a target.

use afterimage_engine::parking::ParkingLot;
use afterimage_engine::transport::Outbox;
use afterimage_engine::{Checkpoint, Lease, Mismatch, Target, TargetInfo, Updates};
use afterimage_model::message::Encoder;
use afterimage_model::{Alteration, Error, Event, Occupancy, Result, TableName};

const ENCODER_KEY: &str = "encoder";

pub struct FeedTarget {
    pub encoder: Box<dyn Encoder>,
    pub outbox: Box<dyn Outbox>,
}

impl FeedTarget {
    fn check_unused(&mut self, table: &TableName) -> Result<()> {
        if !self.outbox.has_earlier_messages(table)? {
            return Ok(());
        }
        Err(Error::new(format!(
            "the target has messages from before this pipeline, so its readers may hold old rows of {table}"
        ))
        .fix("--reload has them clear each table first, and --load skip sends only changes"))
    }
}

fn warn_of_defaults(alteration: &Alteration) {
    let table = &alteration.new.name;
    for (_, column) in
        alteration.added().filter(|(at, _)| alteration.filling.get(*at).value().is_some())
    {
        tracing::warn!(
            "{table} has gained {} with a default, which no message can give to the rows already \
             sent; --reload {table} sends them again",
            column.name
        );
    }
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
            match event {
                Event::Create(table, Occupancy::MustBeEmpty) => self.check_unused(&table.name)?,
                Event::Alter(alteration) => warn_of_defaults(alteration),
                _ => {}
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

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        self.outbox.parking_lot()
    }

    fn forget(&mut self) -> Result<()> {
        self.outbox.forget()
    }
}
