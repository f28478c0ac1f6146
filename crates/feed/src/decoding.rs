//! Decodes complete batches, and forwards the selected events or parks what cannot be decoded.

use std::sync::Arc;

use afterimage_engine::transport::Location;
use afterimage_engine::{DECODER_STATE, Outlet, PlainText, Start, TableFilter, Updates};
use afterimage_model::message::{Decoder, DecoderState, Message, Part, Role};
use afterimage_model::{Error, Event, Result};

use crate::held::MessageSpool;
use crate::range::TransactionRange;

const DECODED_AT_ONCE_BYTES: u64 = 12 * 1024 * 1024;

/// Makes decoders, since one that has failed cannot be used again.
pub type Decoders = Box<dyn Fn() -> Result<Box<dyn Decoder>> + Send>;

pub(crate) struct Decoding<'a> {
    decoders: &'a Decoders,
    decoder: Box<dyn Decoder>,
    /// When parking, it decodes each split batch first, since a forwarded event cannot be taken back.
    trial_decoder: Option<Box<dyn Decoder>>,
    state: DecoderState,
    decoded: Vec<Event>,
    pub tables: TableFilter,
    pub range: TransactionRange,
    pub updates: Updates,
}

impl<'a> Decoding<'a> {
    pub fn new(decoders: &'a Decoders, start: &Start) -> Result<Self> {
        let mut updates = Updates::new();
        let state = start.checkpoint.decoder_state()?;
        let new_decoder = || resumed(decoders()?, &state);
        Ok(Self {
            decoders,
            decoder: new_decoder()?,
            trial_decoder: start.options.parks_messages.then(new_decoder).transpose()?,
            state,
            decoded: Vec::new(),
            tables: TableFilter::new(start, &mut updates)?,
            range: TransactionRange::new(start)?,
            updates,
        })
    }

    fn successor(&self) -> Result<Box<dyn Decoder>> {
        resumed(self.decoder.successor().unwrap_or_else(self.decoders)?, &self.state)
    }

    fn parks(&self, error: &Error) -> bool {
        self.trial_decoder.is_some() && error.is_fatal()
    }

    pub fn part(&mut self, message: Message) -> Result<Part> {
        match self.decoder.part(message) {
            // It may belong to an open batch, and must then be parked with that.
            Err(error) if self.parks(&error) => Ok(Part::Unmarked(Role::Ordinary)),
            part => part,
        }
    }

    pub fn forward_message(
        &mut self,
        message: Message,
        location: &Location,
        outlet: &mut Outlet,
    ) -> Result<()> {
        match self.decode(message, location) {
            Err(error) if self.parks(&error) => {
                self.decoder = self.successor()?;
                outlet.park(Some(&error), message, location);
                Ok(())
            }
            decoded => decoded.and_then(|()| self.forward_decoded(outlet)),
        }
    }

    /// A bad part must not take down the good messages before its batch. So small batches are decoded
    /// whole before any of them is forwarded. Otherwise the earlier messages are committed first.
    pub fn forward_batches(
        &mut self,
        mut batches: MessageSpool,
        outlet: &mut Outlet,
    ) -> Result<()> {
        if self.trial_decoder.is_none() && batches.bytes() <= DECODED_AT_ONCE_BYTES {
            batches.replay(|message, location| self.decode(message, location))?;
            return self.forward_decoded(outlet);
        }
        outlet.wait_until_committed()?;
        match self.decode_on_trial(&mut batches) {
            Err(error) if self.parks(&error) => {
                self.trial_decoder = Some(self.successor()?);
                let mut reason = Some(&error);
                batches.replay(|message, location| {
                    outlet.park(reason.take(), message, location);
                    outlet.wait_for_room()
                })
            }
            Err(error) => Err(error),
            Ok(()) => batches.replay(|message, location| {
                self.decode(message, location).and_then(|()| self.forward_decoded(outlet))
            }),
        }
    }

    fn decode_on_trial(&mut self, batches: &mut MessageSpool) -> Result<()> {
        let Some(trial_decoder) = &mut self.trial_decoder else { return Ok(()) };
        batches.replay(|message, location| {
            trial_decoder.decode(message, &mut Vec::new()).map_err(|error| error.at(location))
        })
    }

    fn decode(&mut self, message: Message, location: &Location) -> Result<()> {
        self.range.enter(message.body);
        let first = self.decoded.len();
        let decoded = self.decoder.decode(message, &mut self.decoded);
        decoded.inspect_err(|_| self.decoded.clear()).map_err(|error| error.at(location))?;
        if let Some(metadata) = message.metadata {
            let shared = Arc::new(metadata.clone());
            for event in &mut self.decoded[first..] {
                match event {
                    Event::Begin(it) => it.committed_at = it.committed_at.or(metadata.timestamp),
                    Event::Change(change) => change.envelope.metadata = Some(shared.clone()),
                    _ => {}
                }
            }
        }
        for (name, value) in self.decoder.take_state_changes() {
            self.updates.extend([match &value {
                Some(value) => DECODER_STATE.set(&name, &PlainText(value.clone())),
                None => DECODER_STATE.delete(&name),
            }]);
            match value {
                Some(value) => self.state.insert(name, value),
                None => self.state.remove(&name),
            };
        }
        Ok(())
    }

    fn forward_decoded(&mut self, outlet: &mut Outlet) -> Result<()> {
        for event in self.decoded.drain(..) {
            let is_wanted = self.range.admits(&event)
                && (event.table())
                    .is_none_or(|table| self.tables.includes(&table.name, &mut self.updates));
            if is_wanted {
                outlet.push(event);
            }
        }
        outlet.wait_for_room()
    }
}

fn resumed(mut decoder: Box<dyn Decoder>, state: &DecoderState) -> Result<Box<dyn Decoder>> {
    decoder.resume(state).map(|()| decoder)
}
