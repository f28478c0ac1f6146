//! One run, as a series of rounds.
//!
//! A round takes one snapshot, in which every table has the triggers that fit it. It sends the log
//! up to that snapshot for the tables that are followed, and then loads the others from the same
//! snapshot. So all tables stand at one position, and a load joins the log with no gap and no
//! overlap. A table whose load is cut short is loaded again from a later snapshot, and its entries
//! before that are passed over.

use std::collections::BTreeSet;
use std::time::Duration;

use afterimage_engine::{Load, Outlet, Start};
use afterimage_model::{Error, Result};
use tracing::{info, warn};

use super::batch::Definitions;
use super::capture::Watched;
use super::cells::Typing;
use super::health::Triggers;
use super::pruner::Pruner;
use super::shape::{self, Shape};
use super::state::{POSITION_KEY, Phase, Position, TableState, TableStates};
use super::{SqliteSource, schema_version};
use crate::connection::{SCHEME, explain};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct Run<'a, 'o> {
    pub source: &'a SqliteSource,
    pub start: &'a Start,
    pub outlet: &'a mut Outlet<'o>,
    pub typing: Typing,
    pub states: TableStates,
    pub definitions: Definitions,
    pub position: Option<Position>,
    /// The last version of the schema that was looked into.
    pub schema_version: Option<i64>,
    /// The tables to compare with their tallies in the next round.
    pub doubted: BTreeSet<String>,
    /// Until the first round is done, the user's options answer what it finds.
    pub is_starting: bool,
    /// Until the first plan is committed, which records what `--reload` asks.
    pub is_first_plan: bool,
}

/// The schema, at one version.
pub(super) struct Catalogue {
    pub version: i64,
    pub shapes: Vec<Shape>,
    pub virtual_tables: Vec<String>,
    pub watched: Vec<Watched>,
    /// As they were before any was replaced.
    pub triggers: Triggers,
}

impl Catalogue {
    pub fn shape(&self, name: &str) -> Option<&Shape> {
        self.shapes.iter().find(|shape| shape.name == name)
    }

    pub fn phase_when_loaded(&self, name: &str) -> Phase {
        let watched = self.watched.iter().find(|watched| watched.name == name);
        watched.map_or(Phase::Copied, |watched| Phase::Following(watched.number))
    }
}

impl<'a, 'o> Run<'a, 'o> {
    pub fn new(
        source: &'a SqliteSource,
        start: &'a Start,
        outlet: &'a mut Outlet<'o>,
    ) -> Result<Self> {
        let position = start.checkpoint.parse::<Position>(POSITION_KEY)?;
        let is_to_sqlite = start.target.address.starts_with(SCHEME);
        Ok(Self {
            source,
            start,
            outlet,
            typing: if is_to_sqlite { Typing::ForSqlite } else { Typing::ForOthers },
            states: TableState::read_all(&start.checkpoint)?,
            definitions: Definitions::new(),
            schema_version: position.as_ref().map(|position| position.schema_version),
            position,
            doubted: BTreeSet::new(),
            is_starting: !start.is_reconnection,
            is_first_plan: !start.is_reconnection,
        })
    }

    pub fn run(self) -> Result<()> {
        if self.start.options.load == Load::Only { self.load_only() } else { self.follow() }
    }

    fn load_only(mut self) -> Result<()> {
        while !self.outlet.stopping() {
            let catalogue = Catalogue { watched: Vec::new(), ..self.read_catalogue()? };
            self.plan(&catalogue, Vec::new())?;
            if self.copy(&catalogue)? {
                break;
            }
        }
        self.outlet.wait_until_committed()
    }

    fn follow(mut self) -> Result<()> {
        self.check_continuity()?;
        if self.is_starting && !self.source.is_in_wal_mode()? {
            warn!(
                "the source is not in WAL mode, so its writers wait whenever we read; \
                 PRAGMA journal_mode = WAL ends that"
            );
        }
        let mut pruner = Pruner::new(self.position.as_ref().map(|position| position.entry));
        let mut catalogue = None;
        while !self.outlet.stopping() {
            self.source.check_file()?;
            catalogue = self.round(catalogue)?;
            if catalogue.is_none() {
                continue;
            } else if self.start.options.once {
                break;
            }
            self.outlet.idle();
            self.outlet.wait_for_room()?;
            if std::mem::take(&mut self.is_starting) && !self.outlet.stopping() {
                self.outlet.wait_until_committed()?;
                info!("following changes");
            }
            if let Some(committed) = self.outlet.committed_untyped::<Position>(POSITION_KEY)? {
                pruner.prune_if_due(&self.source.log(), committed.entry)?;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        self.outlet.wait_until_committed()?;
        match self.outlet.committed_untyped::<Position>(POSITION_KEY)? {
            Some(committed) => pruner.prune_all(&self.source.log(), committed.entry),
            None => Ok(()),
        }
    }

    /// Returns the catalogue if it still holds, and the target has all of its tables.
    fn round(&mut self, known: Option<Catalogue>) -> Result<Option<Catalogue>> {
        let catalogue = match known {
            Some(catalogue) => catalogue,
            None => {
                let mut catalogue = self.read_catalogue()?;
                let forgotten = self.position.is_none().then(|| (POSITION_KEY.to_owned(), None));
                let joining = self.states.values().filter(|state| state.phase == Phase::Joining);
                let updates = joining.map(TableState::update).chain(forgotten).collect();
                self.plan(&catalogue, updates)?;
                if !self.reconcile(&mut catalogue)? {
                    return Ok(None);
                }
                catalogue
            }
        };
        let is_complete = self.catch_up(&catalogue)? && self.states.len() == catalogue.shapes.len();
        Ok(is_complete.then_some(catalogue))
    }

    fn read_catalogue(&self) -> Result<Catalogue> {
        let SqliteSource { connection, capture, .. } = self.source;
        let _snapshot = connection.unchecked_transaction().map_err(explain)?;
        let version = schema_version(connection)?;
        if let Some(position) =
            self.position.as_ref().filter(|_| self.start.options.load != Load::Only)
        {
            self.check_held(position.entry)?;
        }
        let (shapes, virtual_tables) = shape::select(connection, &self.start.options.tables)?;
        let (watched, triggers) = (capture.watched(connection)?, Triggers::read(connection)?);
        Ok(Catalogue { version, shapes, virtual_tables, watched, triggers })
    }

    pub fn accept(&self, gap: Error) -> Result<()> {
        if !(self.is_starting && self.start.options.accept_gap) {
            return Err(gap);
        }
        warn!("{}; going on, as --accept-gap allows", gap.message());
        Ok(())
    }
}
