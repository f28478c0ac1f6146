//! Reads messages into events.
//!
//! An element that we do not know is passed over only where it cannot hide a row.

mod defaults;
mod header;
mod operation;
mod unit;

use afterimage_model::message::{Decoder, Message, Part, Stage};
use afterimage_model::{Error, Event, Result, Transaction};
use afterimage_settings::Settings;

use super::{ENVELOPE, hex, settings::HEX_COLUMNS};
use crate::Schemas;
use crate::catalog::{Catalog, Respelling};
use crate::encoding::not_utf8;
use crate::names::{ColumnSelection, excerpt};
use crate::xml::{Cursor, Element};
use defaults::ComputedDefaults;
use unit::MessageUnit;

pub struct UnisysDecoder {
    catalog: Catalog,
    computed_defaults: ComputedDefaults,
    /// The transaction that has begun and not ended. It stays open between the parts of a batch,
    /// since the next may continue it.
    open: Option<Transaction>,
}

enum Root<'a> {
    Envelope(Element<'a>),
    BareUnit(Element<'a>),
}

impl Decoder for UnisysDecoder {
    fn part(&mut self, message: Message) -> Result<Part> {
        match open(message.body)? {
            (mut xml, Root::Envelope(envelope)) => header::read(&mut xml, envelope),
            (_, Root::BareUnit(_)) => Ok(Part::Whole { thread: String::new(), id: None }),
        }
    }

    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        let (mut xml, root) = open(message.body)?;
        match root {
            Root::Envelope(envelope) => self.envelope(&mut xml, envelope, events)?,
            Root::BareUnit(unit) => {
                self.begin(Transaction::default(), events);
                self.message_unit(&mut xml, unit, events)?;
                self.end(events);
            }
        }
        xml.finish()
    }
}

impl UnisysDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        let columns = ColumnSelection::new(settings.list(&HEX_COLUMNS));
        let respelling = Respelling { columns, respell: hex::to_hex };
        Ok(Self {
            catalog: Catalog::new(settings, schemas)?.with_respelling(respelling),
            computed_defaults: ComputedDefaults::new(schemas),
            open: None,
        })
    }

    fn envelope<'a>(
        &mut self,
        xml: &mut Cursor<'a>,
        envelope: Element<'a>,
        events: &mut Vec<Event>,
    ) -> Result<()> {
        let part = header::read(xml, envelope)?;
        let mut may_continue =
            matches!(part, Part::Split { stage: Stage::Middle | Stage::Last, .. });
        while let Some(list) = xml.child(envelope)? {
            if list.name != "BatchUnits" {
                xml.text(list)?;
                continue;
            }
            while let Some(unit) = xml.child(list)? {
                if unit.name != "BatchUnit" {
                    return Err(unit.misplaced(list));
                }
                self.batch_unit(xml, unit, std::mem::take(&mut may_continue), events)?;
            }
        }
        if matches!(part, Part::Whole { .. } | Part::Split { stage: Stage::Last, .. }) {
            self.end(events);
        }
        Ok(())
    }

    fn batch_unit<'a>(
        &mut self,
        xml: &mut Cursor<'a>,
        batch_unit: Element<'a>,
        may_continue: bool,
        events: &mut Vec<Event>,
    ) -> Result<()> {
        let (mut id, mut begun) = (None, false);
        while let Some(child) = xml.child(batch_unit)? {
            match child.name {
                "SourceTransactionId" | "MessageUnits" if begun => {
                    return Err(child.misplaced(batch_unit));
                }
                "SourceTransactionId" => {
                    id = Some(xml.text(child)?.into_owned()).filter(|id| !id.is_empty());
                }
                "MessageUnits" => {
                    let transaction =
                        Transaction { bulk: id.is_none(), id: id.take(), ..Transaction::default() };
                    if !may_continue || self.open.as_ref() != Some(&transaction) {
                        self.begin(transaction, events);
                    }
                    begun = true;
                    while let Some(unit) = xml.child(child)? {
                        if unit.name != "MessageUnit" {
                            return Err(unit.misplaced(child));
                        }
                        self.message_unit(xml, unit, events)?;
                    }
                }
                _ => drop(xml.text(child)?),
            }
        }
        Ok(())
    }

    fn message_unit<'a>(
        &mut self,
        xml: &mut Cursor<'a>,
        unit: Element<'a>,
        events: &mut Vec<Event>,
    ) -> Result<()> {
        let change = MessageUnit::read(xml, unit)?.into_change(&mut self.catalog)?;
        self.computed_defaults.check(&change)?;
        events.push(Event::Change(change));
        Ok(())
    }

    fn begin(&mut self, transaction: Transaction, events: &mut Vec<Event>) {
        self.end(events);
        self.open = Some(transaction.clone());
        events.push(Event::Begin(transaction));
    }

    fn end(&mut self, events: &mut Vec<Event>) {
        if self.open.take().is_some() {
            events.push(Event::End);
        }
    }
}

fn open(message: &[u8]) -> Result<(Cursor<'_>, Root<'_>)> {
    let mut xml = Cursor::new(text(message)?);
    let start = xml.peek();
    match start.starts_with('<').then(|| xml.root()).transpose()? {
        Some(root) if root.name == ENVELOPE => Ok((xml, Root::Envelope(root))),
        Some(root) if root.name == "MessageUnit" => Ok((xml, Root::BareUnit(root))),
        _ => Err(Error::new(format!("this is not a Unisys message: it starts {}", excerpt(start)))
            .fix("check the source and --from-format: a feed has one format throughout")),
    }
}

fn text(message: &[u8]) -> Result<&str> {
    str::from_utf8(message).or_else(|error| {
        match str::from_utf8(&message[..error.valid_up_to()]) {
            // It ends in the middle of a character. The XML reader will report it as cut short.
            Ok(text) if error.error_len().is_none() && !text.trim_ascii().is_empty() => Ok(text),
            _ => Err(not_utf8(error)),
        }
    })
}
