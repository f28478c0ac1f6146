//! Reads a message's place in its batch from its header.

use std::borrow::Cow;

use afterimage_model::message::{BatchId, Part, Stage};
use afterimage_model::{Error, Result};

use crate::names::excerpt;
use crate::xml::{Cursor, Element};

pub fn read<'a>(xml: &mut Cursor<'a>, envelope: Element<'a>) -> Result<Part> {
    let Some(header) = xml.child(envelope)?.filter(|first| first.name == "Header") else {
        return Err(Error::new("the message does not start with a Header")
            .fix("add one that holds <MessageType>WholeBatch</MessageType>"));
    };
    let [mut batch, mut thread, mut unique_id, mut message_type, mut producer] =
        [const { Cow::Borrowed("") }; 5];
    while let Some(field) = xml.child(header)? {
        match field.name {
            "BatchId" => batch = xml.text(field)?,
            "ThreadId" => thread = xml.text(field)?,
            "MessageUniqueId" => unique_id = xml.text(field)?,
            "MessageType" => message_type = xml.text(field)?,
            "TransformationId" => producer = xml.text(field)?,
            _ => xml.skip(field)?,
        }
    }
    let sender = format!("{producer}/{thread}");
    // Thread 0 sends only changes.
    let is_load = thread != "0" && !names_transaction(xml.peek());
    let id = batch.parse().ok().map(|number| BatchId { number, is_load });
    let stage = match &*message_type {
        "WholeBatch" => return Ok(Part::Whole { thread: sender, id }),
        "BeginBatch" => Stage::First,
        "BatchContent" => Stage::Middle,
        "EndBatch" => Stage::Last,
        other => {
            return Err(Error::new(format!("unknown MessageType {}", excerpt(other)))
                .fix("it must be WholeBatch, BeginBatch, BatchContent or EndBatch"));
        }
    };
    let number = unique_id.strip_prefix(&format!("{batch}-{thread}-")).and_then(|n| n.parse().ok());
    Ok(Part::Split { thread: sender, id, batch: batch.into_owned(), number, stage })
}

fn names_transaction(rest: &str) -> bool {
    let after_tag = rest.split_once("SourceTransactionId>");
    after_tag.is_some_and(|(_, id)| !id.trim_start().starts_with('<'))
}
