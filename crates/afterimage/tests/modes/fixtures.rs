//! A source and a target, with rules between them.

use std::thread;

use crate::support::{Afterimage, Folder, Store, rows};

pub const ITEMS: &str =
    "CREATE TABLE item (id int PRIMARY KEY, name varchar(20) NOT NULL, note text);
                         INSERT INTO item VALUES (1, 'bolt', 'a'), (2, 'nut', 'b')";

/// A value that PostgreSQL keeps out of line, and so leaves out of an update that does not change it.
pub const LARGE_NOTE: &str = "ALTER TABLE item ALTER note SET STORAGE EXTERNAL;
                              UPDATE item SET note = repeat('x', 9000) WHERE id = 1";

pub const KINDS: [fn() -> Store; 3] = [Store::postgres, Store::mysql, Store::sqlite];

pub fn on_each_target(test: impl Fn(&Store) + Sync) {
    thread::scope(|scope| KINDS.iter().for_each(|make| _ = scope.spawn(|| test(&make()))));
}

/// Each kind of database is a source once, and a target once.
pub fn on_each_route(test: impl Fn(Store, &Store) + Sync) {
    let (test, targets) = (&test, KINDS.iter().cycle().skip(1));
    thread::scope(|scope| {
        for (source, target) in KINDS.iter().zip(targets) {
            scope.spawn(move || test(source(), &target()));
        }
    });
}

pub fn mode(mode: &str) -> String {
    format!("[[rules]]\ntable = \"*\"\nmode = \"{mode}\"\n")
}

pub struct Route<'a> {
    pub source: Store,
    pub target: &'a Store,
    pub pipeline: Afterimage,
    folder: Folder,
}

impl<'a> Route<'a> {
    /// From PostgreSQL, with [`ITEMS`] loaded.
    pub fn loaded(target: &'a Store, rules: &str) -> Self {
        let route = Self::new(Store::postgres(), target, rules);
        route.deliver(&[ITEMS]);
        route
    }

    pub fn new(source: Store, target: &'a Store, rules: &str) -> Self {
        let folder = Folder::new();
        let pipeline = pipeline(&source.url(), target, &folder.write("rules.toml", rules));
        Self { source, target, pipeline, folder }
    }

    pub fn change_rules(&self, rules: &str) {
        self.folder.write("rules.toml", rules);
    }

    /// Commits each by itself, and then catches up. Returns the log.
    #[track_caller]
    pub fn deliver(&self, transactions: &[&str]) -> String {
        transactions.iter().for_each(|sql| self.source.execute(sql));
        self.pipeline.catch_up().stderr
    }

    #[track_caller]
    pub fn reload(&self) -> String {
        self.pipeline.with(&["--reload"]).catch_up().stderr
    }

    #[track_caller]
    pub fn verify(&self) {
        self.pipeline.verb("verify").run().succeeds();
    }

    #[track_caller]
    pub fn expect(&self, query: &str, expected: &[&str]) {
        expect(self.target, query, expected);
    }
}

pub fn pipeline(source: &str, target: &Store, rules: &str) -> Afterimage {
    Afterimage::command(&["replicate", source, &target.url(), "--config", rules])
        .named(&afterimage_testbed::unique("test"))
}

#[track_caller]
pub fn expect(target: &Store, query: &str, expected: &[&str]) {
    assert_eq!(target.rows(query), rows(expected), "{query} at {}", target.url());
}

/// No two versions of a key begin together or overlap, and none ends before it begins.
#[track_caller]
pub fn assert_no_overlap(target: &Store, table: &str, key: &str) {
    let overlaps = format!(
        "SELECT COUNT(*) FROM (SELECT _valid_from, _valid_to,
                                      LEAD(_valid_from) OVER (PARTITION BY {key} ORDER BY _valid_from) AS next_from
                               FROM {table}) AS versions
         WHERE _valid_to < _valid_from OR next_from = _valid_from OR next_from < _valid_to
            OR (next_from IS NOT NULL AND _valid_to IS NULL)"
    );
    expect(target, &overlaps, &["0"]);
}

/// SQL for whether a row is `open`, has `ended`, or was current at no time.
pub const STATE: &str = "CASE WHEN _valid_to IS NULL THEN 'open' WHEN _valid_to = _valid_from THEN 'never' ELSE 'ended' END";
