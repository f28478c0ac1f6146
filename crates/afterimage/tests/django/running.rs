//! The pipelines run while the application migrates.

use crate::history::History;
use crate::routes::Routes;
use crate::support::{Running, Store};

#[test]
fn from_postgres_directly_and_through_files() {
    follow(&Routes::from_postgres());
}

#[test]
fn from_mysql() {
    follow(&Routes::direct(Store::mysql()));
}

#[test]
fn from_sqlite() {
    follow(&Routes::direct(Store::sqlite()));
}

fn follow(routes: &Routes) {
    let mut history = History::begin(&routes.source);
    let mut running = start(routes);
    let mut followed = routes.source_tables();
    while !history.is_complete() {
        history.advance();
        assert!(running.iter_mut().all(Running::is_alive), "a pipeline stopped");
        // A table that was loaded only after its last migration would prove nothing.
        let tables = routes.source_tables();
        if !tables.is_subset(&followed) {
            if let Store::Postgres(_) = routes.source {
                // A running pipeline would take up to five seconds to find the new tables.
                stop(running);
                running = start(routes);
            } else {
                running[0].until("the new tables are copied", || routes.copies_have(&tables));
            }
        }
        followed = tables;
    }
    stop(running);
    routes.catch_up_and_compare();
}

/// Returns once every table has been loaded and is being followed.
fn start(routes: &Routes) -> Vec<Running> {
    routes.catch_up_and_compare();
    let mut running = Vec::from_iter(routes.pipelines().map(|pipeline| pipeline.start()));
    running.iter_mut().for_each(Running::until_following);
    running
}

fn stop(running: Vec<Running>) {
    for pipeline in running {
        pipeline.stop();
    }
}
