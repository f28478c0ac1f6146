//! Loads that go on among changes that move rows from range to range, and leave large values out.
//!
//! A copy that does not reconcile is strict: it rejects a row that comes twice, and a change to a
//! row that has not come.

use std::sync::{Arc, Mutex};

use afterimage_memory::{Call, Database, Fault, Server};
use afterimage_model::{Cell, Change, Column, Event, Operation, Row, Table, TableName, Type};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::bank::clears;
use crate::pipeline::{Databases, eager, run_supervised, side_by_side};

/// So few that each is used again and again.
const KEYS: u32 = 90;

/// Items that each have a count and a picture.
struct Warehouse {
    server: Server<Database>,
    table: Arc<Table>,
    random: StdRng,
}

impl Warehouse {
    fn new(seed: u64, key: Type) -> Self {
        let columns = [("id", key), ("count", Type::BigInt), ("picture", Type::Text(None))];
        let table = Arc::new(Table::new(
            TableName::new("warehouse", "item"),
            columns.map(|(name, ty)| Column::new(name, ty)).into(),
            vec![0],
            Default::default(),
        ));
        let (server, random) = (Server::new("warehouse"), StdRng::seed_from_u64(seed));
        let mut warehouse = Self { server, table, random };
        for id in (0..KEYS).filter(|id| id % 3 > 0) {
            let row = warehouse.row(id, true);
            warehouse.commit(Change::insert(warehouse.table.clone(), row));
        }
        warehouse
    }

    fn row(&mut self, id: u32, has_picture: bool) -> Row {
        let cells = [id, self.random.random(), self.random.random()].map(|it| it.to_string());
        cells.iter().take(if has_picture { 3 } else { 2 }).map(|it| Cell::Value(it)).collect()
    }

    fn change(&mut self) {
        let [id, other] = [(); 2].map(|()| self.random.random_range(0..KEYS));
        let [exists, is_taken] = [id, other].map(|id| {
            let id = id.to_string();
            items(&self.server).iter().any(|row| row.get(0) == Cell::Value(&id))
        });
        let (key, is_whole) =
            (Row::from_iter([Cell::Value(&id.to_string())]), self.random.random());
        let (operation, before, after) = match self.random.random_range(0..4) {
            _ if !exists => (Operation::Insert, Row::default(), self.row(id, true)),
            0 => (Operation::Delete, key, Row::default()),
            1 | 2 if !is_taken => (Operation::Update, key, self.row(other, is_whole)),
            _ => (Operation::Update, Row::default(), self.row(id, is_whole)),
        };
        let whole_row = after.cells().len() == 3;
        self.commit(Change::new(self.table.clone(), operation, before, after, whole_row));
    }

    fn commit(&self, change: Change) {
        self.server.state().data.commit(vec![Event::Change(change)]).unwrap();
    }

    /// Changes some items at each call to the source, and fails two of its scans.
    fn keep_busy(warehouse: &Arc<Mutex<Self>>) {
        let (server, warehouse) = (warehouse.lock().unwrap().server.clone(), warehouse.clone());
        let (mut calls, mut scans) = (0..600, 0);
        server.on_call(move |call| {
            let mut warehouse = warehouse.lock().unwrap();
            // Under one for each read of the log, or the pipeline would never catch up.
            let most = if call == Call::Snapshot { 12 } else { 2 };
            if calls.next().is_some() {
                (0..warehouse.random.random_range(0..most)).for_each(|_| warehouse.change());
            }
            scans += usize::from(call == Call::Scan);
            (call == Call::Scan && [17, 40].contains(&scans)).then_some(Fault::Fail)
        });
    }
}

fn items(server: &Server<Database>) -> Vec<Row> {
    server.state().data.tables.rows(&TableName::new("warehouse", "item")).cloned().collect()
}

#[test]
fn a_load_and_a_reload_resume_among_changes_and_end_equal() {
    let kinds = [Type::BigInt, Type::Text(None)].map(|key| [(key, false), (key, true)]);
    let cases = (0..24).flat_map(|seed| kinds.as_flattened().iter().map(move |kind| (seed, *kind)));
    side_by_side(cases, |(seed, (key, reconciles))| {
        let (warehouse, copy) = (Warehouse::new(seed, key), eager::<Database>("copy"));
        let (source, table) = (warehouse.server.clone(), warehouse.table.clone());
        let warehouse = Arc::new(Mutex::new(warehouse));
        copy.state().reconciles = reconciles;
        for (settings, expected_clears) in
            [(&[][..], 0), (&[("reload", "")], usize::from(!reconciles))]
        {
            Warehouse::keep_busy(&warehouse);
            run_supervised(&Databases(&source, &copy), settings);
            source.on_call(|_| None);
            run_supervised(&Databases(&source, &copy), &[]);
            assert_eq!(items(&copy), items(&source));
            assert_eq!(clears(&copy, "item"), expected_clears);

            // The copy drifts: it has stale rows, rows too many and rows too few.
            let mut drifting = Warehouse {
                server: copy.clone(),
                table: table.clone(),
                random: StdRng::seed_from_u64(seed),
            };
            (0..40).for_each(|_| drifting.change());
        }
    });
}
