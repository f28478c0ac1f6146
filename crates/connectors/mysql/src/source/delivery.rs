//! Sends a committed transaction's changes to the outlet.

use std::collections::{HashMap, HashSet};

use afterimage_model::{Event, Result, TableName, Transaction};
use jiff::Timestamp;
use tracing::warn;

use super::continuity::lost;
use super::logged_rows::Decoder;
use super::position::Position;
use super::run::Run;
use super::state::{Phase, TableState};
use super::statements;
use crate::binlog::{self, Gtid, RowsEvent, TableMap, event};
use crate::spool::Spool;

pub(super) struct Commit<'a> {
    pub end: &'a Position,
    pub gtid: Option<Gtid>,
    pub time: u32,
    pub accepts_gap: bool,
}

impl Commit<'_> {
    /// Whether the target still lacks what this transaction did to the table.
    pub fn is_news_for(&self, state: &TableState) -> bool {
        match &state.phase {
            Phase::Joining { snapshot, .. } => !snapshot.includes(self.end, self.gtid),
            phase => matches!(phase, Phase::Following),
        }
    }

    pub fn timestamp(&self) -> Timestamp {
        Timestamp::from_second(self.time.into()).unwrap_or_default()
    }

    pub fn begin(&self) -> Event {
        Event::Begin(Transaction {
            id: Some(self.id()),
            committed_at: Some(self.timestamp()),
            ..Default::default()
        })
    }

    pub fn id(&self) -> String {
        self.gtid.map_or_else(
            || format!("{}:{}", self.end.file, self.end.offset),
            |gtid| gtid.to_string(),
        )
    }

    pub fn report_gap(&self, cause: &str) -> Result<()> {
        let gap = lost(&format!("at {}, {cause}", self.id()));
        if !self.accepts_gap {
            return Err(gap);
        }
        warn!("{}; going on, as --accept-gap allows", gap.message());
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Delivery {
    decoders: HashMap<TableName, Decoder>,
    /// Tables whose rows came though no statement made them. Each is looked for once.
    strangers: HashSet<TableName>,
    pub has_new_table: bool,
}

impl Delivery {
    pub fn forget_decoders(&mut self) {
        self.decoders.clear();
    }

    /// Says whether anything was sent.
    pub fn deliver(&mut self, run: &mut Run, commit: &Commit, mut events: Spool) -> Result<bool> {
        let (mut tables, mut has_begun, mut has_sent) = (HashMap::new(), false, false);
        events.read(|tag, body| {
            let event = binlog::event::Event::tagged(tag, body);
            if event.kind == event::TABLE_MAP {
                let (id, name) = TableMap::identify(body)?;
                tables.insert(id, self.map_table(run, commit, &name, body)?);
            } else if event.is_query() {
                let outcome = statements::follow(run, commit, event)?;
                self.has_new_table |= outcome.has_new_table;
                has_sent |= outcome.has_sent;
                self.decoders.retain(|name, _| !outcome.redefined.contains(name));
            } else if let Some(Some(name)) = tables.get(&RowsEvent::table_id(event)?)
                && let Some(decoder) = self.decoders.get(name)
            {
                if !std::mem::replace(&mut has_begun, true) {
                    run.outlet.push(commit.begin());
                }
                let emit = |change| run.outlet.push(Event::Change(change));
                decoder.decode(run.source, &RowsEvent::parse(event)?, emit)?;
                run.outlet.wait_for_room()?;
            }
            Ok(())
        })?;
        if has_begun {
            run.outlet.push(Event::End);
        }
        Ok(has_begun || has_sent)
    }

    /// Returns the table's name if its rows are to be sent.
    fn map_table(
        &mut self,
        run: &mut Run,
        commit: &Commit,
        name: &TableName,
        map: &[u8],
    ) -> Result<Option<TableName>> {
        let Some(name) = run.scope.select(name) else { return Ok(None) };
        let Some(state) = run.states.get(&name) else {
            self.has_new_table |= self.strangers.insert(name);
            return Ok(None);
        };
        if !commit.is_news_for(state) {
            return Ok(None);
        }
        if self.decoders.get(&name).is_none_or(|decoder| decoder.map != map) {
            let decoder =
                Decoder::new(run.source, state, map).map_err(|error| error.at(commit.id()))?;
            self.decoders.insert(name.clone(), decoder);
        }
        Ok(Some(name))
    }
}
