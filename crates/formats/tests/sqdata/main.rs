//! SQData's records, with no transport.

mod properties;
mod records;
#[allow(dead_code, reason = "most of it serves the other formats")]
#[path = "../formats/support.rs"]
mod support;

use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Event, Result, TableName};
use support::{Pairs, writer};

const JSON: (&str, &str) = ("format", "sqdata-json");
const AVRO: (&str, &str) = ("format", "sqdata-avro");

struct Bodies(Vec<Vec<u8>>);

impl MessageSink for Bodies {
    fn route(&mut self, _table: &TableName) -> Result<Route> {
        Ok(Route { number: 0, size_limit: 10_000, size_fix: "raise the limit" })
    }

    fn send(&mut self, _route: Route, message: Message) -> Result<()> {
        self.0.push(message.body.to_vec());
        Ok(())
    }
}

fn write(pairs: Pairs, events: &[Event]) -> Result<Vec<Vec<u8>>> {
    let (mut writer, mut bodies) = (writer(pairs, None), Bodies(Vec::new()));
    events.iter().try_for_each(|event| writer.encode(event, &mut bodies))?;
    writer.flush(&mut bodies)?;
    Ok(bodies.0)
}
