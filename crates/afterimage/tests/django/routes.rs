//! The ways from the application's database to its copies.
//!
//! The routes from one kind of source share a database, since Django takes most of a test's time.

use std::collections::BTreeSet;
use std::thread;

use afterimage_testbed::unique;
use tempfile::TempDir;

use crate::comparison::{self, Expected, Leftovers};
use crate::support::{Afterimage, Store};

const PRIMARY_KEYS: &str = "
    SELECT relname || '=' || string_agg(attname, ',')
    FROM pg_stat_user_tables JOIN pg_index ON indrelid = relid AND indisprimary
    JOIN pg_attribute ON attrelid = relid AND attnum = ANY (indkey) GROUP BY relname";

pub struct Routes {
    pub source: Store,
    routes: Vec<Route>,
}

struct Route {
    name: String,
    /// The pipeline that reads the source.
    pipeline: Afterimage,
    feed: Option<Feed>,
    copy: Store,
}

/// A file of messages, and the pipeline that applies it to the copy.
struct Feed {
    reader: Afterimage,
    _folder: TempDir,
}

impl Routes {
    /// Into PostgreSQL, and through a file in each of two formats.
    pub fn from_postgres() -> Self {
        let source = Store::postgres();
        let routes = vec![
            Route::direct(&source),
            Route::through_file(&source, "debezium", Store::postgres()),
            Route::through_file(&source, "unisys", Store::sqlite()),
        ];
        Self { source, routes }
    }

    /// Only into PostgreSQL.
    pub fn direct(source: Store) -> Self {
        Self { routes: vec![Route::direct(&source)], source }
    }

    /// The pipelines that read the source.
    pub fn pipelines(&self) -> impl Iterator<Item = &Afterimage> {
        self.routes.iter().map(|route| &route.pipeline)
    }

    pub fn source_tables(&self) -> BTreeSet<String> {
        comparison::tables(&self.source).unwrap()
    }

    pub fn copies_have(&self, tables: &BTreeSet<String>) -> bool {
        let mut copied = self.routes.iter().map(|route| comparison::tables(&route.copy));
        copied.all(|copied| copied.is_ok_and(|copied| copied.is_superset(tables)))
    }

    /// Runs every pipeline with `--once`, after which each copy must equal the source.
    ///
    /// Each route has a thread of its own name, so a panic says which route failed.
    pub fn catch_up_and_compare(&self) {
        let expected = Expected::read(&self.source);
        thread::scope(|scope| {
            for route in &self.routes {
                let check = || route.catch_up_and_compare(&self.source, &expected);
                thread::Builder::new().name(route.name.clone()).spawn_scoped(scope, check).unwrap();
            }
        });
    }
}

impl Route {
    fn direct(source: &Store) -> Self {
        let copy = Store::postgres();
        let pipeline = replicate(&source.url(), &copy.url());
        Self { name: "into PostgreSQL".to_owned(), pipeline, feed: None, copy }
    }

    /// The writer has no row store, and the reader no schema.
    fn through_file(source: &Store, format: &str, copy: Store) -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("feed").display().to_string();
        let pipeline = replicate(&source.url(), &file).with(&["--format", format]);
        let feed = Feed { reader: replicate(&file, &copy.url()), _folder: folder };
        Self { name: format!("through a {format} file"), pipeline, feed: Some(feed), copy }
    }

    fn catch_up_and_compare(&self, source: &Store, expected: &Expected) {
        self.pipeline.catch_up();
        let Some(feed) = &self.feed else {
            return expected.assert_is_in(&self.copy, Leftovers::Refused);
        };
        // Debezium messages in a file name no keys.
        let keys = source.rows(PRIMARY_KEYS).into_iter().flatten().flatten();
        keys.fold(feed.reader.clone(), |reader, key| reader.with(&["--key", &key])).catch_up();
        expected.assert_is_in(&self.copy, Leftovers::Allowed);
    }
}

fn replicate(source: &str, target: &str) -> Afterimage {
    Afterimage::command(&["replicate", source, target]).named(&unique("test"))
}
