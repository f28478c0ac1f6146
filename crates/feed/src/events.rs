//! Decodes whole batches, and passes on what the user asked for or parks what cannot be read.

use afterimage_engine::transport::Location;
use afterimage_engine::{Outlet, Start, Updates};
use afterimage_model::message::{Decoder, Message, Part, Role};
use afterimage_model::{Error, Event, Result};

use crate::assembler::Assembler;
use crate::selection::Selection;
use crate::spool::Spool;
use crate::window::Window;

const DECODED_AT_ONCE_BYTES: usize = 12 * 1024 * 1024;

/// Makes a decoder, as one that has failed is not used again.
pub type Decoders = Box<dyn Fn() -> Result<Box<dyn Decoder>> + Send>;

pub(crate) struct Events<'a> {
    decoders: &'a Decoders,
    decoder: Box<dyn Decoder>,
    /// When parking, it tries a split batch first: what has been passed on cannot be taken back.
    scout: Option<Box<dyn Decoder>>,
    decoded: Vec<Event>,
    pub selection: Selection,
    pub window: Window,
    pub updates: Updates,
}

impl<'a> Events<'a> {
    pub fn new(decoders: &'a Decoders, start: &Start) -> Result<Self> {
        let mut updates = Updates::new();
        Ok(Self {
            decoders,
            decoder: decoders()?,
            scout: start.options.parks_messages.then(decoders).transpose()?,
            decoded: Vec::new(),
            selection: Selection::new(start, &mut updates)?,
            window: Window::new(start)?,
            updates,
        })
    }

    fn parks(&self, error: &Error) -> bool {
        self.scout.is_some() && error.is_fatal()
    }

    pub fn part(&mut self, message: Message) -> Result<Part> {
        match self.decoder.part(message) {
            // It may belong to an open batch, and must then be parked with that.
            Err(error) if self.parks(&error) => Ok(Part::Unmarked(Role::Ordinary)),
            part => part,
        }
    }

    pub fn pass_on_whole(
        &mut self,
        message: Message,
        place: &Location,
        outlet: &mut Outlet,
    ) -> Result<()> {
        match self.decode(message, place) {
            Err(error) if self.parks(&error) => {
                self.decoder = self.decoder.successor().unwrap_or_else(self.decoders)?;
                outlet.park(Some(&error), message, place);
                Ok(())
            }
            decoded => decoded.and_then(|()| self.pass_on_decoded(outlet)),
        }
    }

    /// Says whether there was anything.
    pub fn pass_on_ready(
        &mut self,
        assembler: &mut Assembler,
        outlet: &mut Outlet,
    ) -> Result<bool> {
        let Some(mut batches) = assembler.take_ready() else { return Ok(false) };
        // A bad part must not take the good messages before its batch down with it. So either
        // the batch is decoded before any of it is passed on, or those are committed first.
        if self.scout.is_none() && batches.bytes <= DECODED_AT_ONCE_BYTES {
            batches.replay(|message, place| self.decode(message, place))?;
            return self.pass_on_decoded(outlet).map(|()| true);
        }
        outlet.wait_until_committed()?;
        match self.try_out(&mut batches) {
            Err(error) if self.parks(&error) => {
                self.scout = Some(self.decoder.successor().unwrap_or_else(self.decoders)?);
                let mut reason = Some(&error);
                batches.replay(|message, place| {
                    outlet.park(reason.take(), message, place);
                    outlet.wait_for_room()
                })?;
            }
            Err(error) => return Err(error),
            Ok(()) => batches.replay(|message, place| {
                self.decode(message, place).and_then(|()| self.pass_on_decoded(outlet))
            })?,
        }
        Ok(true)
    }

    fn try_out(&mut self, batches: &mut Spool) -> Result<()> {
        let Some(scout) = &mut self.scout else { return Ok(()) };
        batches.replay(|message, place| {
            scout.decode(message, &mut Vec::new()).map_err(|error| error.at(place))
        })
    }

    fn decode(&mut self, message: Message, place: &Location) -> Result<()> {
        self.window.enter(message.body);
        let decoded = self.decoder.decode(message, &mut self.decoded);
        decoded.inspect_err(|_| self.decoded.clear()).map_err(|error| error.at(place))
    }

    fn pass_on_decoded(&mut self, outlet: &mut Outlet) -> Result<()> {
        for event in self.decoded.drain(..) {
            let is_wanted = self.window.admits(&event)
                && (event.table())
                    .is_none_or(|table| self.selection.includes(&table.name, &mut self.updates));
            if is_wanted {
                outlet.push(event);
            }
        }
        outlet.wait_for_room()
    }
}
