//! `memory:NAME`, a database that lasts as long as the process. `memory:sample` has a small table.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use afterimage_capture::TableStates;
use afterimage_engine::connector::{Capabilities, Connector, Descriptor, Endpoint, Sampling};
use afterimage_engine::inspection::{DryRun, Findings, ProposedRun, Status, TableLoad};
use afterimage_engine::{Checkpoint, Source, TableReader, Target};
use afterimage_model::{
    Cell, Change, Column, Event, Result, Table, TableName, TableSelection, Type,
};

use crate::database::{Database, Tables};
use crate::server::Server;
use crate::source::{MemorySource, MemoryTable};
use crate::target::MemoryTarget;

pub struct Memory;

impl Connector for Memory {
    fn descriptor(&self) -> Descriptor {
        Descriptor { name: "memory", schemes: &["memory"], ..Descriptor::default() }
    }

    fn capabilities(&self, _: &str) -> Result<Capabilities> {
        Ok(Capabilities { is_database: true, ..Capabilities::default() })
    }

    fn source(&self, at: &Endpoint) -> Result<Box<dyn Source>> {
        Ok(Box::new(MemorySource::connect(&server(at)?)?))
    }

    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>> {
        Ok(Box::new(MemoryTarget::connect(&server(at)?)?))
    }

    fn reader(&self, at: &Endpoint, _: Option<&str>) -> Result<Box<dyn TableReader>> {
        Ok(Box::new(MemorySource::connect(&server(at)?)?))
    }

    fn check_source(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Sampling> {
        let tables = self.tables(at, &TableSelection::default())?;
        let mut names: Vec<_> = tables.iter().map(|table| table.name.clone()).collect();
        run.check_patterns(&names, findings);
        names.retain(|name| run.options.tables.includes(name));
        Ok(Sampling::Tables(names))
    }

    fn dry_run(&self, at: &Endpoint, _: &ProposedRun, _: &mut Findings) -> Result<Box<dyn DryRun>> {
        Ok(Box::new(server(at)?.state().data.tables.clone()))
    }

    fn source_status(&self, _: &Endpoint, checkpoint: Option<&Checkpoint>) -> Result<Status> {
        let tables = checkpoint.map(TableStates::<MemoryTable>::read).transpose()?;
        Ok(Status { tables: tables.unwrap_or_default().statuses(), ..Status::default() })
    }

    fn is_target_leased(&self, at: &Endpoint) -> Result<Option<bool>> {
        Ok(Some(server(at)?.is_leased()))
    }
}

/// A dry run applies its sample to a copy of the tables.
impl DryRun for Tables {
    fn take(
        &mut self,
        event: &Event,
        _: Option<&TableLoad>,
        findings: &mut Findings,
    ) -> Result<()> {
        findings.keep(self.apply(event));
        Ok(())
    }
}

fn server(at: &Endpoint) -> Result<Server<Database>> {
    static SERVERS: Mutex<BTreeMap<String, Server<Database>>> = Mutex::new(BTreeMap::new());
    let (_, name) = at.address.split_once(':').unwrap_or_default();
    let mut servers = SERVERS.lock().unwrap_or_else(PoisonError::into_inner);
    let server = servers.entry(name.to_owned()).or_insert_with(|| Server::new(name)).clone();
    if name == "sample" && server.state().data.log.is_empty() {
        server.state().data.commit(sample())?;
    }
    Ok(server)
}

fn sample() -> Vec<Event> {
    let id = Column { nullable: false, ..Column::new("id", Type::Integer) };
    let table = Arc::new(Table::new(
        TableName::new("", "colour"),
        vec![id, Column::new("name", Type::Text(None))],
        vec![0],
        Default::default(),
    ));
    let insert =
        |row: [&str; 2]| Change::insert(table.clone(), row.map(Cell::Value).into_iter().collect());
    [["1", "red"], ["2", "green"]].map(insert).map(Event::Change).into()
}
