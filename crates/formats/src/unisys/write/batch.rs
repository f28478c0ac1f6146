//! The batch that is being filled for one route.

use afterimage_model::Result;
use afterimage_model::message::{MessageSink, Route};

use super::envelope::{Envelope, Position};

pub const UNIT_END: &str = "</MessageUnits></BatchUnit>";

pub struct Batch {
    route: Route,
    pub is_bulk: bool,
    /// How full the batch is: in rows if it is bulk, else in finished transactions.
    pub count: usize,
    /// Whether the open transaction has a row in this batch, sent or not.
    pub in_transaction: bool,
    /// Batch units that are not yet sent. The last lacks its end tags while `unit_is_open`.
    held: String,
    unit_is_open: bool,
    /// The last message sent, if the batch is split and unfinished.
    sent: Option<Position>,
}

impl Batch {
    pub fn new(route: Route) -> Self {
        Self {
            route,
            is_bulk: false,
            count: 0,
            in_transaction: false,
            held: String::new(),
            unit_is_open: false,
            sent: None,
        }
    }

    pub fn holds_rows(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn memory(&self) -> usize {
        self.held.capacity()
    }

    pub fn release_memory(&mut self) {
        self.held.shrink_to_fit();
    }

    /// The length of the held batch units, were `row` added.
    pub fn bytes_with(&self, unit_start: &str, row: &str) -> usize {
        let start = if self.unit_is_open { 0 } else { unit_start.len() };
        self.held.len() + start + row.len() + UNIT_END.len()
    }

    pub fn push(&mut self, unit_start: &str, row: &str) {
        if !std::mem::replace(&mut self.unit_is_open, true) {
            self.held.push_str(unit_start);
        }
        self.held.push_str(row);
    }

    pub fn close_unit(&mut self) {
        if std::mem::take(&mut self.unit_is_open) {
            self.held.push_str(UNIT_END);
        }
    }

    /// Sends what is held, and leaves the batch open for more.
    pub fn send_part(&mut self, envelope: &mut Envelope, sink: &mut dyn MessageSink) -> Result<()> {
        if self.holds_rows() { self.send(false, envelope, sink) } else { Ok(()) }
    }

    /// Ends the batch, if one has begun. Its last part may hold no row.
    pub fn finish(&mut self, envelope: &mut Envelope, sink: &mut dyn MessageSink) -> Result<()> {
        self.count = 0;
        if self.holds_rows() || self.sent.is_some() {
            self.send(true, envelope, sink)
        } else {
            Ok(())
        }
    }

    fn send(
        &mut self,
        is_last: bool,
        envelope: &mut Envelope,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let (batch_id, part) = match self.sent {
            Some(previous) => (previous.batch_id, previous.part + 1),
            None => (envelope.next_batch_id(), 1),
        };
        let position = Position { batch_id, is_bulk: self.is_bulk, part, is_last };
        let unit_end = if std::mem::take(&mut self.unit_is_open) { UNIT_END } else { "" };
        sink.send(self.route, envelope.wrap(position, &[&self.held, unit_end]).into())?;
        self.held.clear();
        self.sent = (!is_last).then_some(position);
        Ok(())
    }
}
