//! Tells a change that the connector has sent again from a new one, by its place in the log.
//!
//! A place alone does not name a change. The rows of PostgreSQL's `COPY` share one, and so do those
//! of a compressed transaction in MySQL, or of one SCN in Oracle. So a fingerprint also covers the
//! row, and a table with no key gets none, as it may hold one row twice.
//!
//! That leaves a row that goes from A to B, to A and to B again, all at one place. The second of
//! those changes gives it away, and the table gets no fingerprints from then on. Its repeats are
//! applied in their order, which ends in the same rows.

use std::collections::HashMap;

use afterimage_model::message::Message;
use afterimage_model::{Change, Fingerprint, Operation};

use super::connector::Connector;
use super::envelope::{Envelope, Raw, Source};

const MOST_ROWS_AT_ONE_PLACE: usize = 100_000;

#[derive(Default)]
pub struct Places {
    /// The table has had two changes to one row at one place.
    pub are_shared: bool,
    by_partition: HashMap<Option<i32>, Place>,
}

/// The latest place in a partition, with the change that each row had there.
#[derive(Default)]
struct Place {
    id: Option<Fingerprint>,
    changes: HashMap<Fingerprint, Fingerprint>,
    has_truncate: bool,
}

/// The place in the log that the rows of one statement may share.
fn place(source: &Source, connector: Connector) -> Option<Fingerprint> {
    let parts = match connector {
        Connector::Postgres => [Some(source.lsn?), None, None, None],
        Connector::Mysql => [Some(source.file?), Some(source.pos?), source.gtid, None],
        Connector::SqlServer | Connector::Db2 => {
            [Some(source.change_lsn?), source.commit_lsn, source.event_serial_no, None]
        }
        Connector::Oracle => [
            Some(source.scn.or(source.lcr_position)?),
            source.rs_id,
            source.ssn,
            source.lcr_position,
        ],
        Connector::Afterimage | Connector::Unknown => return None,
    };
    let parts = parts.into_iter().chain([source.name, source.tx_id, source.ts_ms]);
    Some(Fingerprint::of(parts.map(text).chain([source.database().unwrap_or_default()])))
}

fn text(part: Option<Raw<'_>>) -> &str {
    part.map_or("", |it| it.0)
}

impl Places {
    pub fn fingerprint(
        &mut self,
        change: &Change,
        envelope: &Envelope,
        connector: Connector,
        message: &Message,
    ) -> Option<Fingerprint> {
        let (source, name) = (&envelope.source, &change.table.name);
        // These two number each change in the log.
        let is_exact = connector == Connector::Db2 || source.event_serial_no.is_some();
        // A truncate has no message key, so its table's may not be known yet.
        let is_keyless = change.table.key.is_empty() && change.operation != Operation::Clear;
        if self.are_shared || (is_keyless && !is_exact) {
            return None;
        }
        // A snapshot may be taken again at the same place, so its row is a repeat only if it is the
        // same to the byte, with the time when the connector made it.
        let is_snapshot = source.snapshot.is_some_and(|it| it.0.trim_matches('"') != "false");
        if envelope.op == "r" || (envelope.op == "c" && is_snapshot) {
            let is_debeziums = !matches!(connector, Connector::Afterimage | Connector::Unknown);
            let is_named =
                is_debeziums && source.snapshot.is_some() && !change.table.key.is_empty();
            return is_named.then(|| Fingerprint::of([message.body]));
        }
        let id = place(source, connector)?;
        let (id_bytes, row_number) = (id.0.get().to_le_bytes(), text(source.row));
        let [before, after] = [envelope.before, envelope.after].map(text);
        let content = [&*name.schema, &name.table, row_number, &envelope.op, before, after];
        let key = change.table.key.iter().filter(|_| change.operation != Operation::Clear);
        let key = key.map(|&at| change.old_cell(at).value().unwrap_or_default());
        let row = Fingerprint::of(key.chain([row_number]));
        let parts = [&id_bytes[..], &row.0.get().to_le_bytes()];
        let fingerprint = Fingerprint::of(parts.into_iter().chain(content.map(str::as_bytes)));

        let partition = message.metadata.and_then(|it| it.partition);
        let place = self.by_partition.entry(partition).or_default();
        if place.id != Some(id) {
            place.changes.clear();
            place.changes.shrink_to(16);
            (place.id, place.has_truncate) = (Some(id), false);
        }
        place.has_truncate |= change.operation == Operation::Clear;
        let earlier = place.changes.insert(row, fingerprint);
        self.are_shared = earlier.is_some_and(|earlier| earlier != fingerprint)
            || place.changes.len() > if place.has_truncate { 1 } else { MOST_ROWS_AT_ONE_PLACE };
        (!self.are_shared).then_some(fingerprint)
    }
}
