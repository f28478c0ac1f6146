//! Decodes complete batches, and forwards their events or parks what cannot be decoded.

use std::sync::Arc;

use afterimage_engine::transport::Location;
use afterimage_engine::{DECODER_STATE, Outlet, PlainText, Start};
use afterimage_model::message::{Decoder, DecoderState, Message, Part, Role};
use afterimage_model::{Error, ErrorKind, Event, Operation, Result};

use crate::forwarding::Forwarding;
use crate::held::{MessageSpool, Provenance};
use crate::reload::Reload;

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
    /// The messages that those events are of, each with its number of them.
    decoded_messages: Vec<(Provenance, usize)>,
    pub forwarding: Forwarding,
}

/// What became of messages that were to be forwarded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Forwarded,
    /// They hold no event, as a heartbeat does.
    Empty,
    /// Nothing was forwarded: they clear a table whose rows other processes are reading too.
    NeedsAllPartitions,
}

impl<'a> Decoding<'a> {
    pub fn new(decoders: &'a Decoders, start: &Start, forwarding: Forwarding) -> Result<Self> {
        let state = start.checkpoint.decoder_state()?;
        let new_decoder = || resumed(decoders()?, &state);
        Ok(Self {
            decoders,
            decoder: new_decoder()?,
            trial_decoder: start.options.parks_messages.then(new_decoder).transpose()?,
            state,
            decoded: Vec::new(),
            decoded_messages: Vec::new(),
            forwarding,
        })
    }

    fn successor(&self) -> Result<Box<dyn Decoder>> {
        resumed(self.decoder.successor().unwrap_or_else(self.decoders)?, &self.state)
    }

    fn parks(&self, error: &Error) -> bool {
        self.trial_decoder.is_some() && is_about_message(error)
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
        provenance: &Provenance,
        outlet: &mut Outlet,
    ) -> Result<Outcome> {
        match self.decode(message, provenance) {
            Err(error) if self.parks(&error) => {
                self.decoder = self.successor()?;
                self.park(Some(&error), message, provenance, outlet).map(|()| Outcome::Forwarded)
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
    ) -> Result<Outcome> {
        if self.trial_decoder.is_none() && batches.bytes() <= DECODED_AT_ONCE_BYTES {
            batches.replay(&mut |message, provenance| self.decode(message, provenance))?;
            return self.forward_decoded(outlet);
        }
        if self.forwarding.reload.is_none() {
            outlet.wait_until_committed()?;
        }
        match self.decode_on_trial(&mut batches) {
            Err(error) if self.parks(&error) => {
                self.trial_decoder = Some(self.successor()?);
                let mut reason = Some(&error);
                batches.replay(&mut |message, provenance| {
                    self.park(reason.take(), message, provenance, outlet)
                })?;
            }
            Err(error) => return Err(error),
            Ok(()) => batches.replay(&mut |message, provenance| {
                self.decode(message, provenance)?;
                self.forward_all(outlet)
            })?,
        }
        Ok(Outcome::Forwarded)
    }

    fn park(
        &self,
        reason: Option<&Error>,
        message: Message,
        provenance: &Provenance,
        outlet: &mut Outlet,
    ) -> Result<()> {
        let location = &provenance.location;
        let reload = self.forwarding.reload.as_ref().filter(|_| provenance.is_reread);
        let only_tables = reload.map(Reload::patterns).unwrap_or_default();
        outlet
            .park(reason, message, location, only_tables)
            .map_err(|error| error.offering_skip(location))?;
        outlet.wait_for_room()
    }

    fn decode_on_trial(&mut self, batches: &mut MessageSpool) -> Result<()> {
        let Some(trial_decoder) = &mut self.trial_decoder else { return Ok(()) };
        batches.replay(&mut |message, provenance| {
            let decoded = trial_decoder.decode(message, &mut Vec::new());
            decoded.map_err(|error| error.at(&provenance.location))
        })
    }

    fn decode(&mut self, message: Message, provenance: &Provenance) -> Result<()> {
        self.forwarding.range.enter(message.body);
        let first = self.decoded.len();
        if let Err(error) = self.decoder.decode(message, &mut self.decoded) {
            (self.decoded, self.decoded_messages) = Default::default();
            let location = &provenance.location;
            return Err(if self.parks(&error) {
                error.at(location)
            } else {
                stop_at(error, location)
            });
        }
        self.decoded_messages.push((provenance.clone(), self.decoded.len() - first));
        if let Some(metadata) = message.metadata {
            let metadata = Arc::new(metadata.clone());
            self.decoded[first..].iter_mut().for_each(|event| event.take_metadata(&metadata));
        }
        for (name, value) in self.decoder.take_state_changes() {
            self.forwarding.updates.extend([match &value {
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

    fn forward_decoded(&mut self, outlet: &mut Outlet) -> Result<Outcome> {
        let is_shared = |it: &(Provenance, _)| it.0.rank.is_some_and(|rank| rank.is_shared);
        let is_clear = |it: &Event| match it {
            Event::Change(change) => change.operation == Operation::Clear,
            other => matches!(other, Event::Drop(_)),
        };
        if self.decoded_messages.iter().any(is_shared) && self.decoded.iter().any(is_clear) {
            return Ok(Outcome::NeedsAllPartitions);
        }
        let outcome = if self.decoded.is_empty() { Outcome::Empty } else { Outcome::Forwarded };
        self.forward_all(outlet).map(|()| outcome)
    }

    fn forward_all(&mut self, outlet: &mut Outlet) -> Result<()> {
        let mut events = self.decoded.drain(..);
        for (provenance, count) in self.decoded_messages.drain(..) {
            self.forwarding.forward(events.by_ref().take(count), &provenance, outlet)?;
            outlet.check_rules().map_err(|error| stop_at(error, &provenance.location))?;
        }
        outlet.wait_for_room()
    }
}

fn resumed(mut decoder: Box<dyn Decoder>, state: &DecoderState) -> Result<Box<dyn Decoder>> {
    decoder.resume(state).map(|()| decoder)
}

/// Whether the next message might fare better.
fn is_about_message(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Fatal | ErrorKind::Rejected)
}

/// Says which message has stopped the run, and how to get past it.
pub(crate) fn stop_at(error: Error, location: &Location) -> Error {
    let error = error.at(location);
    if is_about_message(&error) { error.offering_skip(location) } else { error }
}
