//! The application migrates while the pipelines are stopped, and they catch up in between.

use std::collections::BTreeSet;

use crate::history::History;
use crate::routes::Routes;
use crate::support::Store;

/// The most migrations that a pipeline finds in a server's log when it starts.
const SEVERAL: usize = 5;

#[test]
fn from_postgres_directly_and_through_files() {
    catch_up_after_every(SEVERAL, &Routes::from_postgres());
}

#[test]
fn from_mysql() {
    catch_up_after_every(SEVERAL, &Routes::direct(Store::mysql()));
}

#[test]
fn from_sqlite() {
    catch_up_after_every(1, &Routes::direct(Store::sqlite()));
}

/// It also catches up after a table is made, so that the copy has each table before it is altered.
/// Comparing each time finds a difference that a later reload or a dropped column would hide.
fn catch_up_after_every(migrations: usize, routes: &Routes) {
    let mut history = History::begin(&routes.source);
    let mut copied = BTreeSet::new();
    while !history.is_complete() {
        let tables = routes.source_tables();
        if !tables.is_subset(&copied) || history.applied().is_multiple_of(migrations) {
            routes.catch_up_and_compare();
            copied = tables;
        }
        history.advance();
    }
    routes.catch_up_and_compare();
}
